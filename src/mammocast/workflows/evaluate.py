"""Validating models and radiologists against a hospital's own outcomes."""

from dataclasses import replace
from pathlib import Path

from mammocast.evaluation.assembly import assemble
from mammocast.evaluation.detection.sections import detection_sections
from mammocast.evaluation.inputs.findings import read_images
from mammocast.evaluation.inputs.loading import load_study
from mammocast.evaluation.inputs.runs import Scores
from mammocast.evaluation.options import DEFAULTS, Options
from mammocast.evaluation.readers.sections import reader_sections
from mammocast.evaluation.risk.sections import risk_sections
from mammocast.progress import Progress, silent
from mammocast.reports.evaluation.evaluation import Evaluation
from mammocast.reports.evaluation.folder import Call
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource


def evaluate_detection(
    scores: Scores,
    outcomes: TableSource,
    out: str | Path | None = None,
    *,
    boxes: TableSource | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """Measure how well models find cancer, with the analyses of Lotter et al. 2021.

    Args:
        scores: What `predict` returned or wrote, or any table of scores as a path or a data frame. Give a
            list of these to compare models, or a dict to name them too.
        outcomes: A table with the column `cancer` for each exam, as from `build_cohort`.
        out: A new folder for `metrics.csv`, the figures and the report. By default nothing is written.
        boxes: A table of the true lesions' boxes, which adds FROC curves.
        options: Subgroups, thresholds, weights and the other choices.
        dialect: Your column names and order of dates.
        progress: Is given the report's sections as they are computed.

    Returns:
        The estimates, tables and figures, and the exams that were left out.

    Example:
        ```python
        predictions = mammocast.predict("export")
        evaluation = mammocast.evaluate_detection(predictions, "outcomes.csv")
        print(evaluation.metric("auc").text)
        ```
    """
    call = Call.of("detection", scores, [outcomes, boxes], out, options, dialect)
    study = load_study("detection", scores, outcomes, options, dialect)
    images_of, notes = ({}, []) if boxes is None else read_images(study, boxes)
    study = replace(study, warnings=[*study.warnings, *notes])
    return call.saved(assemble("detection", study, detection_sections(study, images_of), progress))


def evaluate_risk(
    scores: Scores,
    outcomes: TableSource,
    out: str | Path | None = None,
    *,
    risk_factors: TableSource | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """Measure how well models predict cancer within five years, with the analyses of Yala et al. 2021.

    Args:
        scores: What `predict` returned or wrote, or any table of risks as a path or a data frame. Give a
            list of these to compare models, or a dict to name them too.
        outcomes: A table with each exam's days or years to cancer and to the last follow-up, as from
            `build_cohort`. A column such as `tc_risk_5y` in it is a further model.
        out: A new folder for `metrics.csv`, the figures and the report. By default nothing is written.
        risk_factors: A table of risk factors, which adds the Gail model as a comparator.
        options: Subgroups, thresholds, weights and the other choices.
        dialect: Your column names and order of dates.
        progress: Is given the report's sections as they are computed.

    Returns:
        The estimates, tables and figures, and the exams that were left out.

    Example:
        ```python
        options = mammocast.Options(by="density", exclude_cancers_within=6)
        evaluation = mammocast.evaluate_risk("results", "outcomes.csv", "risk", options=options)
        print(evaluation.metric("c_index_uno").text)
        ```
    """
    call = Call.of("risk", scores, [outcomes, risk_factors], out, options, dialect)
    study = load_study("risk", scores, outcomes, options, dialect, risk_factors=risk_factors)
    return call.saved(assemble("risk", study, risk_sections(study), progress))


def evaluate_readers(
    scores: Scores,
    outcomes: TableSource,
    out: str | Path | None = None,
    *,
    readings: TableSource | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """Measure how well radiologists find cancer: alone, in simulated panels, and against any models.

    Args:
        scores: The models' scores, as for `evaluate_detection`. The list may be empty.
        outcomes: A table with the column `cancer` for each exam.
        out: A new folder for `metrics.csv`, the figures and the report. By default nothing is written.
        readings: A table with `reader_id`, the exam, and `birads`, `recall` or `score`. By default, the
            table among `scores` that has `reader_id`.
        options: Subgroups, weights, how recalls are coded, and the other choices.
        dialect: Your column names and order of dates.
        progress: Is given the report's sections as they are computed.

    Returns:
        The estimates, tables and figures, and the exams that were left out.

    Example:
        ```python
        evaluation = mammocast.evaluate_readers("results", "outcomes.csv", readings="readings.csv")
        print(evaluation.metric("sensitivity", "mean reader").text)
        ```
    """
    call = Call.of("readers", scores, [outcomes, readings], out, options, dialect)
    study = load_study(
        "detection", scores, outcomes, options, dialect, readings=readings, needs_readings=True
    )
    return call.saved(assemble("readers", study, reader_sections(study), progress))
