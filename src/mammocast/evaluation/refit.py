"""A model's card, with its calibration and thresholds fitted again to local outcomes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mammocast.cohort.splits import Split
from mammocast.errors import MammocastError, option
from mammocast.evaluation.design import refuse_unless_all_screens, why_rates_are_biased
from mammocast.evaluation.models import Model
from mammocast.evaluation.risk.high_risk import (
    comparator,
    comparator_calls,
    describe_cohort,
    five_year_cohort,
)
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.models.card import (
    HIGH_RISK,
    HIGH_RISK_WITH_FACTORS,
    SUSPICIOUS,
    Calibration,
    Figure,
    ModelCard,
    OperatingPoint,
    Role,
)
from mammocast.models.figures import measured, risk_figures
from mammocast.models.limitations import calibration_limitations, kept_by_calibration
from mammocast.models.patients import record_patients
from mammocast.models.thresholds import operating_point
from mammocast.notes import Note
from mammocast.stats.arrays import Floats
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.logistic_lines import undo_lines
from mammocast.stats.operating_points import specificity_statistic
from mammocast.stats.recalibration import fit_recalibration
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.stats.roc import auc_statistic

FEWEST_CANCERS = 5
_ROUNDING_IN_FILES = 1e-3
_MOST_RAISED_SHARE = 0.05


def refitted_card(study: Study, card: ModelCard, name: str) -> tuple[ModelCard, list[str]]:
    """The new card, and warnings about the fit. The study's first model holds the scores as reported."""
    sample, model, is_risk = study.everyone, study.models[0], card.task == "risk"
    first_year = study.within(sample, 1)
    _require_fit_exams(study, first_year)
    raw, cautions = _raw_scores(sample.of(np.column_stack(list(model.scores.values()))), card)
    if isinstance(
        fit := attempt(fit_recalibration, study.follow_up(sample), raw, weights=sample.weights), str
    ):
        raise MammocastError(
            f"No calibration can be fitted: {fit}. Check the outcomes with `mammocast evaluate`."
        )

    phantoms = study.phantoms > 0
    data = f"{'phantoms: ' * phantoms}{sample.describe()}{' within five years' * is_risk}"
    data += f", weighted by {study.options.weight}" * (sample.weights is not None)
    fitted_on = f"{study.outcomes.table.path.name}, {data}"
    calibration = Calibration(x=fit.x, slopes=fit.slopes, intercepts=fit.intercepts, fitted_on=fitted_on)
    reported = np.full((len(study.outcomes), raw.shape[1]), np.nan)
    reported[sample.rows] = calibration.apply(raw)
    new = replace(model, scores=dict(zip(model.scores, reported.T, strict=True)))
    limitations = _limitations(study, first_year, cautions)
    patients = record_patients(Role.CALIBRATION, (study.identities[exam] for exam in sample.rows.tolist()))
    changes = {
        "name": name,
        "description": f"{card.name}, calibrated again on local outcomes. {card.description}",
        "calibration": calibration,
        "operating_points": dict(_operating_points(study, new)),
        "accuracy": (
            *card.accuracy,
            *_accuracy(study, new, f"{'phantom ' * phantoms}data that calibrated {name}, not a test"),
        ),
        "limitations": (*kept_by_calibration(card), *limitations),
        "patients": tuple(dict.fromkeys((*card.patients, patients))),
        # Numbers for real patients must not rest on phantoms.
        "trained_on_phantoms": card.trained_on_phantoms or phantoms,
    }
    refitted = card.model_copy(update=changes)
    return refitted, [*limitations, *_warnings(study, card, refitted)]


def _require_fit_exams(study: Study, first_year: Sample) -> None:
    is_risk = study.truth.labels is not None
    refuse_unless_all_screens(study, "a calibration")
    if study.options.per_breast:
        raise MammocastError(f"A calibration is fitted to whole exams. Leave out {option('per_breast')}.")
    if study.excluded_months or why_rates_are_biased(study):
        raise MammocastError(
            "These outcomes leave out early cancers, which a model's risks must include. Build the cohort "
            f"again, without {option('exclude_cancers_within')} or {option('exclude_screen_positive')}."
        )
    if is_risk and len(study.models[0].scores) != HORIZON_YEARS:
        raise MammocastError(
            "The scores lack some of risk_1y ... risk_5y. Use the file that `predict` wrote."
        )
    if first_year.patients_with_cancer < FEWEST_CANCERS:
        raise MammocastError(
            f"Only {first_year.patients_with_cancer} patients have cancer{' in the first year' * is_risk}, "
            f"and a calibration needs at least {FEWEST_CANCERS}. Add patients."
        )


def _raw_scores(reported: Floats, card: ModelCard) -> tuple[Floats, list[str]]:
    """Undo the card's calibration, and say if that could only be done approximately."""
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


def _limitations(study: Study, first_year: Sample, cautions: list[str]) -> list[Note]:
    sample, model, is_risk = study.everyone, study.models[0], study.truth.labels is not None
    others = [*cautions]
    if is_risk and model.card:
        given = sample.of(model.has_risk_factors).mean()
        others.append(
            f"In the calibration, {given:.0%} of exams had risk factors given, and the rest had none."
        )
    if study.options.endpoint == "invasive":
        others.append("The calibration gives the probability of invasive cancer only.")
    outcome = "were followed by a cancer" if is_risk else "had cancer"
    return calibration_limitations(
        f"{sample.mean(sample.cancer):.1%} of exams {outcome}",
        first_year.cancers,
        is_risk=is_risk,
        has_whole_years=study.truth.has_whole_years,
        others=others,
    )


def _warnings(study: Study, old: ModelCard, new: ModelCard) -> Iterator[str]:
    if not all(source.model_id for source in study.models[0].sources):
        yield (
            f"The scores have no column models and no run.json, so it is not checked that {old.name} made "
            "them."
        )
    if study.split == Split.TEST:
        yield "The calibration used the test split, so those patients no longer test the new model."
    if study.split == Split.TRAIN:
        yield "The calibration used the train split, so the fit may be too confident."
    if not new.operating_points:
        yield "The new model has no threshold: it needs exams with and without cancer of known outcome."


def _operating_points(study: Study, model: Model) -> Iterator[tuple[str, OperatingPoint]]:
    groups, described = {SUSPICIOUS: study.everyone}, "exams"
    if study.truth.labels:
        cohort, described = five_year_cohort(study, study.everyone), describe_cohort(study)
        given = cohort.of(model.has_risk_factors)
        groups = {HIGH_RISK: cohort.where(~given), HIGH_RISK_WITH_FACTORS: cohort.where(given)}
    other, (specificity,) = comparator(study), study.options.specificity
    for key, sample in groups.items():
        if sample.cancers in (0, len(sample)):
            continue
        if other:
            specificity = specificity_statistic(sample.cancer, comparator_calls(sample, other)).value(
                sample.weights
            )
        cases, exams = (sample.cancer, sample.of(model.at())), f"of the calibration's {described}"
        matched_to = other.name if other else ""
        yield key, operating_point(*cases, specificity, exams, weights=sample.weights, matched_to=matched_to)


def _accuracy(study: Study, model: Model, data: str) -> Iterator[Figure]:
    sample = study.everyone
    if study.truth.labels:
        yield from risk_figures(study.labels(sample), sample.of(model.yearly()), data, **sample.resampling)
        return
    with suppress(UndefinedStatisticError):
        yield measured(
            "exam AUC", data, auc_statistic(sample.cancer, sample.of(model.at())), **sample.resampling
        )
