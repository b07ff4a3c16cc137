"""Measuring the figures on a model's card, in the same way after training and after calibration."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from numpy.typing import ArrayLike

from mammocast.models.card import Figure
from mammocast.stats.arrays import Floats
from mammocast.stats.bootstrap import Statistic, interval
from mammocast.stats.calibration import observed_over_expected_statistic
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.risk_labels import HORIZON_YEARS, RiskLabels
from mammocast.stats.risk_metrics import risk_statistics


def measured(
    metric: str,
    data: str,
    statistic: Statistic,
    clusters: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    **resampling: int,
) -> Figure:
    """A statistic with its bootstrap interval. `clusters` holds the patient of each row.

    `resampling` may set `resamples` and `seed`. Too few patients leave the figure without an interval,
    since they must not cost the user her trained model.
    """
    low = high = None
    with suppress(UndefinedStatisticError):
        estimate = interval(statistic, clusters=clusters, weights=weights, **resampling)
        low, high = estimate.low, estimate.high
    return Figure(
        metric=metric, data=data, value=statistic.value(weights), low=low, high=high, n=statistic.rows
    )


def risk_figures(
    labels: RiskLabels, yearly_risks: Floats, data: str, clusters: ArrayLike, **options: Any
) -> Iterator[Figure]:
    """The figures on a risk model's card that these exams define. `options` are those of `measured`."""
    every = risk_statistics(labels, yearly_risks)
    calibration = observed_over_expected_statistic(labels.follow_up, yearly_risks[:, -1], HORIZON_YEARS)
    for metric, statistic in (
        ("Uno's C", every["c_index_uno"]),
        ("five-year AUC", every["auc_5y"]),
        ("observed over expected", calibration),
    ):
        with suppress(UndefinedStatisticError):
            yield measured(metric, data, statistic, clusters, **options)
