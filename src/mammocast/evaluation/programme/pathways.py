"""The reading pathways, replayed from the recorded readings. A screen without a score is read as it was."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mammocast.evaluation.programme.recorded import Recorded
from mammocast.stats.arrays import Flags, Floats, Integers
from mammocast.stats.capacity import ScoreShares


@dataclass(frozen=True, eq=False)
class Replay:
    """For each screen: the radiologists' reads, whether it went to arbitration, and whether it was recalled.

    `stand_in` marks the arbitrations that never took place, whose verdict had to be assumed.
    """

    reads: Integers
    arbitrated: Flags
    recalled: Flags
    stand_in: Flags

    @property
    def workload(self) -> Integers:
        return self.reads + self.arbitrated


def as_read(recorded: Recorded) -> Replay:
    return Replay(
        recorded.reads, recorded.arbitrated, recorded.decision == 1, np.zeros(len(recorded.first), bool)
    )


def _rule_out(recorded: Recorded, low: Flags, _high: Flags) -> Replay:
    before = as_read(recorded)
    return replace(
        before,
        reads=before.reads * ~low,
        arbitrated=before.arbitrated & ~low,
        recalled=before.recalled & ~low,
    )


def _first_reader_decides(recorded: Recorded, one_read: Flags, undisputed: Flags) -> Replay:
    """Drop the second read of `one_read`. In `undisputed`, the first reader's call now needs no arbiter."""
    before, settled = as_read(recorded), undisputed & recorded.disagreed
    return replace(
        before,
        reads=before.reads - (one_read & recorded.is_double_read),
        arbitrated=before.arbitrated & ~settled,
        recalled=np.where(settled, recorded.first == 1, before.recalled),
    )


def _single_read(recorded: Recorded, low: Flags, _high: Flags) -> Replay:
    return _first_reader_decides(recorded, low, low)


def _second_reader(recorded: Recorded, low: Flags, high: Flags) -> Replay:
    replaced, agrees = (low | high) & recorded.is_double_read, high == (recorded.first == 1)
    replay = _first_reader_decides(recorded, replaced, replaced & agrees)
    # Where both radiologists agreed and AI does not, the second stands in as arbiter, so the decision stays.
    new = replaced & ~agrees & ~replay.arbitrated
    return replace(replay, arbitrated=replay.arbitrated | new, stand_in=new)


def _safety_net(recorded: Recorded, _low: Flags, high: Flags) -> Replay:
    before = as_read(recorded)
    return replace(before, recalled=before.recalled | high)


@dataclass(frozen=True)
class Pathway:
    """One way of using AI in a screening programme.

    `name` is that of the option which lists its shares. They are of the `side` lowest or highest scores.

    The report opens with the share nearest to `usual_share`, so that the results play no part in the choice.
    `can_lose` and `can_gain` say whether it can drop a recall that was made, and add one that was not.
    """

    name: str
    title: str
    side: str
    usual_share: float
    rule: str
    _replay: Callable[[Recorded, Flags, Flags], Replay]
    can_lose: bool = True
    can_gain: bool = True
    needs_double_reading: bool = False

    def threshold(self, shares: ScoreShares, share: float) -> float:
        return shares.for_lowest(share) if self.side == "lowest" else shares.for_highest(share)

    def selected(self, scores: Floats, threshold: Floats | float) -> Flags:
        return scores < threshold if self.side == "lowest" else scores >= threshold

    def replay(self, recorded: Recorded, scores: Floats, threshold: Floats | float) -> Replay:
        return self._replay(recorded, scores < threshold, scores >= threshold)


SECOND_READER = Pathway(
    "second_reader",
    "AI as second reader",
    "highest",
    0.05,
    "AI replaces the second reader and calls the highest scores positive, as in ScreenTrustCAD. If it agrees "
    "with the first reader, that decides; if not, the screen goes to arbitration.",
    _second_reader,
    needs_double_reading=True,
)
PATHWAYS = (
    Pathway(
        "rule_out",
        "Rule-out",
        "lowest",
        0.5,
        "No radiologist reads the lowest scores, and none of them is recalled.",
        _rule_out,
        can_gain=False,
    ),
    Pathway(
        "single_read",
        "Single reading",
        "lowest",
        0.9,
        "The first reader alone decides the lowest scores, and the rest are double read, as in MASAI.",
        _single_read,
        needs_double_reading=True,
    ),
    SECOND_READER,
    Pathway(
        "safety_net",
        "Safety net",
        "highest",
        0.01,
        "Screens are read as they were, and the highest scores are recalled too. This is the most that a "
        "prompt to look again, as in PRAIM, could add.",
        _safety_net,
        can_lose=False,
    ),
)
