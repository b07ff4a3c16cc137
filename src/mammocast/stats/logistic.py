"""Weighted logistic regression, with each row's influence on the coefficients."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mammocast.stats.arrays import Floats, Integers, totals
from mammocast.stats.estimate import Difference, UndefinedStatisticError
from mammocast.stats.significance import t_difference

_MOST_STEPS, _TOLERANCE = 60, 1e-9


@dataclass(frozen=True, eq=False)
class LogisticFit:
    """A fitted logistic regression.

    `influence` is rows by coefficients. Its sums of squares give the sandwich variance.
    """

    coefficients: Floats
    influence: Floats

    def coefficient(self, column: int, clusters: Integers) -> Difference:
        """One coefficient with its Wald interval and test, from the sandwich variance by cluster."""
        count = np.count_nonzero(np.bincount(clusters))
        if count < 2:
            raise UndefinedStatisticError(f"an interval needs at least two patients; found {count}")
        error = math.sqrt(count / (count - 1) * np.sum(totals(clusters, self.influence[:, column]) ** 2))
        return t_difference(float(self.coefficients[column]), error, len(clusters))


def fit_logistic(
    design: Floats, targets: Floats, weights: Floats, offset: Floats | float = 0.0
) -> LogisticFit:
    """Maximise the weighted likelihood by Newton's method. `design` is rows by inputs, with no implied 1s."""
    shares = weights / weights.sum()

    def loss(coefficients: Floats) -> float:
        logits = design @ coefficients + offset
        return float(shares @ (np.logaddexp(0, logits) - targets * logits))

    coefficients = np.zeros(design.shape[1])
    current = loss(coefficients)
    for _ in range(_MOST_STEPS):
        risks = expit(design @ coefficients + offset)
        curvature = design.T * (shares * risks * (1 - risks)) @ design
        if np.linalg.matrix_rank(curvature) < len(coefficients):
            break
        inverse, residuals = np.linalg.inv(curvature), shares * (targets - risks)
        step = inverse @ (residuals @ design)
        if np.abs(step).max() <= _TOLERANCE * (1 + np.abs(coefficients).max()):
            return LogisticFit(coefficients + step, residuals[:, None] * design @ inverse)
        # A full step can overshoot when the start is far from the answer.
        while (reached := loss(coefficients + step)) > current * (1 + _TOLERANCE):
            step /= 2
        coefficients, current = coefficients + step, reached
    raise UndefinedStatisticError(
        "the logistic fit has no finite answer, as when the scores are all alike or separate the classes"
    )
