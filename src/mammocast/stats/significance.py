"""Intervals and P values for a quantity whose standard error is known."""

import math

from scipy.special import stdtr, stdtrit

from mammocast.stats.arrays import ROUNDING
from mammocast.stats.estimate import CONFIDENCE, Difference, UndefinedStatisticError


def critical_value(degrees_of_freedom: float = math.inf) -> float:
    """How many standard errors lie between the middle of an interval and its end."""
    return float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2))


def t_difference(
    value: float, standard_error: float, n: int, degrees_of_freedom: float = math.inf
) -> Difference:
    """Test a difference against 0 with Student's t, or by default with the normal distribution."""
    if standard_error <= ROUNDING:
        if abs(value) > ROUNDING:
            raise UndefinedStatisticError(f"the difference of {value:g} does not vary between cases")
        return Difference(0.0, 0.0, 0.0, n, 0.0, p_value=1.0, p_greater=1.0)
    margin, t = critical_value(degrees_of_freedom) * standard_error, value / standard_error
    p_value, p_greater = float(2 * stdtr(degrees_of_freedom, -abs(t))), float(stdtr(degrees_of_freedom, -t))
    return Difference(value, value - margin, value + margin, n, standard_error, p_value, p_greater)
