"""Workload and recalls against cancers recalled, as each pathway's threshold moves."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

import numpy as np

from mammocast.evaluation.models import Model
from mammocast.evaluation.programme.measures import ThresholdSource
from mammocast.evaluation.programme.pathways import PATHWAYS, Pathway, Replay, as_read
from mammocast.evaluation.programme.recorded import Recorded
from mammocast.evaluation.programme.screens import Screens
from mammocast.evaluation.programme.trials import Trial
from mammocast.evaluation.results import Block, Figure, Listing, Plot, Series

_STEPS = 50
# Each curve runs to this share, or to the largest that was asked for.
_WIDEST_SHARE = {"rule_out": 0.9, "single_read": 1.0, "second_reader": 0.2, "safety_net": 0.05}


@dataclass(frozen=True)
class _Totals:
    reads: float
    arbitrations: float
    recalls: float
    cancers_recalled: float
    screen_detected_lost: float
    interval_cancers_flagged: float

    @classmethod
    def of(cls, replay: Replay, screens: Screens) -> _Totals:
        recalled = replay.recalled
        cancers = (
            recalled & screens.sample.cancer,
            ~recalled & screens.screen_detected,
            recalled & ~screens.recalled & screens.interval,
        )
        return cls(*map(screens.sample.total, (replay.reads, replay.arbitrated, recalled, *cancers)))

    @property
    def workload(self) -> float:
        return self.reads + self.arbitrations


def workload_blocks(
    suffix: str,
    model: Model,
    source: ThresholdSource,
    pathways: Sequence[Pathway],
    readings: Recorded,
    screens: Screens,
    trials: Sequence[Trial],
) -> list[Block]:
    """The figure, and the table of its curves. `suffix` ends the names of their files."""
    scores, before = screens.sample.of(model.at()), _Totals.of(as_read(readings), screens)
    rows, drawn = [], []
    for pathway in pathways:
        own = [trial for trial in trials if trial.pathway is pathway]
        widest = max([_WIDEST_SHARE[pathway.name], *(screens.sample.mean(trial.selected) for trial in own)])
        curve = []
        for share in np.linspace(0, widest, _STEPS + 1).round(6).tolist():
            threshold = pathway.threshold(source.shares, share)
            curve.append(_Totals.of(pathway.replay(readings, scores, threshold), screens))
            rows.append((model.name, pathway.name, share, threshold, *astuple(curve[-1])))
        colour = PATHWAYS.index(pathway)
        drawn += [
            ("line", pathway.title, curve, colour),
            ("points", "", [_Totals.of(trial.after, screens) for trial in own], colour),
        ]
    header = ("model", "pathway", "share", "threshold", *(field.name for field in fields(_Totals)))
    listing = Listing(f"pathway_curves{suffix}", header, rows)
    if not before.cancers_recalled:
        return [listing]
    drawn.append(("points", "As read", [before], -1))

    def plot(quantity: str) -> Plot:
        series = [
            Series(
                "line" if kind == "line" else "points",
                label,
                [getattr(point, quantity) / getattr(before, quantity) for point in points],
                [point.cancers_recalled / before.cancers_recalled for point in points],
                colour,
            )
            for kind, label, points, colour in drawn
        ]
        labels = f"{quantity.capitalize()}, against as read", "Cancers recalled, against as read"
        return Plot("chart", "", series, *labels, x_percent=True, y_percent=True, y_reference=1)

    caption = (
        "Cancers recalled against the radiologists' workload (reads plus arbitrations) and against recalls, "
        "as each pathway's threshold moves. Up and to the left is better. Points are the rows of the "
        f"tables, and {listing.name}.csv holds the curves."
    )
    return [Figure(f"workload{suffix}", caption, [plot("workload"), plot("recalls")]), listing]
