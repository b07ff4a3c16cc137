"""Right-censored times to cancer, and their Kaplan-Meier curves.

Censoring is taken to be independent of the outcome, and death is a censoring like any other. An event comes
before a censoring at the same time.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Flags, Floats, as_flags, as_non_negative, common_length, require
from mammocast.stats.draws import Bins, Draws, OfDraws, defined, loops

# Whether a curve is read just before a time, or after its drop at that time.
TieRule = Literal["before", "at"]


class FollowUp:
    """For each row, the time of its cancer (`events` is 1) or of its last contact (0), in any one unit."""

    def __init__(self, times: ArrayLike, events: ArrayLike) -> None:
        self.times, self.events = as_non_negative("times", times), as_flags("events", events)
        self.rows = common_length(times=self.times, events=self.events)
        self.distinct_times, self.time_numbers = np.unique(self.times, return_inverse=True)
        self._bins = Bins.of(2 * self.time_numbers + self.events, 2 * len(self.distinct_times))

    @classmethod
    def from_labels(cls, labels: ArrayLike) -> FollowUp:
        """Outcomes known for everyone, as in detection. Use them with a horizon of 1."""
        cancer = as_flags("labels", labels)
        return cls(np.where(cancer, 0.5, 1.0), cancer)

    def tallies(self, draws: Draws) -> Floats:
        """The censorings and the events at each distinct time, as times by two by resamples."""
        return draws.totals(self._bins).reshape(-1, 2, len(draws))

    def cancer_free(self, times: ArrayLike, tie_rule: TieRule, weights: Floats | None = None) -> Floats:
        """The chance of still being free of cancer at each time."""
        return self.curve(self._tallies_under(weights), times, tie_rule, of_events=True)[..., 0]

    def uncensored(self, times: ArrayLike, tie_rule: TieRule, weights: Floats | None = None) -> Floats:
        """The chance of still being followed at each time."""
        return self.curve(self._tallies_under(weights), times, tie_rule, of_events=False)[..., 0]

    def _tallies_under(self, weights: Floats | None) -> Floats:
        return self.tallies(Draws.once(np.ones(self.rows) if weights is None else weights))

    def curve(self, tallies: Floats, times: ArrayLike, tie_rule: TieRule, *, of_events: bool) -> Floats:
        """The Kaplan-Meier curve of the events, or of the censorings, at these times in each resample."""
        require(tie_rule in ("before", "at"), tie_rule, "tie_rule must be 'before' or 'at'")
        side: Literal["left", "right"] = "left" if tie_rule == "before" else "right"
        steps = np.searchsorted(self.distinct_times, np.asarray(times, dtype=np.float64), side)
        return np.asarray(loops().product_limit(tallies, of_events)[steps])

    def until(self, horizon: float) -> FollowUp:
        """The same rows at fewer times, with the same curves just before each event and the horizon.

        Follow-up ends at the horizon, and each earlier censoring moves back to the last event before it.
        """
        events = self.events & (self.times < horizon)
        steps = np.unique([0, *self.times[events], horizon])
        return FollowUp(steps[np.searchsorted(steps, self.times, "right") - 1], events)


def inverse_chances(chances: Floats, needed: Flags) -> Floats:
    """One over each chance of being followed where it is `needed`, and 0 elsewhere.

    For rows by resamples, a resample in which a needed chance is 0 gets NaN.
    """
    inverse = np.divide(1, chances, out=np.zeros(needed.shape), where=needed & (chances > 0))
    is_possible = ~np.any(needed & (chances <= 0), axis=0)
    return defined(inverse, is_possible, "a cancer falls after the censoring curve has reached 0")


class OutcomeAtHorizon:
    """Who had cancer before the horizon, and who is known to have reached it without."""

    def __init__(self, follow_up: FollowUp, horizon: float) -> None:
        require(0 < horizon < np.inf, horizon, "horizon must be above 0 and finite")
        self._follow_up, self._horizon = follow_up.until(horizon), horizon
        self.cancer: Flags = follow_up.events & (follow_up.times < horizon)
        self.cancer_free: Flags = follow_up.times >= horizon
        self._read_times = np.append(follow_up.times[self.cancer], horizon)
        self._steps_before = int(np.searchsorted(self._follow_up.distinct_times, horizon))

    def _tallies(self, draws: Draws) -> tuple[Floats, Floats]:
        """The tallies of the follow-up, and the total weight, which is NaN if nobody reached the horizon."""
        tallies = self._follow_up.tallies(draws)
        unknown, cancers = tallies[: self._steps_before].sum(axis=0)
        reached = tallies[self._steps_before :, 0].sum(axis=0)
        is_known = (reached > 0) | ((unknown == 0) & (cancers > 0))
        reason = f"nobody was followed to the horizon of {self._horizon:g}"
        return tallies, defined(unknown + cancers + reached, is_known, reason)

    def _chances(self, tallies: Floats) -> Floats:
        """The chance of being followed until each cancer, and last until the horizon."""
        return self._follow_up.curve(tallies, self._read_times, "before", of_events=False)

    def _cancers_and_total(self, draws: Draws) -> tuple[Floats, Floats]:
        tallies, total = self._tallies(draws)
        return total * (1 - self._follow_up.curve(tallies, self._horizon, "before", of_events=True)), total

    def cancers(self, draws: Draws) -> Floats:
        """The number of cancers that would have been seen without censoring."""
        return self._cancers_and_total(draws)[0]

    def risk(self, draws: Draws) -> Floats:
        """One minus the Kaplan-Meier estimate at the horizon."""
        return np.divide(*self._cancers_and_total(draws))

    def mean_of(self, values: Floats) -> OfDraws:
        """The mean of a value for each row under `censoring_weights`."""
        cancers, known = np.flatnonzero(self.cancer), np.flatnonzero(self.cancer | self.cancer_free)
        numbers = np.where(self.cancer[known], np.searchsorted(cancers, known), len(cancers))
        bins = Bins(known, numbers, len(cancers) + 1, values[known])

        def mean(draws: Draws) -> Floats:
            (tallies, total), sums = self._tallies(draws), draws.totals(bins)
            return np.asarray((sums * inverse_chances(self._chances(tallies), sums != 0)).sum(axis=0) / total)

        return OfDraws(mean)

    def censoring_weights(self, weights: Floats) -> Floats:
        """Row weights under which the rows of known outcome stand for all: inverse chances of being followed.

        The weighted share of cancers is then exactly one minus the Kaplan-Meier estimate.
        """
        chances = self._chances(self._tallies(Draws.once(weights))[0])[:, 0]
        chance_of_row = np.full(len(weights), chances[-1])
        chance_of_row[self.cancer] = chances[:-1]
        return weights * inverse_chances(chance_of_row, (self.cancer | self.cancer_free) & (weights > 0))
