"""The main job: exams in; scores, findings, risks and a report out."""

import json
import platform
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from mammocast.cohort.dialect import PLAIN, Dialect
from mammocast.cohort.risk_factors import lacking_rows, match_risk_factors
from mammocast.errors import MammocastError, ModelUnavailableError
from mammocast.exams.exam import Skipped
from mammocast.exams.grouping import in_time_order
from mammocast.exams.results import ExamResult
from mammocast.files import write_text
from mammocast.nn.card import ModelCard, Task
from mammocast.progress import Progress, silent
from mammocast.reports import tables
from mammocast.reports.html import Report
from mammocast.scoring.exam import score_exam
from mammocast.version import __version__
from mammocast.workflows.inputs import Inputs, as_paths, inspect
from mammocast.workflows.models import DEFAULT_DETECTOR, MIRAI_IS_MISSING, load_detector, load_risk_model
from mammocast.workflows.output_folder import RUN_RECORD, require_replaceable, staged_results

if TYPE_CHECKING:
    from mammocast.detection.model import Detector
    from mammocast.risk.model import RiskModel

RESULTS_FORMAT_VERSION = 1
_LIBRARIES = ("torch", "torchvision", "numpy", "pillow", "pydicom", "imagecodecs")


@dataclass(frozen=True)
class Predictions:
    """Every input file is in one exam's `images`, or in `skipped`."""

    exams: tuple[ExamResult, ...]
    skipped: tuple[Skipped, ...]
    cards: tuple[ModelCard, ...]
    warnings: tuple[str, ...]


def predict(
    inputs: Inputs,
    out: str | Path | None = None,
    *,
    tasks: str | Collection[str] | None = None,
    detector: "str | Path | Detector | None" = None,
    risk_model: "str | Path | RiskModel | None" = None,
    risk_factors: str | Path | None = None,
    report: bool = True,
    vectors: bool = False,
    device: str = "auto",
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Predictions:
    """Score DICOM files, folders, zips and image tables. With `out`, also write tables and a report.

    By default both tasks run, and risk stays empty with a note if `mirai` is not installed.
    """
    started, clock = datetime.now(UTC), time.perf_counter()
    paths, folder = as_paths(inputs), None if out is None else Path(out)
    asked = _parse_tasks(tasks)
    needs_risk = bool(risk_model or risk_factors or vectors)
    if (needs_risk and "risk" not in asked) or (detector and "detection" not in asked):
        raise MammocastError(f"An option was given for a task that --tasks {','.join(asked)} leaves out.")

    archive = inspect(paths, exclude=folder, dialect=dialect, progress=progress)
    if folder:
        require_replaceable(folder, paths, archive)
    identities = [exam.identity for exam in archive.exams]
    factors, warnings = match_risk_factors(identities, risk_factors, dialect)
    warnings += lacking_rows(risk_factors, factors)
    seconds = {"reading_headers": time.perf_counter() - clock}

    if "risk" in asked and risk_model is None:
        with nullcontext() if tasks or needs_risk else suppress(ModelUnavailableError):
            risk_model = load_risk_model(device=device)
    if isinstance(risk_model, str | Path):
        risk_model = load_risk_model(risk_model, device)
    detector = detector or (DEFAULT_DETECTOR if "detection" in asked else None)
    if isinstance(detector, str | Path):
        detector = load_detector(detector, device)
    cards = tuple(model.card for model in (detector, risk_model) if model)
    seconds["loading_models"] = time.perf_counter() - clock - sum(seconds.values())

    with staged_results(folder, paths, archive) if folder else nullcontext() as stage:
        pages = Report(stage, cards) if stage and report else None
        observer = pages.add_image if pages else None
        history = risk_model.new_history() if risk_model else None
        scored = {}
        for at in progress(in_time_order(identities), "scoring", len(factors)):
            known = factors[at]
            result = score_exam(archive.exams[at], detector, risk_model, known, observer, history)
            if "risk" in asked and not risk_model:
                result = replace(result, notes=(*result.notes, f"no risk: {MIRAI_IS_MISSING}"))
            elif risk_factors and result.risk and not known:
                result = replace(result, notes=(*result.notes, "the risk-factor table has no row for it"))
            scored[at] = result
            if pages:
                pages.add_exam(result)
        exams = [result for _, result in sorted(scored.items())]
        skipped = {*archive.skipped, *(file for exam in exams for file in exam.skipped)}
        predictions = Predictions(tuple(exams), tuple(sorted(skipped, key=Skipped.sort_key)), cards, warnings)
        seconds["scoring"] = time.perf_counter() - clock - sum(seconds.values())

        if stage:
            tables.write_results(stage, exams)
            tables.write_skipped(stage, predictions.skipped)
            if risk_model:
                tables.write_risk_explanations(stage, exams, risk_model.architecture.risk_factors)
            if vectors:
                tables.write_vectors(stage, exams)
            if pages:
                pages.finish(exams, predictions.skipped)
            settings = {
                "tasks": asked,
                "risk_factors": risk_factors and str(risk_factors),
                "device": device,
                "columns": dict(dialect.columns),
                "date_order": dialect.date_order,
            }
            seconds["total"] = time.perf_counter() - clock
            _write_record(stage, paths, predictions, settings, started, seconds)
    return predictions


def _parse_tasks(tasks: str | Collection[str] | None) -> tuple[str, ...]:
    if tasks is None:
        return get_args(Task)
    asked = {task.strip().lower() for task in (tasks.split(",") if isinstance(tasks, str) else tasks)}
    if not asked or not asked <= set(get_args(Task)):
        raise MammocastError(f"The tasks are {tasks!r}. Choose detection, risk or detection,risk.")
    return tuple(sorted(asked))


def _write_record(
    folder: Path,
    inputs: Sequence[Path],
    predictions: Predictions,
    settings: Mapping[str, object],
    started: datetime,
    seconds: dict[str, float],
) -> None:
    record = {
        "format_version": RESULTS_FORMAT_VERSION,
        "versions": {"mammocast": __version__, "python": platform.python_version()}
        | {library: version(library) for library in _LIBRARIES},
        "started": started.isoformat(timespec="seconds"),
        "inputs": sorted({str(path.resolve()) for path in inputs}),
        "settings": settings,
        "models": {card.task: card.model_dump(mode="json") for card in predictions.cards},
        "exams": len(predictions.exams),
        "skipped_files": len(predictions.skipped),
        "warnings": predictions.warnings,
        "seconds": {step: round(duration, 3) for step, duration in seconds.items()},
    }
    write_text(folder / RUN_RECORD, json.dumps(record, indent=2) + "\n")
