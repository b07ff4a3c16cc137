"""`predict`: exams in; scores, findings, risks and a report out."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydicom import Dataset

from mammocast.errors import MammocastError, option, require_extra
from mammocast.exams.archive import Input, Inputs, as_inputs, inspect, paths_among
from mammocast.exams.in_memory import ArrayImage
from mammocast.models.tasks import Task
from mammocast.pacs.access import PacsAccess
from mammocast.progress import Progress, silent
from mammocast.reports.history import write_histories
from mammocast.scoring import cluster
from mammocast.scoring.cohort_run import FileCohort
from mammocast.scoring.guard import Guarded, failure_warnings
from mammocast.scoring.ledger import opened_ledger
from mammocast.scoring.output_folder import claimed, require_replaceable
from mammocast.scoring.predictions import Predictions
from mammocast.scoring.scorer import Scorer
from mammocast.scoring.store import ResultStore
from mammocast.scoring.summaries import RunRecord, write_summaries
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource, path_of
from mammocast.workflows.models import ModelLike, as_models, chosen_tasks, load_models

if TYPE_CHECKING:
    from mammocast.scoring.pacs_run import PacsCohort


def predict(
    inputs: Inputs,
    out: str | Path | None = None,
    *,
    tasks: str | Collection[str] | None = None,
    detector: ModelLike | Iterable[ModelLike] | None = None,
    risk_model: ModelLike | None = None,
    risk_factors: TableSource | None = None,
    report: bool = True,
    full_resolution: bool = False,
    dicom: bool = False,
    vectors: bool = False,
    device: str = "auto",
    ray: str | None = None,
    pacs: str | PacsAccess | None = None,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Predictions:
    """Find cancer and predict five-year risk. With `out`, the same call again resumes.

    Args:
        inputs: DICOM files, folders, zips, image tables as files or data frames, pydicom data sets and
            `ArrayImage`s, alone or in a list. With `pacs`, one table that lists the studies.
        out: The folder for the tables and the report. Without it, nothing is written.
        tasks: "detection", "risk" or both. By default both run, and risk stays empty with a note if
            `mirai` is not installed.
        detector: A detector's name or folder, a loaded one, or a list of several. The default is `starter`.
        risk_model: A risk model's name or folder, or a loaded one. The default is `mirai`.
        risk_factors: A table of known risk factors.
        report: Whether to write the HTML report.
        full_resolution: Whether the report holds every stored pixel, and not only those around findings.
            It then takes about as much disk as the images do when compressed without loss.
        dicom: Whether to write the results as DICOM objects too.
        vectors: Whether to save the risk model's exam vectors.
        device: "auto", "cpu", "cuda" or "cuda:N".
        ray: The address of a Ray cluster to score on.
        pacs: The address of a PACS to fetch the listed studies from, or a `PacsAccess` with more settings.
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
    listed, out = as_inputs(inputs), None if out is None else Path(out)
    paths, has_factors = paths_among(listed), risk_factors is not None
    given: dict[Task, tuple[ModelLike, ...]] = {
        "detection": as_models(detector),
        "risk": as_models(risk_model),
    }
    configured = [task for task in given if given[task] or (task == "risk" and (has_factors or vectors))]
    asked = chosen_tasks(tasks, configured)
    access = PacsAccess(pacs) if isinstance(pacs, str) else pacs
    if dicom and not out:
        raise MammocastError(f"DICOM results are files. Give {option('out')}, the folder for them.")
    if ray and (access or any(isinstance(given, Dataset | ArrayImage) for given in listed)):
        raise MammocastError(f"{option('ray')} needs files that every node can read, not a PACS or arrays.")
    settings = {
        "tasks": asked,
        "risk_factors": str(path_of(risk_factors) or "a data frame") if has_factors else None,
        "device": device,
        "ray": ray,
        "pacs": access and access.url,
    }
    record = RunRecord(paths, settings | {"columns": dict(dialect.columns), "date_order": dialect.date_order})

    with ExitStack() as stack:
        cohort: FileCohort | PacsCohort
        if access:
            cohort = stack.enter_context(closing(_pacs_cohort(listed, access, risk_factors, dialect)))
        else:
            cohort = FileCohort(
                inspect(listed, exclude=out, dialect=dialect, progress=progress), risk_factors, dialect
            )
        if out:
            require_replaceable(out, paths, cohort.archive)
        record.end_step("reading_headers")

        cluster_device = stack.enter_context(cluster.connected(ray, device)) if ray else None
        chosen = {task: given[task] for task in asked}
        models, notes = load_models(chosen, asked if tasks else configured, "cpu" if ray else device)
        guarded = tuple(map(Guarded, models))
        scorer = Scorer(guarded, notes, report and bool(out), dicom, has_factors, full_resolution)
        record.end_step("loading_models")

        folder = stack.enter_context(claimed(out, paths, cohort.archive)) if out else None
        ledger = stack.enter_context(opened_ledger(folder.ledger_path if folder else None))
        predictions, keys = cohort.score(ResultStore(scorer, ledger, folder), cluster_device, progress)
        warnings = *predictions.warnings, *failure_warnings(predictions.exams)
        predictions = replace(predictions, warnings=warnings)
        record.end_step("scoring")

        if folder:
            if report:
                write_histories(folder.path, predictions.exams, keys)
            with folder.staged_summaries() as stage:
                write_summaries(stage, predictions, keys, report=report, vectors=vectors)
                record.write(stage, predictions)
            ledger.keep_only(keys)
            folder.remove_stale(ledger, keep_pages=report)
    return predictions


def _pacs_cohort(
    inputs: Sequence[Input], access: PacsAccess, risk_factors: TableSource | None, dialect: Dialect
) -> PacsCohort:
    require_extra("serve", "httpx", "pynetdicom", "python_multipart")
    from mammocast.scoring.pacs_run import PacsCohort

    if len(inputs) != 1 or isinstance(inputs[0], Dataset | ArrayImage):
        raise MammocastError(
            f"With {option('pacs')}, give one table that lists the studies, and nothing else."
        )
    return PacsCohort(inputs[0], access, risk_factors, dialect)
