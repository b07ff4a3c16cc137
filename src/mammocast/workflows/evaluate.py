"""Scores and outcomes in; both papers' tables and figures out."""

from dataclasses import replace
from pathlib import Path

from mammocast.evaluation.assembly import assemble
from mammocast.evaluation.detection.sections import detection_sections
from mammocast.evaluation.inputs.gail import GAIL
from mammocast.evaluation.inputs.loading import load_study
from mammocast.evaluation.inputs.runs import (
    Scores,
    read_images,
    read_vectors,
)
from mammocast.evaluation.options import DEFAULTS, Options
from mammocast.evaluation.readers.sections import reader_sections
from mammocast.evaluation.risk.sections import risk_sections
from mammocast.progress import Progress, silent
from mammocast.reports.evaluation.evaluation import Evaluation
from mammocast.reports.evaluation.folder import Call
from mammocast.tables.dialect import PLAIN, Dialect


def evaluate_detection(
    scores: Scores,
    outcomes: str | Path,
    out: str | Path | None = None,
    *,
    boxes: str | Path | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """The tables of Lotter 2021. `boxes` adds FROC. With `out`, also write metrics.csv and a report."""
    call = Call.of("detection", scores, [outcomes, boxes], out, options, dialect)
    study = load_study("detection", scores, outcomes, options, dialect)
    images_of, notes = read_images(study, Path(boxes)) if boxes else ({}, [])
    study = replace(study, warnings=[*study.warnings, *notes])
    return call.saved(assemble("detection", study, detection_sections(study, images_of), progress))


def evaluate_risk(
    scores: Scores,
    outcomes: str | Path,
    out: str | Path | None = None,
    *,
    risk_factors: str | Path | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """The tables of Yala 2021. `risk_factors` adds the Gail model as a comparator."""
    call = Call.of("risk", scores, [outcomes, risk_factors], out, options, dialect)
    study = load_study("risk", scores, outcomes, options, dialect, risk_factors=risk_factors)
    if risk_factors and options.match is None and len(study.development) and len(study.models) > 1:
        study = replace(study, options=replace(options, match=GAIL))
    return call.saved(assemble("risk", study, risk_sections(study, read_vectors(study)), progress))


def evaluate_readers(
    scores: Scores,
    outcomes: str | Path,
    out: str | Path | None = None,
    *,
    readings: str | Path | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """Readers, and any models against them. A table among `scores` that has `reader_id` is the readings."""
    call = Call.of("readers", scores, [outcomes, readings], out, options, dialect)
    study = load_study(
        "detection", scores, outcomes, options, dialect, readings=readings, needs_readings=True
    )
    return call.saved(assemble("readers", study, reader_sections(study, study.readings), progress))
