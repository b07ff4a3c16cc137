"""Mirai's labels (Yala 2021), from years to cancer and years of follow-up."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Flags, Floats, Integers, as_non_negative, common_length, require
from mammocast.stats.follow_up import FollowUp

HORIZON_YEARS = 5


@dataclass(frozen=True, eq=False)
class RiskLabels:
    """One row for each exam.

    `event` is a cancer before the horizon. `time_index` is the year of that cancer, or else the last whole
    year of follow-up, counted from 0; it is -1 for an exam with neither. `years` is the time of the cancer,
    or else of the last follow-up, and at most the horizon.
    """

    event: Flags
    time_index: Integers
    years: Floats
    horizon: int

    @property
    def kept(self) -> Flags:
        """Exams with a cancer or at least a year of follow-up. The others have an empty mask."""
        return self.time_index >= 0

    @property
    def targets(self) -> Flags:
        """Exams by years: whether the cancer was found by the end of that year."""
        return self.event[:, None] & (np.arange(self.horizon) >= self.time_index[:, None])

    @property
    def mask(self) -> Flags:
        """Exams by years: the years that carry a training loss. Those after a cancer do not."""
        return np.arange(self.horizon) <= self.time_index[:, None]

    @property
    def follow_up(self) -> FollowUp:
        return FollowUp(self.years, self.event)

    def cancer_within(self, years: int) -> Flags:
        allowed = range(1, self.horizon + 1)
        require(years in allowed, years, f"years must be a whole number from 1 to {self.horizon}")
        return self.event & (self.time_index < years)

    def outcome_known(self, years: int) -> Flags:
        """Exams with a cancer within so many years, or followed for that long without one."""
        return self.cancer_within(years) | (self.time_index >= years - 1)

    def subset(self, rows: Flags | Integers) -> RiskLabels:
        return RiskLabels(self.event[rows], self.time_index[rows], self.years[rows], self.horizon)


def risk_labels(
    years_to_cancer: ArrayLike, years_to_last_followup: ArrayLike, *, horizon: int = HORIZON_YEARS
) -> RiskLabels:
    """Label exams. No cancer is NaN, None or any number from the horizon up, such as Mirai's 100.

    Years may be whole or fractional. If all years to cancer before the horizon are whole, a cancer in year k
    is placed at k + 0.5. Negative years are rejected: Mirai's code counts a cancer before the exam as an
    event. An exam with a cancer before the horizon needs no follow-up.
    """
    require(isinstance(horizon, int) and horizon >= 1, horizon, "horizon must be a whole number from 1 up")
    to_cancer = as_non_negative("years_to_cancer", years_to_cancer, missing=True)
    followed = as_non_negative("years_to_last_followup", years_to_last_followup, missing=True)
    common_length(years_to_cancer=to_cancer, years_to_last_followup=followed)
    event = to_cancer < horizon
    require(event | ~np.isnan(followed), followed, "an exam without cancer needs years_to_last_followup")
    years = np.where(event, to_cancer, np.minimum(followed, horizon))
    time_index = np.floor(years).astype(np.intp) - ~event
    if np.all(years[event] % 1 == 0):
        years[event] += 0.5
    return RiskLabels(event, time_index, years, horizon)
