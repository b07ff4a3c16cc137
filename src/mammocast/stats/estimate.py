"""What a statistic returns, and the two ways in which it can fail."""

from dataclasses import dataclass

from mammocast.errors import MammocastError

CONFIDENCE = 0.95


class UndefinedStatisticError(MammocastError):
    """The input is valid, but the statistic has no value on it. The message is the reason."""


class InvalidInputError(MammocastError, ValueError):
    """An argument that no statistic could use. The message gives the offending value."""


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. `n` counts the rows that the value was computed from."""

    value: float
    low: float
    high: float
    n: int
    standard_error: float


@dataclass(frozen=True)
class Difference(Estimate):
    """The first quantity minus the second.

    `p_value` is two-sided. `p_greater` is one-sided, and small when the first is the greater.
    `smallest_p` is the least one-sided P that the resamples could show, and 0 for a P from a formula.
    """

    p_value: float
    p_greater: float
    smallest_p: float = 0.0
