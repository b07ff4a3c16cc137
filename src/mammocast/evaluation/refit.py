"""A model's card, with its calibration and operating points fitted again on local outcomes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mammocast.errors import MammocastError
from mammocast.evaluation.models import Model
from mammocast.evaluation.risk.high_risk import (
    comparator,
    describe_cohort,
    five_year_cohort,
    matched_threshold,
)
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.models.card import (
    ENOUGH_CANCERS,
    HIGH_RISK,
    HIGH_RISK_WITH_FACTORS,
    SUSPICIOUS,
    Calibration,
    Figure,
    ModelCard,
    OperatingPoint,
)
from mammocast.models.codes import LimitationCode
from mammocast.notes import Note
from mammocast.stats.arrays import Floats
from mammocast.stats.bootstrap import interval
from mammocast.stats.logistic_lines import undo_lines
from mammocast.stats.recalibration import fit_recalibration
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.stats.risk_metrics import risk_statistics
from mammocast.stats.roc import auc_statistic, roc_curve

FEWEST_CANCERS = 5
_ROUNDING_IN_FILES = 1e-3
_MOST_RAISED_SHARE = 0.05
_REPLACED_LIMITATIONS = (LimitationCode.CALIBRATION, LimitationCode.THRESHOLD)


def refitted_card(
    study: Study, card: ModelCard, name: str, specificity: float
) -> tuple[ModelCard, list[str]]:
    """The new card, and cautions about the fit. The study's first model holds the reported scores."""
    sample, model, is_risk = study.everyone, study.models[0], card.task == "risk"
    if is_risk and len(model.scores) != HORIZON_YEARS:
        raise MammocastError(
            "The scores lack some of risk_1y ... risk_5y. Use the file that `predict` wrote."
        )
    first_year = study.within(sample, 1)
    if (patients := len(np.unique(first_year.patients[first_year.cancer]))) < FEWEST_CANCERS:
        raise MammocastError(
            f"Only {patients} patients have cancer{' in the first year' * is_risk}, and a calibration "
            f"needs at least {FEWEST_CANCERS}. Add patients."
        )
    raw, cautions = _raw_scores(sample.of(np.column_stack(list(model.scores.values()))), card)
    if isinstance(fit := attempt(fit_recalibration, study.follow_up(sample), raw), str):
        raise MammocastError(
            f"No calibration can be fitted: {fit}. Check the outcomes with `mammocast evaluate`."
        )

    phantoms = study.phantoms > 0
    data = f"{'phantoms: ' * phantoms}{sample.describe()}{' within five years' * is_risk}"
    calibration = Calibration(
        x=fit.x,
        slopes=fit.slopes,
        intercepts=fit.intercepts,
        fitted_on=f"{study.outcomes.table.path.name}, {data}",
    )
    reported = np.full((len(study.outcomes), raw.shape[1]), np.nan)
    reported[sample.rows] = calibration.apply(raw)
    new = replace(model, scores=dict(zip(model.scores, reported.T, strict=True)))
    cautions += _cautions(study, new, first_year)
    changes = {
        "name": name,
        "description": f"{card.name}, calibrated again on local outcomes. {card.description}",
        "calibration": calibration,
        "operating_points": dict(_operating_points(study, new, specificity)),
        "accuracy": (
            *card.accuracy,
            *_accuracy(study, new, f"{'phantom ' * phantoms}data that calibrated {name}, not a test"),
        ),
        "limitations": (
            *(one for one in card.limitations if one.code not in _REPLACED_LIMITATIONS),
            *(Note(LimitationCode.CALIBRATION, caution) for caution in cautions),
        ),
        # Numbers for real patients must not rest on phantoms.
        "trained_on_phantoms": card.trained_on_phantoms or phantoms,
    }
    return card.model_copy(update=changes), cautions


