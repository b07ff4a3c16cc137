"""The calibration slope and intercept (Cox 1958), for a known outcome or under censoring."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    Floats,
    as_fractions,
    as_weights,
    cluster_numbers,
    common_length,
)
from mammocast.stats.estimate import Estimate, UndefinedStatisticError
from mammocast.stats.follow_up import FollowUp, OutcomeAtHorizon
from mammocast.stats.logistic import fit_logistic
from mammocast.stats.logistic_lines import on_scale
from mammocast.stats.roc import require_both_classes


@dataclass(frozen=True)
class CalibrationLine:
    """The calibration slope and intercept.

    Both are on the scale of log odds, where a calibrated model has a slope of 1 and an intercept of 0.

    A slope below 1 means that the risks are too extreme. The intercept is fitted with the slope held at 1
    (calibration in the large), and is above 0 when the model predicts too few cancers.
    """

    slope: Estimate
    intercept: Estimate


def calibration_line(
    follow_up: FollowUp,
    risks: ArrayLike,
    horizon: float,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> CalibrationLine:
    """Regress cancer before the horizon on the log odds of the predicted risk.

    For detection, give `FollowUp.from_labels` and a horizon of 1. Exams of known outcome are weighted by the
    inverse chance of being followed. Intervals come from the sandwich variance by cluster. It takes those
    chances as known, which errs slightly on the wide side.
    """
    values, outcome = as_fractions("risks", risks), OutcomeAtHorizon(follow_up, horizon)
    rows = common_length(follow_up=follow_up.times, risks=values)
    cluster, corrected = cluster_numbers(clusters, rows), outcome.censoring_weights(as_weights(weights, rows))
    known = outcome.cancer | outcome.cancer_free
    require_both_classes(outcome.cancer.sum(), outcome.cancer_free.sum())
    if (values[outcome.cancer] == 0).any() or (values[outcome.cancer_free] == 1).any():
        raise UndefinedStatisticError("a predicted risk of exactly 0 or 1 proved wrong, and has no log odds")
    log_odds, cancer = on_scale(values[known], "logit"), outcome.cancer[known].astype(np.float64)
    ones: Floats = np.ones(len(cancer))
    slope = fit_logistic(np.column_stack([log_odds - log_odds.mean(), ones]), cancer, corrected[known])
    intercept = fit_logistic(ones[:, None], cancer, corrected[known], offset=log_odds)
    tests = (fit.coefficient(0, cluster[known]) for fit in (slope, intercept))
    return CalibrationLine(
        *(Estimate(test.value, test.low, test.high, rows, test.standard_error) for test in tests)
    )
