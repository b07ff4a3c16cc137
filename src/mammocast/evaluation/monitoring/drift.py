"""Comparing each month of each group of exams with the baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mammocast.evaluation.monitoring.baseline import (
    FEWEST_EXAMS,
    Baseline,
    Months,
    Period,
    Rows,
    busy_months,
    first_months,
    given_period,
)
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
    counts_unscored: bool = False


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
    """Every comparison that was made. `baseline` holds its first and last month.

    `recent_from` is the last month but one of ordinary volume, since a month's first days have too few exams.
    """

    points: tuple[Point, ...] = ()
    changes: tuple[Change, ...] = ()
    baseline: tuple[str, str] | None = None
    measures: tuple[Measure, ...] = ()
    exam_count: int = 0
    undated: int = 0
    recent_from: str = ""

    @property
    def alerts(self) -> list[Point]:
        return [point for point in self.points if point.is_alert]

    @property
    def recent_alerts(self) -> list[Point]:
        return [alert for alert in self.alerts if alert.month >= self.recent_from]


class _Watched(NamedTuple):
    """A measure with every exam's value and its baseline, to which the months of `building` are added."""

    measure: Measure
    values: Floats
    baseline: Baseline
    building: Period | None


def find_drift(exams: MonitoredExams, baseline_months: str | None = None) -> Drift:
    """Compare each month of each group with the baseline.

    Without `baseline_months`, the baseline builds up from the first months that raise no alert.
    """
    if not len(exams.days):
        return Drift(undated=exams.undated)
    months = exams.days.astype("datetime64[M]")
    first, last = period = given_period(months, baseline_months) if baseline_months else first_months(months)
    watched = [*_watched(exams, months, period, is_given=bool(baseline_months))]

    points: list[Point] = []
    for month in np.unique(months[months >= first]):
        groups = dict(_groups(exams, np.flatnonzero(months == month)))
        is_compared = month > last or not baseline_months
        found = [*_compared(exams, str(month), groups, watched, is_compared)]
        points += found
        steady = _steady_rows(groups, {point.group for point in found if point.is_alert})
        for one in watched:
            if one.building and one.building[0] <= month <= one.building[1]:
                one.baseline.add(steady)
    return Drift(
        points=tuple(points),
        changes=tuple(sorted(first_appearances(exams))),
        baseline=(str(first), str(last)),
        measures=tuple(one.measure for one in watched),
        exam_count=len(months),
        undated=exams.undated,
        recent_from=str(busy_months(months)[-2:][0]),
    )


def _watched(exams: MonitoredExams, months: Months, period: Period, is_given: bool) -> Iterator[_Watched]:
    """A measure that the baseline lacks, as when a risk model is added later, takes its own first months."""
    is_within = (period[0] <= months) & (months <= period[1])
    for measure, values in _measures(exams):
        baseline, is_known = Baseline(exams), ~np.isnan(values) & (months >= period[0])
        if (is_known & is_within).sum() < FEWEST_EXAMS and is_known.any():
            yield _Watched(measure, values, baseline, first_months(months[is_known]))
        else:
            baseline.add(np.flatnonzero(is_within & is_given))
            yield _Watched(measure, values, baseline, None if is_given else period)


def _measures(exams: MonitoredExams) -> list[tuple[Measure, Floats]]:
    """Each measure with its value for every exam, which is NaN where the exam takes no part in it."""
    measures = []
    for task, column in SCORE_COLUMNS.items():
        words, flag = _SCORE_WORDS[task], TASKS[task].flag_column
        unscored = Measure(f"{task}_unscored_share", f"Share without a {words.lower()}", counts_unscored=True)
        measures += [
            (Measure(f"{column}_{name}", f"{words}, {title}", level), exams.values[column])
            for name, (level, title) in _QUANTILES.items()
        ]
        measures += [
            (Measure(f"{flag}_share", f"Share {flag.replace('_', ' ')}"), exams.values[flag]),
            (unscored, exams.is_unscored(task)),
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
    watched: list[_Watched],
    is_compared: bool,
) -> Iterator[Point]:
    distinct_groups = {rows.tobytes() for rows in groups.values()}
    alpha = FALSE_ALERTS_A_YEAR / (12 * len(distinct_groups) * max(len(watched), 1))
    for measure, values, baseline, _ in watched:
        is_known = ~np.isnan(values)
        for group, members in groups.items():
            if not len(rows := members[is_known[members]]):
                continue
            has_unnamed = measure.counts_unscored and group == EVERYONE
            matched_to = baseline.matched_for_unscored if has_unnamed else baseline.matched_to
            sample, (before, weights) = values[rows], matched_to(rows, is_known)
            if not (is_compared and len(before)):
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
