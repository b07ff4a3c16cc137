"""Measuring the figures on a model's card."""

from collections.abc import Sequence
from contextlib import suppress

from mammocast.models.card import Figure
from mammocast.stats.bootstrap import Statistic, interval
from mammocast.stats.estimate import UndefinedStatisticError


def measured(metric: str, data: str, statistic: Statistic, patients: Sequence[str]) -> Figure:
    """Too few patients leave a figure without an interval; they must not cost the trained model."""
    low = high = None
    with suppress(UndefinedStatisticError):
        estimate = interval(statistic, clusters=patients)
        low, high = estimate.low, estimate.high
    return Figure(metric=metric, data=data, value=statistic.value(), low=low, high=high, n=len(patients))