def _raw_scores(reported: Floats, card: ModelCard) -> tuple[Floats, list[str]]:
    """Undo the card's calibration."""
    old = card.calibration
    raw = reported if old is None else undo_lines(reported, old.x, old.slopes, old.intercepts)
    # An earlier year's risk hides a lower one, whose raw value is then lost.
    raised = np.zeros(reported.shape, bool)
    raised[:, 1:] = np.diff(reported, axis=1) == 0
    impossible = (reported < 0) | (reported > 1) | (~raised & (np.abs(raw - 0.5) > 0.5 + _ROUNDING_IN_FILES))
    if impossible.any():
        raise MammocastError(
            f"{card.name} cannot have given a score of {reported[impossible][0]:g}. "
            "Use the scores that `predict` wrote with this very model, as fractions and unrounded."
        )
    count = int(raised.any(axis=1).sum())
    if count > _MOST_RAISED_SHARE * len(raw):
        raise MammocastError(
            f"{count:,} of {len(raw):,} exams have the same risk in two years, so their raw values cannot be "
            f"recovered. Use unrounded scores, or those of the model that {card.name} was calibrated from."
        )
    caution = f"The calibration had approximate raw values for {count:,} exams with equal yearly risks."
    return np.clip(raw, 0, 1), [caution] * bool(count)


def _cautions(study: Study, model: Model, first_year: Sample) -> Iterator[str]:
    sample, is_risk = study.everyone, study.truth.labels is not None
    yield (
        f"The calibration holds only for patients like its own, where {sample.cancer.mean():.1%} of exams "
        f"{'were followed by a cancer' if is_risk else 'had cancer'}. It has not been tested on others."
    )
    if first_year.cancers < ENOUGH_CANCERS:
        when = " in the first year" * is_risk
        yield f"The calibration rests on {first_year.cancers} cancers{when}, so it is imprecise."
    if not is_risk:
        yield "The calibration was fitted to exams: the score of a box, image or breast is no probability."
        return
    given = sample.of(model.has_risk_factors).mean()
    if model.card:
        yield f"In the calibration, {given:.0%} of exams had risk factors given, and the rest had none."
    if study.truth.has_whole_years:
        yield "The calibration was fitted to whole years of follow-up, which overstates risk."


def _operating_points(study: Study, model: Model, specificity: float) -> Iterator[tuple[str, OperatingPoint]]:
    groups, described = {SUSPICIOUS: study.everyone}, "exams"
    if study.truth.labels:
        cohort, described = five_year_cohort(study, study.everyone), describe_cohort(study)
        given = cohort.of(model.has_risk_factors)
        groups = {HIGH_RISK: cohort.where(~given), HIGH_RISK_WITH_FACTORS: cohort.where(given)}
    other = comparator(study)
    for key, sample in groups.items():
        if sample.cancers in (0, len(sample)):
            continue
        curve = roc_curve(sample.cancer, sample.of(model.at()))
        point = curve.at_specificity(
            matched_threshold(sample, model, other).specificity if other else specificity
        )
        basis = (
            f"{point.specificity:.1%} specificity{f', matched to {other.name},' if other else ''} and "
            f"{point.sensitivity:.1%} sensitivity on {len(sample):,} of the calibration's {described}"
        )
        yield key, OperatingPoint(threshold=point.threshold, basis=basis)


def _accuracy(study: Study, model: Model, data: str) -> Iterator[Figure]:
    sample = study.everyone
    statistics = {"exam AUC": auc_statistic(sample.cancer, sample.of(model.at()))}
    if study.truth.labels:
        every = risk_statistics(study.labels(sample), sample.of(model.yearly()))
        statistics = {"Uno's C": every["c_index_uno"], "five-year AUC": every["auc_5y"]}
    for metric, statistic in statistics.items():
        if not isinstance(found := attempt(interval, statistic, **sample.resampling), str):
            yield Figure(
                metric=metric, data=data, value=found.value, low=found.low, high=found.high, n=found.n
            )
