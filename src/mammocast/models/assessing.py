"""Checking the numbers that a model gives for an exam, and completing those that are still raw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mammocast.errors import MammocastError
from mammocast.exams.results import Assessment, ImageResult, Risk
from mammocast.models.breasts import one_breast_notes, why_no_exam_score
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode, RefusalCode
from mammocast.models.interface import Model, PreparedExam
from mammocast.models.tasks import RISK_COLUMNS, TASKS
from mammocast.notes import Note


def assess(model: Model[Any], exam: PreparedExam[Any]) -> Assessment:
    """Finish an exam. Numbers that are not fractions from 0 to 1 never reach a result."""
    card, found = model.card, model.finish(exam)
    if isinstance(found, Note):
        return Assessment(card.model_id, gap=found)
    given = found.values if isinstance(found, Assessment) else found
    _require_columns(card, given, is_partial=isinstance(found, Assessment) and found.gap is not None)
    values = {column: float(value) for column, value in given.items()}
    if not all(0 <= value <= 1 for value in values.values()):
        gap = Note(RefusalCode.NOT_FINITE, f"{card.name} gave a number that is not between 0 and 1")
        return Assessment(card.model_id, gap=gap)
    if not isinstance(found, Assessment):
        return _completed(card, exam, values)
    if values and not found.images:
        raise MammocastError(
            f"{card.name} returned an Assessment that names no images. Return the raw numbers alone, as a "
            "dict, and mammocast will apply the card to them."
        )
    return replace(found, values=values)


def _require_columns(card: ModelCard, values: object, *, is_partial: bool) -> None:
    columns = TASKS[card.task].columns
    needed = () if is_partial else RISK_COLUMNS if card.task == "risk" else columns[:1]
    if not (isinstance(values, Mapping) and set(needed) <= set(values) <= set(columns)):
        given = ", ".join(map(str, values)) if isinstance(values, Mapping) else type(values).__name__
        raise MammocastError(
            f"The `finish` of {card.name} returned {given or 'no numbers'}. It must return a dict with "
            f"{', '.join(needed or columns)}, or a Note that says why there is no number."
        )


def _completed(card: ModelCard, exam: PreparedExam[Any], raw: dict[str, float]) -> Assessment:
    """Apply the card's calibration, threshold and notes, as mammocast's own models do for themselves."""
    sides = {image.laterality for image in exam.prepared}
    is_risk = card.task == "risk"
    reason = why_no_exam_score(exam, sides)
    if is_risk and (np.diff([raw[column] for column in RISK_COLUMNS]) < 0).any():
        reason = reason or f"the risks from {card.name} fall from one year to the next, so are not cumulative"
    if reason and is_risk:
        return Assessment(card.model_id, gap=Note(ModelCode.NO_RISK, f"no risk: {reason}"))
    if reason:
        gap = Note(ModelCode.NO_DETECTION_SCORE, f"no {card.task} score: {reason}")
        return Assessment(card.model_id, gap=gap)

    risk = None
    if is_risk:
        years = np.array([raw[column] for column in RISK_COLUMNS])
        by_year = tuple((card.calibration.apply(years) if card.calibration else years).tolist())
        risk = Risk(by_year, (), (), (), (), {}, ())
        values = dict(zip(RISK_COLUMNS, by_year, strict=True))
        score, threshold = by_year[-1], card.threshold_for(risk)
    else:
        values = {column: card.calibrated_scores(value).item() for column, value in raw.items()}
        score, threshold = values[TASKS[card.task].columns[0]], card.threshold()
    return Assessment(
        card.model_id,
        values,
        is_positive=None if threshold is None else score >= threshold,
        images=tuple(map(ImageResult, exam.prepared)),
        notes=(*one_breast_notes(sides), *card.notes_for(exam.prepared)),
        risk=risk,
    )
