"""Logistic recalibration of a model's probabilities on local outcomes (Platt 1999), under censoring."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit, logit

from mammocast.stats.arrays import Flags, Floats, as_fractions, as_weights, common_length
from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.follow_up import FollowUp, OutcomeAtHorizon
from mammocast.stats.logistic_lines import Scale, apply_lines, on_scale
from mammocast.stats.roc import require_both_classes

GRADIENT_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Recalibration:
    """For each year, risk = sigmoid(slope * x + intercept), where x is the raw probability or its logit."""

    x: Scale
    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]

    def apply(self, raw_probabilities: ArrayLike) -> Floats:
        """The last axis runs over years. Each year's risk is raised to the year before's, if it is below."""
        raw, years = as_fractions("raw_probabilities", raw_probabilities, ndim=None), len(self.slopes)
        if years > 1 and raw.shape[-1:] != (years,):
            raise InvalidInputError(f"raw_probabilities must have {years} years; found shape {raw.shape}")
        return apply_lines(raw, self.x, self.slopes, self.intercepts)


def platt_targets(cancer: Flags, sampling: Floats) -> Floats:
    """Labels moved slightly inwards, which keep a slope finite when the scores separate the classes.

    About one cancer is taken from the cancers and spread over the controls. Controls are counted by their
    sampling weights, in units of a cancer's, so that the overall risk stays as it is.
    """
    cancers = int(cancer.sum())
    require_both_classes(cancers, len(cancer) - cancers)
    controls = sampling[~cancer].sum() / sampling[cancer].mean()
    return np.where(cancer, (cancers + 1) / (cancers + 2), 1 / (controls + 2))


def _fit_line(inputs: Floats, targets: Floats, weights: Floats, least_slope: float) -> tuple[float, float]:
    if np.ptp(inputs) == 0:
        raise UndefinedStatisticError("every exam has the same score")
    centre, spread, shares = inputs.mean(), inputs.std(), weights / weights.sum()
    design = np.column_stack([(inputs - centre) / spread, np.ones(len(inputs))])

    def loss(line: Floats) -> tuple[float, Floats]:
        logits = design @ line
        gradient = (shares * (expit(logits) - targets)) @ design
        return float(shares @ (np.logaddexp(0, logits) - targets * logits)), gradient

    def curvature(line: Floats) -> Floats:
        risks = expit(design @ line)
        return np.asarray(design.T * (shares * risks * (1 - risks)) @ design)

    start = [0, logit(shares @ targets)]
    fit = minimize(loss, start, jac=True, hess=curvature, method="trust-exact", tol=GRADIENT_TOLERANCE**2)
    if np.abs(fit.jac).max() > GRADIENT_TOLERANCE:
        raise UndefinedStatisticError(f"the fit did not converge: {fit.message}")
    slope = float(fit.x[0] / spread)
    if least_slope and slope < least_slope:
        return least_slope, float(start[1] - least_slope * shares @ inputs)
    if slope <= 0:
        raise UndefinedStatisticError(f"cancers do not have the higher scores (slope {slope:.3g})")
    return slope, float(fit.x[1] - slope * centre)


def fit_recalibration(
    follow_up: FollowUp,
    raw_probabilities: ArrayLike,
    *,
    x: Scale = "logit",
    least_slope: float = 0,
    weights: ArrayLike | None = None,
) -> Recalibration:
    """Fit a line for each column of exams by years; column k is the outcome before year k + 1.

    For detection, give `FollowUp.from_labels` and one score for each exam. Exams of known outcome are
    weighted by the inverse chance of being followed: leaving the censored out unweighted would overstate the
    risk. A line that would reverse the order of the scores is refused; with a small `least_slope`, it
    gives everyone about the cohort's risk instead.

    Years are fitted apart, and `Recalibration.apply` keeps them in order. Forcing the lines never to cross
    would miscalibrate a cohort whose first year, with its prevalent cancers, needs the largest correction.
    """
    values = as_fractions("raw_probabilities", raw_probabilities, ndim=None)
    if values.ndim not in (1, 2):
        raise InvalidInputError(
            f"raw_probabilities must be exams, or exams by years; found shape {values.shape}"
        )
    common_length(follow_up=follow_up.times, raw_probabilities=values)
    columns = np.atleast_2d(on_scale(values, x).T)
    sampling, lines = as_weights(weights, follow_up.rows), []
    for year, inputs in enumerate(columns, start=1):
        outcome = OutcomeAtHorizon(follow_up, year)
        known = outcome.cancer | outcome.cancer_free
        try:
            corrected = outcome.censoring_weights(sampling)
            targets = platt_targets(outcome.cancer[known], sampling[known])
            lines.append(_fit_line(inputs[known], targets, corrected[known], least_slope))
        except UndefinedStatisticError as reason:
            if len(columns) == 1:
                raise
            raise UndefinedStatisticError(f"in year {year}, {reason}") from reason
    return Recalibration(x, tuple(slope for slope, _ in lines), tuple(intercept for _, intercept in lines))
