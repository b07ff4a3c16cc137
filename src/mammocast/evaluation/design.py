"""Refusing the analyses that the way in which an outcomes table's exams were chosen would bias."""

import re
from typing import NoReturn

import numpy as np

from mammocast.cohort.outcome_columns import recalls
from mammocast.errors import MammocastError, option
from mammocast.evaluation.inputs.readings import Readings, role_of
from mammocast.evaluation.inputs.scores import is_birads
from mammocast.evaluation.models import Model
from mammocast.evaluation.study import Study

_READING_COLUMN = re.compile(r"recall|radiologist", re.I)
_BIRADS_CATEGORIES = 7
# In a clinic an exam has one or two readers, and now and then an arbiter.
_MOST_CLINICAL_READINGS = 2.5
_CONTROLS_READ_AS_NEGATIVE = (
    "its exams without cancer were chosen because the radiologists read them as negative, which gives that "
    "reading a specificity of 100%"
)


def consecutive_call() -> str:
    """The Python call or the command that makes a cohort of all screens."""
    return option(
        'build_cohort(exams, registry, rules=CohortRules(design="consecutive"))',
        "`mammocast cohort build EXAMS --registry REGISTRY --design consecutive -o consecutive.csv`",
    )


def refuse_unless_all_screens(study: Study, what: str) -> None:
    """Stop an analysis that needs every screen. `what` names it, such as "a calibration"."""
    if _is_matched(study):
        _refuse(study, what, "it keeps every cancer but few other exams, so cancers are far too common in it")
    if reason := why_not_all_screens(study):
        raise MammocastError(f"These scores cannot give {what}: {reason}.")


def why_not_all_screens(study: Study) -> str:
    """Why the exams analysed do not have the share of cancers that all screens have, if they do not."""
    if _is_matched(study):
        call = option('CohortRules(design="consecutive")', "`mammocast cohort build --design consecutive`")
        return f"cancers are too common in a matched cohort; use {call}"
    if study.uneven_scoring:
        return (
            f"{study.uneven_scoring}, so they do not stand for all screens; score every exam, or give the "
            f"sampling weights with {option('weight')}"
        )
    return ""


def _is_matched(study: Study) -> bool:
    """The design concerns only the column `cancer`. Every exam keeps its outcome for risk."""
    return study.truth.labels is None and study.outcomes.design.is_enriched


def refuse_circular_scores(study: Study) -> None:
    """Stop if a score is the clinical reading by which the controls were chosen."""
    if study.truth.labels is None and study.outcomes.design.controls_chosen_by_reading:
        for model in study.models:
            if _is_clinical_reading(study, model):
                _refuse(study, f"the accuracy of {model.name}", _CONTROLS_READ_AS_NEGATIVE)


def refuse_circular_readings(study: Study, readings: Readings) -> None:
    """Stop if the readings are the clinical ones by which the controls were chosen.

    A reader study of the same exams, as in Lotter et al., is sound: its readers had no part in the choice.
    """
    is_suspect = study.outcomes.design.controls_chosen_by_reading and not study.options.reader_study
    if is_suspect and _look_clinical(study, readings):
        otherwise = (
            f" If these readings are from a separate reader study, say so with {option('reader_study')}."
        )
        _refuse(study, "the accuracy of the clinical readings", _CONTROLS_READ_AS_NEGATIVE, otherwise)


def why_rates_are_biased(study: Study) -> str:
    """Why the share of exams with cancer is not what a calibrated model would predict, if it is not."""
    if study.truth.labels and study.outcomes.design.excludes_screen_positive:
        return "the cohort lacks the cancers that were found at these exams, which the risks include"
    return why_not_all_screens(study)


def _refuse(study: Study, what: str, why: str, otherwise: str = "") -> NoReturn:
    raise MammocastError(
        f"{study.outcomes.table.path} is a matched cohort, which cannot give {what}: {why}. "
        f"Make a cohort of all screens with {consecutive_call()}.{otherwise}"
    )


def _is_clinical_reading(study: Study, model: Model) -> bool:
    """Known by its name or, whatever it is called, by categories that never cross the table's own recalls."""
    scores, recalled = study.everyone.of(model.at()), study.everyone.of(recalls(study.outcomes))
    if model.card or len(np.unique(scores)) > _BIRADS_CATEGORIES:
        return False
    if any(is_birads(column) or _READING_COLUMN.search(column) for column in (model.name, *model.columns)):
        return True
    positive, negative = set(scores[recalled == 1].tolist()), set(scores[recalled == 0].tolist())
    return bool(positive and negative) and positive.isdisjoint(negative)


def _look_clinical(study: Study, readings: Readings) -> bool:
    """Clinical readings have roles, or few readers for each exam, or no recall among the controls."""
    sample = study.everyone
    if any(role_of(cell) is not None for cell in set(readings.link.table.text("role"))):
        return True
    if sample.of(readings.was_read).sum(axis=1).mean() < _MOST_CLINICAL_READINGS:
        return True
    return readings.recalls is not None and not (sample.of(readings.recalls)[~sample.cancer] == 1).any()
