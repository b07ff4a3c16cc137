"""Row weights under many resamples at once, and the sums that statistics are made from.

Most statistics need only the total weight in a few bins of rows. One pass over the rows fills those bins for
a whole block of resamples. The value on the data themselves is a block of one, so it has the same code.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammocast.stats.arrays import Flags, Floats, Integers, cluster_numbers, require
from mammocast.stats.estimate import UndefinedStatisticError

# A block's bins should stay in the processor's cache.
BLOCK = 64
_NO_FACTORS = np.empty((0, 0))


def loops() -> ModuleType:
    from mammocast.stats import loops

    return loops


@dataclass(frozen=True, eq=False)
class Bins:
    """Each of `rows` falls in the bin of its `numbers`, with its `values` if there are any. Rows may repeat.

    `groups` says which of the factors given to `Draws.totals` applies to each.
    """

    rows: Integers
    numbers: Integers
    size: int
    values: Floats = field(default_factory=lambda: np.empty(0))
    groups: Integers = field(default_factory=lambda: np.empty(0, np.intp))

    @classmethod
    def of(cls, numbers: Integers | Flags, size: int, among: Flags | None = None) -> Bins:
        """From a bin for every row, of which only those `among` count."""
        rows = np.arange(len(numbers)) if among is None else np.flatnonzero(among)
        return cls(rows, numbers[rows].astype(np.intp), size)


@dataclass(frozen=True, eq=False)
class Draws:
    """A block of bootstrap resamples.

    `counts` says how often each cluster was drawn in each resample. `clusters` and `sampling` give each row's
    cluster and sampling weight.
    """

    counts: NDArray[np.uint8]
    clusters: Integers
    sampling: Floats

    @classmethod
    def once(cls, weights: Floats) -> Draws:
        """The data themselves, under these row weights."""
        return cls(np.ones((1, 1), np.uint8), np.zeros(len(weights), np.intp), np.array(weights, np.float64))

    def __len__(self) -> int:
        return int(self.counts.shape[1])

    def __iter__(self) -> Iterator[Floats]:
        """Each resample's row weights."""
        return (counts.astype(np.float64)[self.clusters] * self.sampling for counts in self.counts.T)

    def of_rows(self, rows: Integers) -> Floats:
        """Rows by resamples."""
        return np.asarray(self.counts[self.clusters[rows]] * self.sampling[rows, None])

    def totals(self, bins: Bins, factors: Floats = _NO_FACTORS) -> Floats:
        """Bins by resamples. `factors` are groups by resamples."""
        drawn = self.counts, self.clusters, self.sampling
        found: Floats = loops().bin_totals(
            *drawn, bins.rows, bins.numbers, bins.size, bins.values, bins.groups, factors
        )
        return found

    def partners(
        self, order: Integers, ranks: Integers, partners: Integers, event_ranks: Integers, size: int
    ) -> Floats:
        """The weight of each event's partners that rank lower, equal and higher. See `count_partners`."""
        drawn = self.counts, self.clusters, self.sampling
        found: Floats = loops().count_partners(*drawn, order, ranks, partners, event_ranks, size)
        return found


def resample_blocks(
    clusters: ArrayLike | None, sampling: Floats, resamples: int, seed: int
) -> Iterator[Draws]:
    """Draw as many clusters as there are, with replacement. A drawn cluster brings all its rows."""
    require(resamples >= 2, resamples, "resamples must be at least 2")
    cluster_of_row = cluster_numbers(clusters, len(sampling))
    count = int(cluster_of_row.max(initial=-1)) + 1
    if count < 2:
        raise UndefinedStatisticError(f"an interval needs at least two patients; found {count}")
    random = np.random.default_rng(seed)
    picks = (
        random.integers(count, size=(min(BLOCK, resamples - done), count), dtype=np.uint32)
        for done in range(0, resamples, BLOCK)
    )
    return (Draws(loops().count_picks(picked), cluster_of_row, sampling) for picked in picks)


@dataclass(frozen=True)
class OfDraws:
    """A statistic's function of row weights, which `bootstrap` can also apply to a block of resamples."""

    compute: Callable[[Draws], Floats]

    def of_block(self, draws: Draws) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):  # `defined` deals with those resamples.
            return self.compute(draws)

    def __call__(self, weights: Floats) -> float:
        return float(self.of_block(Draws.once(weights))[0])


def defined(values: Floats, valid: Flags | np.bool_, reason: str) -> Floats:
    """Give NaN for the resamples that are not `valid`, or raise the reason if none is."""
    if not valid.any():
        raise UndefinedStatisticError(reason)
    return np.where(valid, values, np.nan)


def running_totals(values: Floats) -> Floats:
    """The cumulative sums over bins."""
    found: Floats = loops().running_totals(np.ascontiguousarray(values))
    return found
