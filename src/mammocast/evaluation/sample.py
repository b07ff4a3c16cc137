"""A set of exams under analysis, and how its statistics become metrics with their cautions."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammocast.evaluation.numbers import Style, counted
from mammocast.evaluation.results import EVERYONE, Metric, noted
from mammocast.stats.arrays import ROUNDING, Flags, Floats, Integers
from mammocast.stats.bootstrap import Resampled, Statistic, bootstrap
from mammocast.stats.estimate import Difference, Estimate, UndefinedStatisticError

# What a statistic gives. Text is the reason why it is undefined.
Result = Resampled | Estimate | float | str

# With fewer patients with cancer, percentile intervals cover clearly less than they claim.
FEW_CANCERS = 20
FEW_CANCERS_NOTE = f"fewer than {FEW_CANCERS} patients with cancer, so the interval is unreliable"
SMALLEST_P_NOTE = "this is the smallest P that so many resamples can show, and the true P may be smaller"
NO_WIDTH_NOTE = "the interval has no width, so it does not show the uncertainty"


def attempt[T](compute: Callable[..., T], *arguments: Any, **keywords: Any) -> T | str:
    """Return the statistic, or the reason why it is undefined."""
    try:
        return compute(*arguments, **keywords)
    except UndefinedStatisticError as reason:
        return str(reason)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some exams of the outcomes table, whose positions in it are `rows`.

    `patients`, `cancer` and `weights` hold a value for each of `rows`. An exam's weight is the number of
    exams that it stands for, and `weights` is None if the user gave none. Counts are never weighted.
    """

    rows: Integers
    patients: Integers
    cancer: Flags
    resamples: int
    seed: int
    subgroup: str = EVERYONE
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def of(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each exam of the outcomes table, those of this sample."""
        return values[self.rows]

    def where(self, kept: Flags | Integers, subgroup: str | None = None) -> Sample:
        return replace(
            self,
            rows=self.rows[kept],
            patients=self.patients[kept],
            cancer=self.cancer[kept],
            weights=None if self.weights is None else self.weights[kept],
            subgroup=subgroup or self.subgroup,
        )

    def total(self, values: NDArray[Any]) -> float:
        """The weighted sum of a number or flag for each exam of this sample."""
        return float(np.sum(values if self.weights is None else values * self.weights))

    def mean(self, values: NDArray[Any]) -> float:
        """The weighted mean of a number or flag for each exam of this sample."""
        return float(np.average(values, weights=self.weights))

    @cached_property
    def cancers(self) -> int:
        return int(self.cancer.sum())

    @cached_property
    def patient_count(self) -> int:
        return len(np.unique(self.patients))

    @cached_property
    def patients_with_cancer(self) -> int:
        return len(np.unique(self.patients[self.cancer]))

    @property
    def has_few_cancers(self) -> bool:
        return self.patients_with_cancer < FEW_CANCERS

    @property
    def clustering(self) -> dict[str, Any]:
        """The keywords of the tests in `stats` that need no resamples."""
        return {"clusters": self.patients, "weights": self.weights}

    @property
    def resampling(self) -> dict[str, Any]:
        """The keywords that every bootstrap of `stats` takes."""
        return {**self.clustering, "resamples": self.resamples, "seed": self.seed}

    def describe(self, unit: str = "exams", outcome: str = "cancer") -> str:
        """Count the exams and the patients, both in all and with cancer."""
        everyone = f"{counted(len(self), unit)} of {counted(self.patient_count, 'patients')}"
        if len(self) == self.patient_count:
            return f"{everyone}, {self.cancers:,} with {outcome}"
        cancers = f"{counted(self.cancers, unit)} of {counted(self.patients_with_cancer, 'patients')}"
        return f"{everyone}, including {cancers} with {outcome}"

    def draw[Name: Hashable](self, statistics: Mapping[Name, Statistic]) -> dict[Name, Resampled]:
        return bootstrap(statistics, **self.resampling) if statistics else {}

    def measure(self, model: str, name: str, statistic: Statistic | str, style: Style = "decimal") -> Metric:
        result = statistic if isinstance(statistic, str) else self.draw({name: statistic})[name]
        return self.metric(model, name, result, style)

    def metric(self, model: str, name: str, result: Result, style: Style = "decimal") -> Metric:
        """Make a cell of the report from a statistic's result, with any cautions that it needs."""
        empty = Metric(model, self.subgroup, name, None, None, None, len(self), self.cancers, style=style)
        if isinstance(result, Resampled):
            value, result = attempt(result.value), attempt(result.estimate)
            if isinstance(result, str) and not isinstance(value, str):
                return noted(replace(empty, value=value), result)
        if isinstance(result, str):
            return noted(empty, f"undefined: {result}")
        if not isinstance(result, Estimate):
            return replace(empty, value=float(result))
        metric = replace(empty, value=result.value, low=result.low, high=result.high, n=result.n)
        metric = noted(metric, FEW_CANCERS_NOTE if self.has_few_cancers else "")
        return noted(metric, NO_WIDTH_NOTE if result.high - result.low <= ROUNDING else "")

    def p_value(self, model: str, name: str, result: Difference | str, *, one_sided: bool = False) -> Metric:
        if isinstance(result, str):
            return self.metric(model, name, result, "p")
        p = result.p_greater if one_sided else result.p_value
        is_at_floor = result.smallest_p > 0 and p <= result.smallest_p * (1 if one_sided else 2) + ROUNDING
        metric = replace(self.metric(model, name, p, "p"), n=result.n, is_upper_bound=is_at_floor)
        return noted(metric, SMALLEST_P_NOTE if is_at_floor else "")
