"""Right-censored times to cancer, and their Kaplan-Meier curves.

Censoring is taken to be independent of the outcome, and death is a censoring like any other. An event comes
before a censoring at the same time.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Flags, Floats, as_flags, as_non_negative, common_length, require, totals
from mammocast.stats.estimate import UndefinedStatisticError

# Whether a curve is read just before a time, or after its drop at that time.
TieRule = Literal["before", "at"]


class FollowUp:
    """For each row, the time of its cancer (`events` is 1) or of its last contact (0), in any one unit."""

    def __init__(self, times: ArrayLike, events: ArrayLike) -> None:
        self.times, self.events = as_non_negative("times", times), as_flags("events", events)
        self.rows = common_length(times=self.times, events=self.events)
        self.distinct_times, self.time_numbers = np.unique(self.times, return_inverse=True)
        self._bins = 2 * self.time_numbers + self.events

    @classmethod
    def from_labels(cls, labels: ArrayLike) -> "FollowUp":
        """Outcomes known for everyone, as in detection. Use them with a horizon of 1."""
        cancer = as_flags("labels", labels)
        return cls(np.where(cancer, 0.5, 1.0), cancer)

    def counts(self, weights: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """At each distinct time: the rows at risk, the events and the censorings."""
        weights = np.ones(self.rows) if weights is None else weights
        censored, events = totals(self._bins, weights, 2 * len(self.distinct_times)).reshape(-1, 2).T
        return (censored + events)[::-1].cumsum()[::-1], events, censored

    def cancer_free(self, times: ArrayLike, tie_rule: TieRule, weights: Floats | None = None) -> Floats:
        """The chance of still being free of cancer at each time."""
        at_risk, events, _ = self.counts(weights)
        return self._product_limit(events, at_risk, times, tie_rule)

    def uncensored(self, times: ArrayLike, tie_rule: TieRule, weights: Floats | None = None) -> Floats:
        """The chance of still being followed at each time."""
        at_risk, _, censored = self.counts(weights)
        # Adding those followed for longer keeps the curve's last step exact under fractional weights.
        return self._product_limit(censored, censored + np.append(at_risk[1:], 0), times, tie_rule)

    def _product_limit(self, leaving: Floats, at_risk: Floats, times: ArrayLike, tie_rule: TieRule) -> Floats:
        require(tie_rule in ("before", "at"), tie_rule, "tie_rule must be 'before' or 'at'")
        curve = np.ones(len(leaving) + 1)
        np.cumprod(1 - leaving / np.where(at_risk > 0, at_risk, 1), out=curve[1:])
        side: Literal["left", "right"] = "left" if tie_rule == "before" else "right"
        return curve[np.searchsorted(self.distinct_times, np.asarray(times, dtype=np.float64), side)]


def inverse_chances(chances: Floats, needed: Flags) -> Floats:
    """One over each chance of being followed where it is `needed`, and 0 elsewhere."""
    if np.any(needed & (chances <= 0)):
        raise UndefinedStatisticError("a cancer falls after the censoring curve has reached 0")
    return np.divide(1, chances, out=np.zeros_like(chances), where=needed)


class OutcomeAtHorizon:
    """Who had cancer before the horizon, and who is known to have reached it without."""

    def __init__(self, follow_up: FollowUp, horizon: float) -> None:
        require(0 < horizon < np.inf, horizon, "horizon must be above 0 and finite")
        self._follow_up, self._horizon = follow_up, horizon
        self.cancer: Flags = follow_up.events & (follow_up.times < horizon)
        self.cancer_free: Flags = follow_up.times >= horizon
        self._read_times = np.append(follow_up.times[self.cancer], horizon)

    def censoring_weights(self, weights: Floats) -> Floats:
        """Row weights under which the rows of known outcome stand for all: inverse chances of being followed.

        The weighted share of cancers is then exactly one minus the Kaplan-Meier estimate.
        """
        unknown = ~(self.cancer | self.cancer_free)
        if not weights[self.cancer_free].any() and (weights[unknown].any() or not weights.any()):
            raise UndefinedStatisticError(f"nobody was followed to the horizon of {self._horizon:g}")
        chances = self._follow_up.uncensored(self._read_times, "before", weights)
        chance_of_row = np.full(len(weights), chances[-1])
        chance_of_row[self.cancer] = chances[:-1]
        return weights * inverse_chances(chance_of_row, ~unknown & (weights > 0))
