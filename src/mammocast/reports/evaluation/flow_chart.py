"""Drawing the flow of exams through an evaluation, from the tables to the analysis."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from mammocast.evaluation.results import FlowChart
from mammocast.reports.evaluation.plots import BAND, GREY

# Heights are in lines of text, and widths are shares of the figure's.
LINE_INCHES = 0.165
_PADDING, _GAP = 0.5, 1.0
_STEM, _BRANCH = 0.08, 0.18
_STEP_LETTERS, _EXCLUSION_LETTERS = 58, 48
_ARROW: dict[str, Any] = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 0, "shrinkB": 0}


class _Box(NamedTuple):
    lines: list[str]
    top: float
    is_exclusion: bool

    @property
    def bottom(self) -> float:
        return self.top + len(self.lines) + 2 * _PADDING


def _boxes(chart: FlowChart) -> Iterator[_Box]:
    top = 0.0
    for step, exclusions in zip(chart.boxes, [*chart.exclusions, ()], strict=True):
        wrapped = [line for part in step.splitlines() for line in textwrap.wrap(part, _STEP_LETTERS)]
        yield (box := _Box(wrapped, top, is_exclusion=False))
        if lines := [
            line
            for reason in exclusions
            for line in textwrap.wrap(reason, _EXCLUSION_LETTERS, subsequent_indent="\N{NO-BREAK SPACE}" * 4)
        ]:
            yield (box := _Box(lines, box.bottom + _GAP, is_exclusion=True))
        top = box.bottom + _GAP * 1.3


def height_in_lines(chart: FlowChart) -> float:
    return max(box.bottom for box in _boxes(chart))


def draw_flow_chart(axes: Axes, chart: FlowChart) -> None:
    axes.set(xlim=(-0.005, 1.005), ylim=(height_in_lines(chart) + 0.1, -0.1))
    axes.set_axis_off()
    above = None
    for box in _boxes(chart):
        left, middle = _BRANCH * box.is_exclusion, (box.top + box.bottom) / 2
        fill = "white" if box.is_exclusion else BAND
        axes.add_patch(Rectangle((left, box.top), 1 - left, box.bottom - box.top, fc=fill, ec=GREY, lw=0.8))
        for number, line in enumerate(box.lines):
            weight = "bold" if number == 0 and not box.is_exclusion else "normal"
            axes.text(left + 0.025, box.top + _PADDING + number + 0.55, line, va="center", weight=weight)
        if box.is_exclusion:
            axes.annotate("", (left, middle), (_STEM, middle), arrowprops=_ARROW)
            continue
        if above:
            axes.annotate("", (_STEM, box.top), (_STEM, above.bottom), arrowprops=_ARROW)
        above = box
