"""One pathway at one threshold, measured against the screens as they were read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mammocast.evaluation.programme.measures import Measures
from mammocast.evaluation.programme.pathways import Pathway, Replay
from mammocast.evaluation.programme.screens import Screens
from mammocast.evaluation.results import Metric
from mammocast.stats.arrays import Flags
from mammocast.stats.rates import Rate

NON_INFERIOR, IF_FOUND, NOT_SHOWN, INFERIOR = "Yes", "If flagged cancers are found", "Not shown", "No"
_NO_CANCERS = "the radiologists recalled no cancer"


def volumes(measures: Measures, replay: Replay) -> list[Metric]:
    """The reads, the arbitrations and the recalls."""
    arbitrated = replay.arbitrated
    return [
        measures.metric("reads", lambda: measures.rates.ratio(replay.reads), "count"),
        measures.count("arbitrations", arbitrated, possible=arbitrated),
        measures.count("recalls", replay.recalled),
    ]


def cancers_recalled(measures: Measures, recalled: Flags) -> Metric:
    cancer = measures.sample.cancer
    return measures.count("cancers_recalled", recalled & cancer, possible=cancer)


@dataclass(frozen=True, eq=False)
class Trial:
    """One pathway, simulated at one threshold.

    `setting` says which scores the pathway acts on, such as "lowest 60%", and `selected` marks them.
    """

    pathway: Pathway
    setting: str
    threshold: Metric | str
    selected: Flags
    measures: Measures
    screens: Screens
    before: Replay
    after: Replay

    def _could_lose(self, among: Flags) -> Flags:
        return among & self.before.recalled & self.pathway.can_lose

    def _could_gain(self, among: Flags) -> Flags:
        return among & ~self.before.recalled & self.pathway.can_gain

    def _difference(self, name: str, among: Flags) -> Metric:
        rates, recalled = self.measures.rates, self.after.recalled
        gain, lose = self._could_gain(among), self._could_lose(among)
        return self.measures.metric(
            name,
            lambda: rates.share(gain & recalled, possible=gain).minus(
                rates.share(lose & ~recalled, possible=lose)
            ),
            "count_difference",
        )

    @cached_property
    def recalls_difference(self) -> Metric:
        return self._difference("recalls_difference", np.ones(len(self.selected), bool))

    @cached_property
    def cancers_difference(self) -> Metric:
        return self._difference("cancers_recalled_difference", self.screens.sample.cancer)

    @cached_property
    def workload_change(self) -> Metric:
        before, after = self.before.workload, self.after.workload
        return self.measures.metric(
            "workload_change", lambda: self.measures.rates.ratio(after - before, before), "change"
        )

    @cached_property
    def lost(self) -> Metric:
        possible = self._could_lose(self.screens.screen_detected)
        return self.measures.count("screen_detected_lost", possible & ~self.after.recalled, possible)

    def flagged(self, name: str, cancers: Flags) -> Metric:
        """How many of these cancers, which were not recalled, the pathway would recall."""
        possible = self._could_gain(cancers)
        return self.measures.count(f"{name}_cancers_flagged", possible & self.after.recalled, possible)

    def _share_lost(self) -> Rate:
        cancer = self.screens.sample.cancer
        return self.measures.rates.share(
            ~self.after.recalled,
            cancer & self.before.recalled,
            possible=self._could_lose(cancer),
            reason=_NO_CANCERS,
        )

    @cached_property
    def cancers_change(self) -> Metric:
        """The change in cancers recalled, as a share of those that the radiologists recalled."""
        cancer, possible = self.screens.sample.cancer, self._could_gain(self.screens.sample.cancer)

        def change() -> Rate:
            gained = self.measures.rates.odds(
                possible & self.after.recalled,
                cancer & self.before.recalled,
                can_occur=bool(possible.any()),
                reason=_NO_CANCERS,
            )
            return gained.minus(self._share_lost())

        return self.measures.metric("cancers_recalled_change", change, "change")

    def verdict(self, margin: float) -> str:
        """Whether the pathway is non-inferior. A plain yes counts no flagged cancer as a gain."""
        change = self.cancers_change
        if change.value is None:
            return NOT_SHOWN
        if self._share_lost().high < margin:
            return NON_INFERIOR
        low, high = change.interval
        return IF_FOUND if low > -margin else INFERIOR if high < -margin else NOT_SHOWN
