"""What the programme analyses share: rates as metrics, and thresholds chosen for a share of the screens."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mammocast.evaluation.models import Model
from mammocast.evaluation.numbers import Style, counted
from mammocast.evaluation.results import Metric
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Flags, Floats
from mammocast.stats.capacity import ScoreShares
from mammocast.stats.rates import Rate, Rates

RADIOLOGISTS = "radiologists"
INTERVALS = "Intervals come from formulas (Wilson's for a share), and allow for patients with several exams."


@dataclass(frozen=True, eq=False)
class Measures:
    """Makes the metrics of one model on one sample. Each metric's name gets the `prefix`."""

    sample: Sample
    model: str
    rates: Rates
    prefix: str = ""

    @classmethod
    def on(cls, sample: Sample, model: str = "") -> Measures:
        return cls(sample, model, Rates(len(sample), **sample.clustering))

    def of(self, model: str, prefix: str = "") -> Measures:
        return replace(self, model=model, prefix=prefix)

    def metric(self, name: str, compute: Callable[[], Rate], style: Style = "percent") -> Metric:
        """A share is multiplied up for the styles of a count, and of a rate for each 1,000."""
        rate = attempt(compute)
        if isinstance(rate, str):
            return self.plain(name, rate, style)
        rate = rate.times(self.rates.total if "count" in style else 1000 if "thousand" in style else 1)
        # Rounded, so that a count which went through a share is a whole number again.
        value, low, high = (
            round(part, 7 if "count" in style else 12) for part in (rate.value, rate.low, rate.high)
        )
        metric = replace(self.plain(name, value, style), n=rate.n)
        # These intervals have no width only where the value cannot vary, such as two reads for every screen.
        return metric if low == high else replace(metric, low=low, high=high)

    def plain(self, name: str, value: float | str, style: Style) -> Metric:
        """A metric without an interval."""
        return self.sample.metric(self.model, self.prefix + name, value, style)

    def share(
        self,
        name: str,
        hits: Flags,
        among: Flags | None = None,
        lacking: str = "exams",
        style: Style = "percent",
    ) -> Metric:
        """Measure the share of the rows in `among` that are `hits`.

        `lacking` names the rows of `among`, to say why the share is undefined if there are none.
        """
        return self.metric(
            name, lambda: self.rates.share(hits, among, reason=f"there are no {lacking}"), style
        )

    def count(self, name: str, hits: Flags, possible: Flags | None = None) -> Metric:
        return self.metric(name, lambda: self.rates.share(hits, possible=possible), "count")

    def threshold(self, values: Floats | float) -> Metric | str:
        """A risk model can have one threshold for exams with risk factors and another for the rest."""
        levels = np.unique(np.asarray(values)[~np.isnan(values)])
        return self.plain("threshold", float(levels[0]), "threshold") if len(levels) == 1 else "several"


@dataclass(frozen=True, eq=False)
class ThresholdSource:
    """The exams on which thresholds are chosen: the dev split if there is one, or else those analysed."""

    sample: Sample
    scores: Floats
    is_development: bool

    @classmethod
    def of(
        cls, study: Study, model: Model, usable: Flags | None = None, year: int | None = None
    ) -> ThresholdSource:
        """Choose the exams that set a threshold: the dev split's if it has any, and otherwise all.

        `usable` narrows the choice, and has a flag for each exam of the outcomes table.
        """
        scores = model.at() if year is None else model.at(year)
        kept = ~np.isnan(scores) if usable is None else ~np.isnan(scores) & usable
        development, everyone = (part.where(part.of(kept)) for part in (study.development, study.everyone))
        sample = development if len(development) else everyone
        return cls(sample, sample.of(scores), sample is development)

    @cached_property
    def shares(self) -> ScoreShares:
        return ScoreShares(self.scores, self.sample.weights)

    @property
    def place(self) -> str:
        if self.is_development:
            return f"the {counted(len(self.sample), 'exams')} of the dev split"
        return "these same exams, since no dev split stands apart from them"


def share_text(share: float) -> str:
    """Write a share that the user chose, such as "2.5%"."""
    return f"{100 * share:g}%"
