"""Changes of model, software or device, which may explain a shift."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mammocast.evaluation.monitoring.baseline import FEWEST_EXAMS, Rows
from mammocast.evaluation.monitoring.exams import MonitoredExams

_CHANGING = {"models": "the models", "software_version": "the software", "device": "the device"}


class Change(NamedTuple):
    """The first exam of a station with a new model, software version or device."""

    day: str
    station: str
    column: str
    before: str
    after: str


def changes_between(exams: MonitoredExams, before: Rows, now: Rows) -> Iterator[str]:
    """What these exams have that the same stations did not have in the baseline."""
    stations = exams.labels["station"]
    found: dict[str, list[str]] = {}
    for code in np.unique(stations.codes[now]):
        station, earlier = stations.names[code], before[stations.codes[before] == code]
        if len(earlier) < FEWEST_EXAMS:
            if station:
                found.setdefault("exams without a baseline of their own began", []).append(station)
            continue
        for column, words in _CHANGING.items():
            old = exams.labels[column].among(earlier)
            if new := [
                name
                for name in exams.labels[column].among(now[stations.codes[now] == code])
                if name not in old
            ]:
                found.setdefault(f"{words} changed from {_listed(old)} to {_listed(new)}", []).append(station)
    for change, places in found.items():
        yield change + (f" at {', '.join(filter(None, places))}" if any(places) else "")


def _listed(names: list[str]) -> str:
    return " and ".join(name or "none stated" for name in names)


def first_appearances(exams: MonitoredExams) -> Iterator[Change]:
    """The day on which each station first had each new model, software version or device."""
    stations, by_day = exams.labels["station"], np.argsort(exams.days, kind="stable")
    for code, station in enumerate(stations.names):
        rows = by_day[stations.codes[by_day] == code]
        for column in _CHANGING:
            labels = exams.labels[column]
            for at in np.sort(np.unique(labels.codes[rows], return_index=True)[1])[1:]:
                before, after = (
                    _listed([labels.names[code]]) for code in labels.codes[rows[at - 1 : at + 1]]
                )
                yield Change(str(exams.days[rows[at]]), station, column, before, after)
