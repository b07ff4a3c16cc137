"""A set of exams under analysis, and how its statistics become metrics with their cautions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mammocast.evaluation.results import EVERYONE, Metric, Style, noted
from mammocast.stats.arrays import ROUNDING, Flags, Integers
from mammocast.stats.bootstrap import Name, Resampled, Statistic, bootstrap
from mammocast.stats.estimate import Difference, Estimate, UndefinedStatisticError

T = TypeVar("T")

# With fewer patients with cancer, percentile intervals cover clearly less than they claim.
FEW_CANCERS = 20
FEW_CANCERS_NOTE = f"fewer than {FEW_CANCERS} patients with cancer, so the interval is unreliable"
NO_WIDTH_NOTE = "the interval has no width, so it does not show the uncertainty"


def attempt(compute: Callable[..., T], *arguments: Any, **keywords: Any) -> T | str:
    """The result, or the reason why there is none."""
    try:
        return compute(*arguments, **keywords)
    except UndefinedStatisticError as reason:
        return str(reason)


@dataclass(frozen=True, eq=False)
class Sample:
    """`rows` are exams of the outcomes table. `patients` and `cancer` hold a value for each of `rows`."""

    rows: Integers
    patients: Integers
    cancer: Flags
    resamples: int
    seed: int
    subgroup: str = EVERYONE

    def __len__(self) -> int:
        return len(self.rows)

    def of(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each exam of the outcomes table, those of this sample."""
        return values[self.rows]

    def where(self, kept: Flags | Integers, subgroup: str | None = None) -> "Sample":
        rows, patients, cancer = self.rows[kept], self.patients[kept], self.cancer[kept]
        return replace(self, rows=rows, patients=patients, cancer=cancer, subgroup=subgroup or self.subgroup)

    @cached_property
    def cancers(self) -> int:
        return int(self.cancer.sum())

    @cached_property
    def patient_count(self) -> int:
        return len(np.unique(self.patients))

    @cached_property
    def has_few_cancers(self) -> bool:
        return len(np.unique(self.patients[self.cancer])) < FEW_CANCERS

    @property
    def resampling(self) -> dict[str, Any]:
        """The keywords that every bootstrap of `stats` takes."""
        return {"clusters": self.patients, "resamples": self.resamples, "seed": self.seed}

    def describe(self, unit: str = "exams") -> str:
        return f"{len(self):,} {unit} of {self.patient_count:,} patients, {self.cancers:,} with cancer"

    def draw(self, statistics: Mapping[Name, Statistic]) -> dict[Name, Resampled]:
        return bootstrap(statistics, **self.resampling) if statistics else {}

    def measure(self, model: str, name: str, statistic: Statistic | str, style: Style = "decimal") -> Metric:
        result = statistic if isinstance(statistic, str) else self.draw({name: statistic})[name]
        return self.metric(model, name, result, style)

    def metric(
        self, model: str, name: str, result: Resampled | Estimate | float | str, style: Style = "decimal"
    ) -> Metric:
        """Text in place of a result is the reason why it is undefined."""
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
        metric = self.metric(model, name, result.p_greater if one_sided else result.p_value, "p")
        return replace(metric, n=result.n)
