"""`predict`: exams in; scores, findings, risks and a report out."""

from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from mammocast.errors import MammocastError, option
from mammocast.exams.archive import Inputs, as_paths, inspect
from mammocast.models.tasks import Task
from mammocast.progress import Progress, silent
from mammocast.scoring import cluster
from mammocast.scoring.cohort_run import score_cohort
from mammocast.scoring.ledger import opened_ledger
from mammocast.scoring.output_folder import claimed, require_replaceable
from mammocast.scoring.predictions import Predictions
from mammocast.scoring.risk_factors import known_risk_factors
from mammocast.scoring.scorer import Scorer
from mammocast.scoring.store import ResultStore
from mammocast.scoring.summaries import RunRecord, write_summaries
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.workflows.models import ModelLike, as_models, chosen_tasks, load_models


def predict(
    inputs: Inputs,
    out: str | Path | None = None,
    *,
    tasks: str | Collection[str] | None = None,
    detector: ModelLike | Iterable[ModelLike] | None = None,
    risk_model: ModelLike | None = None,
    risk_factors: str | Path | None = None,
    report: bool = True,
    dicom: bool = False,
    vectors: bool = False,
    device: str = "auto",
    ray: str | None = None,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Predictions:
    """Find cancer and predict five-year risk. With `out`, the same call again resumes.

    Args:
        inputs: DICOM files, folders, zips and image tables.
        out: The folder for the tables and the report. Without it, nothing is written.
        tasks: "detection", "risk" or both. By default both run, and risk stays empty with a note if
            `mirai` is not installed.
        detector: A detector's name or folder, or a loaded one. The default is `starter`.
        risk_model: Likewise for risk. The default is `mirai`.
        risk_factors: A table of known risk factors.
        report: Whether to write the HTML report.
        dicom: Whether to write the results as DICOM objects too.
        vectors: Whether to save the risk model's exam vectors.
        device: "auto", "cpu", "cuda" or "cuda:N".
        ray: The address of a Ray cluster to score on.
        dialect: Your tables' column names and order of dates.
        progress: A function that wraps each long loop, to show its progress.

    Returns:
        Each exam's result, and the files that were skipped.

    Example:
        ```python
        for exam in mammocast.predict("export/", "results").exams:
            print(exam.identity.patient_id, exam.detection_score, exam.notes)
        ```
    """
    paths, out = as_paths(inputs), None if out is None else Path(out)
    given: dict[Task, tuple[ModelLike, ...]] = {
        "detection": as_models(detector),
        "risk": as_models(risk_model),
    }
    configured = [task for task in given if given[task] or (task == "risk" and (risk_factors or vectors))]
    asked = chosen_tasks(tasks, configured)
    if dicom and not out:
        raise MammocastError(f"DICOM results are files. Give {option('out')}, the folder for them.")
    settings = {
        "tasks": asked,
        "risk_factors": risk_factors and str(risk_factors),
        "device": device,
        "ray": ray,
    }
    record = RunRecord(paths, settings | {"columns": dict(dialect.columns), "date_order": dialect.date_order})

    archive = inspect(paths, exclude=out, dialect=dialect, progress=progress)
    if out:
        require_replaceable(out, paths, archive)
    factors_for, warnings = known_risk_factors(archive, risk_factors, dialect)
    record.end_step("reading_headers")

    with ExitStack() as stack:
        cluster_device = stack.enter_context(cluster.connected(ray, device)) if ray else None
        chosen = {task: given[task] for task in asked}
        models, notes = load_models(chosen, asked if tasks else configured, "cpu" if ray else device)
        scorer = Scorer(models, notes, report and bool(out), dicom, bool(risk_factors))
        record.end_step("loading_models")

        folder = stack.enter_context(claimed(out, paths, archive)) if out else None
        ledger = stack.enter_context(opened_ledger(folder.ledger_path if folder else None))
        predictions, keys = score_cohort(
            archive, scorer, factors_for, ResultStore(scorer, ledger, folder), cluster_device, progress
        )
        predictions = replace(predictions, warnings=warnings)
        record.end_step("scoring")

        if folder:
            with folder.staged_summaries() as stage:
                write_summaries(stage, predictions, keys, report=report, vectors=vectors)
                record.write(stage, predictions)
            ledger.keep_only(keys)
            folder.remove_stale(ledger, keep_pages=report)
    return predictions
