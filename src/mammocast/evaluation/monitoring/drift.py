"""Comparing each month of each group of exams with the baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mammocast.evaluation.monitoring.baseline import Baseline, Rows, baseline_period
from mammocast.evaluation.monitoring.changes import Change, changes_between, first_appearances
from mammocast.evaluation.monitoring.exams import GROUP_COLUMNS, SCORE_COLUMNS, MonitoredExams
from mammocast.models.tasks import TASKS
from mammocast.stats.arrays import Floats
from mammocast.stats.control_limits import controlled_quantile, controlled_share

EVERYONE = "all"
# The chance of any alert in a year in which nothing changes. It is divided among all the year's comparisons.
FALSE_ALERTS_A_YEAR = 0.04
_QUANTILES = {"p10": (0.1, "10th percentile"), "median": (0.5, "median"), "p90": (0.9, "90th percentile")}
_SCORE_WORDS = {"detection": "Detection score", "risk": "Five-year risk"}


class Measure(NamedTuple):
    """A score's quantile at `level`, or without a level a share of exams."""

    name: str
    title: str
    level: float | None = None


class Point(NamedTuple):
    """One measure of one group in one month. `baseline` and the limits are None where none can be given.

    For an alert, `coincides_with` names what has changed for these exams since the baseline.
    """

    month: str
    group: str
    measure: str
    value: float
    baseline: float | None
    n: int
    low: float | None = None
    high: float | None = None
    is_alert: bool = False
    coincides_with: str = ""


@dataclass(frozen=True)
class Drift:
    """Every comparison that was made. `baseline` holds its first and last month."""

    points: tuple[Point, ...] = ()
    changes: tuple[Change, ...] = ()
    baseline: tuple[str, str] | None = None
    measures: tuple[Measure, ...] = ()
    exam_count: int = 0
    undated: int = 0

    @property
    def alerts(self) -> list[Point]:
        return [point for point in self.points if point.is_alert]


def find_drift(exams: MonitoredExams, baseline_months: str | None = None) -> Drift:
    """Without `baseline_months`, the baseline builds up from the first months that raise no alert."""
    if not len(exams.days):
        return Drift(undated=exams.undated)
    months = exams.days.astype("datetime64[M]")
    first, last = baseline_period(months, baseline_months)
    measures, baseline = _measures(exams), Baseline(exams)
    if baseline_months:
        baseline.add(np.flatnonzero((first <= months) & (months <= last)))

    points: list[Point] = []
    for month in np.unique(months[months >= first]):
        groups = dict(_groups(exams, np.flatnonzero(months == month)))
        is_compared = month > last or not baseline_months
        found = [
            *_compared(exams, str(month), groups, measures, baseline if is_compared else Baseline(exams))
        ]
        points += found
        if month <= last and not baseline_months:
            baseline.add(_steady_rows(groups, {point.group for point in found if point.is_alert}))
    return Drift(
        points=tuple(points),
        changes=tuple(sorted(first_appearances(exams))),
        baseline=(str(first), str(last)),
        measures=tuple(measure for measure, _ in measures),
        exam_count=len(months),
        undated=exams.undated,
    )


def _measures(exams: MonitoredExams) -> list[tuple[Measure, Floats]]:
    """Each measure with its value for every exam, which is NaN where the exam takes no part in it."""
    measures = []
    for task, column in SCORE_COLUMNS.items():
        words, flag = _SCORE_WORDS[task], TASKS[task].flag_column
        measures += [
            (Measure(f"{column}_{name}", f"{words}, {title}", level), exams.values[column])
            for name, (level, title) in _QUANTILES.items()
        ]
        measures += [
            (Measure(f"{flag}_share", f"Share {flag.replace('_', ' ')}"), exams.values[flag]),
            (Measure(f"{task}_unscored_share", f"Share without a {words.lower()}"), exams.is_unscored(task)),
        ]
    return [(measure, values) for measure, values in measures if not np.isnan(values).all()]


def _groups(exams: MonitoredExams, rows: Rows) -> Iterator[tuple[str, Rows]]:
    yield EVERYONE, rows
    for column in GROUP_COLUMNS:
        labels = exams.labels[column]
        for code in np.unique(codes := labels.codes[rows]):
            if name := labels.names[code]:
                yield f"{column}={name}", rows[codes == code]


def _compared(
    exams: MonitoredExams,
    month: str,
    groups: dict[str, Rows],
    measures: list[tuple[Measure, Floats]],
    baseline: Baseline,
) -> Iterator[Point]:
    distinct_groups = {rows.tobytes() for rows in groups.values()}
    alpha = FALSE_ALERTS_A_YEAR / (12 * len(distinct_groups) * max(len(measures), 1))
    for measure, values in measures:
        is_known = ~np.isnan(values)
        for group, members in groups.items():
            if not len(rows := members[is_known[members]]):
                continue
            sample, (before, weights) = values[rows], baseline.matched_to(rows, is_known)
            if not len(before):
                value = sample.mean() if measure.level is None else np.quantile(sample, measure.level)
                yield Point(month, group, measure.name, float(value), None, len(rows))
                continue
            if measure.level is None:
                found = controlled_share(sample, values[before], weights, alpha)
            else:
                found = controlled_quantile(sample, values[before], weights, measure.level, alpha)
            low, high = (limit if np.isfinite(limit) else None for limit in (found.low, found.high))
            cause = "; ".join(changes_between(exams, before, rows)) if found.is_outside else ""
            yield Point(
                month,
                group,
                measure.name,
                found.value,
                found.baseline,
                len(rows),
                low,
                high,
                found.is_outside,
                cause,
            )


def _steady_rows(groups: dict[str, Rows], alerted: set[str]) -> Rows:
    """A month's exams without those of the stations that shifted, or failing that of any group that did."""
    shifted = [group for group in alerted if group.startswith("station=")] or alerted
    return np.setdiff1d(groups[EVERYONE], np.concatenate([[], *(groups[group] for group in shifted)])).astype(
        np.intp
    )
