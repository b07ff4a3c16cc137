"""The main job: exams in; scores, findings, risks and a report out."""

import json
import platform
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

from mammocast.cohort.dialect import PLAIN, Dialect
from mammocast.errors import MammocastError
from mammocast.exams.exam import Archive, Skipped
from mammocast.exams.results import ExamResult
from mammocast.files import short_hash, write_text
from mammocast.nn.card import ModelCard
from mammocast.progress import Progress, silent
from mammocast.reports import html, tables
from mammocast.scoring import cluster
from mammocast.scoring.jobs import Job, library_versions, plan_jobs
from mammocast.scoring.ledger import opened_ledger
from mammocast.spool import Spool, sorted_on_disk
from mammocast.version import __version__
from mammocast.workflows.cohort_run import on_this_machine, score_what_is_due
from mammocast.workflows.inputs import Inputs, as_paths, inspect, known_risk_factors
from mammocast.workflows.models import load_models, parse_tasks
from mammocast.workflows.output_folder import RUN_RECORD, claimed, require_replaceable, resolved
from mammocast.workflows.scorer import Scorer

if TYPE_CHECKING:
    from mammocast.detection.model import Detector
    from mammocast.risk.model import RiskModel

RESULTS_FORMAT_VERSION = 2


@dataclass(frozen=True)
class Predictions:
    """Every input file is in one exam's `images`, or in `skipped`. Long sequences lie in temporary files.

    `reused` counts the exams whose results an earlier run had left in the output folder.
    """

    exams: Sequence[ExamResult]
    skipped: Sequence[Skipped]
    cards: tuple[ModelCard, ...]
    warnings: tuple[str, ...]
    reused: int = 0


def predict(
    inputs: Inputs,
    out: str | Path | None = None,
    *,
    tasks: str | Collection[str] | None = None,
    detector: "str | Path | Detector | None" = None,
    risk_model: "str | Path | RiskModel | None" = None,
    risk_factors: str | Path | None = None,
    report: bool = True,
    dicom: bool = False,
    vectors: bool = False,
    device: str = "auto",
    ray: str | None = None,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Predictions:
    """Score DICOM files, folders, zips and image tables. With `out`, also write tables and a report.

    By default both tasks run, and risk stays empty with a note if `mirai` is not installed. The same call
    again resumes. `ray` is the address of a cluster to score on.
    """
    started, clock = datetime.now(UTC), time.perf_counter()
    paths, asked = as_paths(inputs), parse_tasks(tasks, detector, risk_model or risk_factors or vectors)
    if dicom and out is None:
        raise MammocastError("DICOM results are files. Give `out`, the folder for them.")
    seconds: dict[str, float] = {}

    def time_step(name: str) -> None:
        seconds[name] = time.perf_counter() - clock - sum(seconds.values())

    archive = inspect(paths, exclude=None if out is None else Path(out), dialect=dialect, progress=progress)
    if out is not None:
        require_replaceable(Path(out), paths, archive)
    factors_for, warnings = known_risk_factors(archive, risk_factors, dialect)
    time_step("reading_headers")

    with ExitStack() as stack:
        working_device = stack.enter_context(cluster.connected(ray, device)) if ray else device
        needs_risk = bool(tasks or risk_factors or vectors)
        models = load_models(asked, detector, risk_model, needs_risk, "cpu" if ray else device)
        lacks_mirai = "risk" in asked and not models[1]
        scorer = Scorer(*models, report and out is not None, dicom, lacks_mirai, bool(risk_factors))
        time_step("loading_models")

        folder = None if out is None else stack.enter_context(claimed(Path(out), paths, archive))
        ledger = stack.enter_context(opened_ledger(folder.ledger_path if folder else None))
        on_gpus = bool(ray) and working_device == "cuda"
        settings_hash = short_hash(scorer.settings_hash, on_gpus)
        jobs = Spool(plan_jobs(archive.exams, factors_for, settings_hash, scorer.uses_priors))
        on_cluster = partial(cluster.on_cluster, scorer.on, device=working_device)
        runner = on_cluster if ray else on_this_machine(scorer)
        scored = score_what_is_due(jobs, scorer, runner, ledger, folder, progress)
        keys = Spool(chain.from_iterable(map(_keys_by_exam_id, jobs)))
        exams = Spool(map(ledger.result, keys))
        predictions = Predictions(
            exams, _all_skipped(archive, exams), scorer.cards, warnings, len(exams) - scored
        )
        time_step("scoring")

        if folder:
            with folder.staged_summaries() as stage:
                _write_summaries(stage, predictions, keys, scorer, vectors)
                settings = {
                    "tasks": asked,
                    "risk_factors": risk_factors and str(risk_factors),
                    "device": device,
                    "ray": ray,
                    "columns": dict(dialect.columns),
                    "date_order": dialect.date_order,
                }
                seconds["total"] = time.perf_counter() - clock
                _write_record(stage, paths, predictions, settings, started, seconds)
            ledger.keep_only(keys)
            folder.remove_stale(ledger, keep_pages=report)
    return predictions


def _keys_by_exam_id(job: Job) -> list[str]:
    return [item.key for item in sorted(job.items, key=lambda item: item.exam.identity.exam_id)]


def _all_skipped(archive: Archive, exams: Sequence[ExamResult]) -> Sequence[Skipped]:
    """Those that headers ruled out are in both."""
    files = chain(archive.skipped, (file for exam in exams for file in exam.skipped))
    alike = groupby(sorted_on_disk(files, Skipped.sort_key), Skipped.sort_key)
    return Spool(file for _, same in alike for file in dict.fromkeys(same))


def _write_summaries(
    folder: Path, predictions: Predictions, keys: Sequence[str], scorer: Scorer, vectors: bool
) -> None:
    exams = predictions.exams
    tables.write_results(folder, exams)
    tables.write_skipped(folder, predictions.skipped)
    if scorer.risk_model:
        tables.write_risk_explanations(folder, exams, scorer.risk_model.architecture.risk_factors)
    if vectors:
        tables.write_vectors(folder, exams)
    if scorer.report:
        html.write_index(folder, exams, keys, predictions.skipped, scorer.cards)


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
        "versions": {"mammocast": __version__, "python": platform.python_version()} | library_versions(),
        "started": started.isoformat(timespec="seconds"),
        "inputs": resolved(inputs),
        "settings": settings,
        "models": {card.task: card.model_dump(mode="json") for card in predictions.cards},
        "exams": len(predictions.exams),
        "exams_reused": predictions.reused,
        "skipped_files": len(predictions.skipped),
        "warnings": predictions.warnings,
        "seconds": {step: round(duration, 3) for step, duration in seconds.items()},
    }
    write_text(folder / RUN_RECORD, json.dumps(record, indent=2) + "\n")
