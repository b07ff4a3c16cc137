"""Intervals and P values for a quantity whose standard error is known."""

import math

from scipy.special import stdtr, stdtrit

from mammocast.stats.arrays import ROUNDING
from mammocast.stats.estimate import CONFIDENCE, Difference, UndefinedStatisticError


def critical_value(degrees_of_freedom: float = math.inf) -> float:
    """How many standard errors lie between the middle of an interval and its end."""
    return float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2))


def wilson_interval(share: float, size: float) -> tuple[float, float]:
    """Wilson's interval for a share of `size` independent cases. It has a width even at 0 and at 1."""
    z = critical_value()
    middle, margin = share * size + z**2 / 2, z * math.sqrt(share * (1 - share) * size + z**2 / 4)
    low, high = (middle - margin) / (size + z**2), (middle + margin) / (size + z**2)
    return min(max(low, 0), share), max(min(high, 1), share)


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
