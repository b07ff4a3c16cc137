"""The drift report as one page that needs no other file."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mammocast.evaluation.monitoring.drift import EVERYONE, FALSE_ALERTS_A_YEAR, Drift, Point
from mammocast.reports.monitoring import charts
from mammocast.reports.pages import environment

_LONGEST_GAP_MONTHS = 12


class Shift(NamedTuple):
    """One group's alerts: their months, and the latest alert of each measure."""

    group: str
    months: list[str]
    latest: list[Point]
    causes: list[str]


def drift_page(drift: Drift, home: str = "") -> str:
    """Render the drift report. `home` is the address of a page to go back to."""
    months = _axis(sorted({point.month for point in drift.points}))
    series: dict[str, dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for point in drift.points:
        series[point.group][point.measure].append(point)
    alerted = {alert.group for alert in drift.alerts}
    charts_of = {
        group: [
            charts.control_chart(measure, series[group][measure.name], months)
            for measure in drift.measures
            if measure.name in series[group]
        ]
        for group in sorted(series, key=lambda group: (group not in alerted, group != EVERYONE, group))
    }
    return (
        environment()
        .get_template("monitoring/report.html")
        .render(
            cards=(),
            home=home,
            drift=drift,
            months=months,
            measures={measure.name: measure for measure in drift.measures},
            shifts=_shifts(drift),
            charts_of=charts_of,
            layout=charts,
            has_comparisons=any(point.baseline is not None for point in drift.points),
            false_alerts=FALSE_ALERTS_A_YEAR,
        )
    )


def _axis(seen: list[str]) -> list[str]:
    """Months without exams keep their place. A longer gap comes from a mistyped date, and is closed."""
    months = seen[:1]
    for before, month in pairwise(seen):
        span = np.arange(before, month, dtype="datetime64[M]")
        months += [*map(str, span[1:] if len(span) <= _LONGEST_GAP_MONTHS else ()), month]
    return months


def _shifts(drift: Drift) -> list[Shift]:
    """Stations come first, since they say best where to look."""
    tails = {measure.name for measure in drift.measures if measure.level not in (None, 0.5)}
    by_group: dict[str, list[Point]] = defaultdict(list)
    for alert in drift.alerts:
        by_group[alert.group].append(alert)
    return [
        Shift(
            group,
            months=sorted({alert.month for alert in alerts}),
            latest=_headlines(alerts, tails),
            causes=_causes(alerts),
        )
        for group, alerts in sorted(
            by_group.items(), key=lambda pair: (not pair[0].startswith("station="), pair[0])
        )
    ]


def _causes(alerts: list[Point]) -> list[str]:
    """Each month names all changes since the baseline, so one that another includes is left out."""
    causes = [*dict.fromkeys(alert.coincides_with for alert in alerts if alert.coincides_with)]
    return [cause for cause in causes if not any(cause != other and cause in other for other in causes)]


def _headlines(alerts: list[Point], tails: set[str]) -> list[Point]:
    """The latest alert of each measure. Outer percentiles are named only if nothing else shifted."""
    latest = {alert.measure: alert for alert in alerts}.values()
    return [alert for alert in latest if alert.measure not in tails] or [*latest]
