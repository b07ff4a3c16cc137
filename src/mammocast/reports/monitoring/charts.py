"""Laying out control charts, which the page draws as SVG."""

from collections.abc import Sequence
from typing import NamedTuple

from mammocast.evaluation.monitoring.drift import Measure, Point

WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 260, 110, 54, 8, 90


class Dot(NamedTuple):
    """A month's place on the chart. Its limits are a band from `top` to `bottom`, if it has any."""

    point: Point
    x: float
    y: float
    baseline: float | None
    top: float
    bottom: float


class Chart(NamedTuple):
    measure: Measure
    dots: list[Dot]
    least: float
    greatest: float
    month_width: float


def control_chart(measure: Measure, points: Sequence[Point], months: Sequence[str]) -> Chart:
    """Chart one measure month by month, with its limits.

    `months` are all that the report covers, so that its charts line up.
    """
    # The wide limits of a month with a handful of exams must not flatten the other months.
    usual = max(point.n for point in points) / 4
    shown = [point.value for point in points]
    shown += [
        edge for point in points if point.n >= usual for edge in (point.low, point.high) if edge is not None
    ]
    least = 0 if measure.level is None else min(shown)
    greatest = max(shown) if max(shown) > least else least + 0.01
    month_width = (WIDTH - LEFT) / len(months)

    def height(value: float) -> float:
        share = min(max((value - least) / (greatest - least), 0), 1)
        return round(BOTTOM - share * (BOTTOM - TOP), 1)

    dots = [
        Dot(
            point,
            x=round(LEFT + (months.index(point.month) + 0.5) * month_width, 1),
            y=height(point.value),
            baseline=None if point.baseline is None else height(point.baseline),
            top=TOP if point.high is None else height(point.high),
            bottom=BOTTOM if point.low is None else height(point.low),
        )
        for point in points
    ]
    return Chart(measure, dots, least, greatest, round(month_width, 2))
