"""Which months are the baseline, and which of its exams a later month is compared with."""

import re

import numpy as np
from numpy.typing import NDArray

from mammocast.errors import MammocastError, option
from mammocast.evaluation.monitoring.exams import MonitoredExams
from mammocast.stats.arrays import Floats

Rows = NDArray[np.intp]
Months = NDArray[np.datetime64]
# A first and a last month.
Period = tuple[np.datetime64, np.datetime64]

FEWEST_EXAMS = 30
_BASELINE_MONTHS, _LEAST_BASELINE_EXAMS = 3, 2 * FEWEST_EXAMS
# A month with less than this share of the usual volume, such as a few priors, does not start the baseline.
_LEAST_SHARE_OF_VOLUME = 0.1
_PERIOD = re.compile(r"(\d{4}-(?:0[1-9]|1[0-2]))(?: *(?::|to) *(\d{4}-(?:0[1-9]|1[0-2])))?")


def busy_months(months: Months) -> Months:
    """The months of ordinary volume, in order."""
    distinct, inverse, counts = np.unique(months, return_inverse=True, return_counts=True)
    return distinct[counts >= _LEAST_SHARE_OF_VOLUME * np.median(counts[inverse])]


def first_months(months: Months) -> Period:
    """The first three months of ordinary volume, or as many more as a small site needs."""
    busy = busy_months(months)
    earliest = np.sort(months[months >= busy[0]])[:_LEAST_BASELINE_EXAMS]
    return busy[0], max(busy[:_BASELINE_MONTHS][-1], earliest[-1])


def parse_period(given: str) -> Period:
    if not (match := _PERIOD.fullmatch(given.strip())):
        raise MammocastError(f"{option('baseline')} is {given!r}. Give its months, such as 2026-01:2026-03.")
    return np.datetime64(match[1]), np.datetime64(match[2] or match[1])


def given_period(months: Months, given: str) -> Period:
    first, last = parse_period(given)
    if (count := ((first <= months) & (months <= last)).sum()) < FEWEST_EXAMS:
        raise MammocastError(
            f"{option('baseline')} {given} holds {count} exams, and needs at least {FEWEST_EXAMS}. The exams "
            f"run from {months.min()} to {months.max()}."
        )
    return first, last


class Baseline:
    """The baseline's exams. Rooms may differ for good, so each exam is compared with those of its own unit.

    A unit is a device at a station. One that is too new to have a baseline is compared with the same kind of
    device, or failing that with all exams. A change in how busy each room is then raises no alert.
    """

    def __init__(self, exams: MonitoredExams) -> None:
        devices, stations = exams.labels["device"], exams.labels["station"]
        self._devices, self._units = devices.codes, devices.codes * len(stations.names) + stations.codes
        self._has_unit = devices.are_stated | stations.are_stated
        self.rows: Rows = np.empty(0, np.intp)

    def add(self, rows: Rows) -> None:
        self.rows = np.concatenate([self.rows, rows])

    def matched_to(self, rows: Rows, is_known: NDArray[np.bool_]) -> tuple[Rows, Floats]:
        """The baseline's exams that have a value, weighted to the same mix of units as `rows`."""
        known = self.rows[is_known[self.rows]]
        weights, units, devices = np.zeros(len(known)), self._units[known], self._devices[known]
        for unit, first, count in zip(*np.unique(self._units[rows], True, return_counts=True), strict=True):
            for alike in (units == unit, devices == self._devices[rows[first]], np.ones(len(known), bool)):
                if alike.sum() >= FEWEST_EXAMS:
                    weights += alike * count / alike.sum()
                    break
        return known[weights > 0], weights[weights > 0]

    def matched_for_unscored(self, rows: Rows, is_known: NDArray[np.bool_]) -> tuple[Rows, Floats]:
        """As `matched_to`, but exams that name no unit keep the share that they had in the baseline.

        An exam without a usable image may name none. Matching on that would hide a rise in such exams.
        """
        known = self.rows[is_known[self.rows]]
        named, weights = self.matched_to(rows[self._has_unit[rows]], is_known & self._has_unit)
        if not len(named):
            return (known, np.ones(len(known))) if len(known) >= FEWEST_EXAMS else (named, weights)
        unnamed = known[~self._has_unit[known]]
        usual_weight = weights.sum() / (len(known) - len(unnamed))
        return np.concatenate([named, unnamed]), np.concatenate(
            [weights, np.full(len(unnamed), usual_weight)]
        )
