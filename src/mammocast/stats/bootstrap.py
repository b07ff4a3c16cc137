"""The percentile bootstrap, by row or by cluster.

A resample is a weight for each row: the number of times that it was drawn. A statistic therefore sorts its
rows once, and each resample costs one pass over them. Sampling weights, as in a case-cohort study, multiply
those counts. A statistic that is written as `OfDraws` takes a whole block of resamples in that one pass.
"""

import os
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import ROUNDING, Flags, Floats, as_weights
from mammocast.stats.draws import BLOCK, Bins, Draws, OfDraws, defined, resample_blocks
from mammocast.stats.estimate import (
    CONFIDENCE,
    Difference,
    Estimate,
    InvalidInputError,
    UndefinedStatisticError,
)

# A class held by a single cluster is absent from a quarter or more of the resamples, and its variation cannot
# be seen. One held by two clusters is absent from at most 13.5%.
MOST_UNDEFINED_SHARE = 0.2
# Beyond this many threads, drawing the resamples in their seeded order sets the pace.
_MOST_THREADS = 4


@dataclass(frozen=True)
class Statistic:
    """A statistic bound to its data, as a function of row weights. It uses `n` of the `rows` rows."""

    weighted: Callable[[Floats], float]
    rows: int
    n: int

    def value(self, weights: ArrayLike | None = None) -> float:
        """The value on the data, under sampling weights if there are any."""
        return self.weighted(as_weights(weights, self.rows))


@dataclass(frozen=True, eq=False)
class Resampled:
    """A statistic on the data and on each resample. Where it has no value, `estimate` raises the reason."""

    _value: float
    _draws: Floats = field(repr=False)
    _n: int
    _resampling: object = field(repr=False)
    _undefined_reason: str | None = None

    def value(self) -> float:
        """The value on the data. It can exist where the interval does not."""
        if self._undefined_reason is not None:
            raise UndefinedStatisticError(self._undefined_reason)
        return self._value

    def draws(self) -> Floats:
        """The value on each resample that has one."""
        defined = self._draws[~np.isnan(self._draws)]
        if len(defined) < max(2, (1 - MOST_UNDEFINED_SHARE) * len(self._draws)):
            raise UndefinedStatisticError(
                f"too few cases for an interval: {len(defined)} of {len(self._draws)} resamples have a value"
            )
        return defined

    def estimate(self) -> Estimate:
        value, draws = self.value(), self.draws()
        low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        return Estimate(value, float(low), float(high), self._n, float(draws.std(ddof=1)))

    def minus(self, other: Resampled) -> Difference:
        """The paired difference from another result of the same call of `bootstrap`.

        `p_greater` is the share of resamples in which the difference is not above 0 (Lotter 2021). The paper
        counts only those below 0, which gives two identical models a P of 0. One is added to both counts, so
        that P is never smaller than the number of resamples can show.
        """
        if self._resampling is not other._resampling:
            raise InvalidInputError(
                "a paired difference needs results of one call of bootstrap; found two calls"
            )
        return _difference(self, other, min(self._n, other._n))


def _difference(first: Resampled, second: Resampled, n: int) -> Difference:
    gap = replace(first, _value=first.value() - second.value(), _draws=first._draws - second._draws, _n=n)
    draws = gap.draws()
    p_greater = float(1 + np.sum(draws <= ROUNDING)) / (1 + len(draws))
    p_less = float(1 + np.sum(draws >= -ROUNDING)) / (1 + len(draws))
    return Difference(
        **vars(gap.estimate()),
        p_value=min(1.0, 2 * min(p_greater, p_less)),
        p_greater=p_greater,
        smallest_p=1 / (1 + len(draws)),
    )


def bootstrap[Name: Hashable](
    statistics: Mapping[Name, Statistic],
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> dict[Name, Resampled]:
    """Evaluate statistics of the same rows on the same resamples, so that their differences are paired.

    `clusters` names each row's patient (Yala 2021); without it, rows are taken to be independent. `weights`
    are sampling weights. A statistic that is undefined does not stop the others.
    """
    sizes = sorted({statistic.rows for statistic in statistics.values()})
    if len(sizes) != 1:
        raise InvalidInputError(f"the statistics must share their rows; found row counts {sizes}")
    draws = {name: np.full(max(resamples, 0), np.nan) for name in statistics}
    results, with_value, resampling = {}, {}, object()
    sampling = as_weights(weights, sizes[0])
    for name, statistic in statistics.items():
        try:
            results[name] = Resampled(statistic.weighted(sampling), draws[name], statistic.n, resampling)
            with_value[name] = statistic
        except UndefinedStatisticError as reason:
            results[name] = Resampled(np.nan, draws[name], statistic.n, resampling, str(reason))
    # An interval that cannot be drawn leaves its draws empty, and the values stand.
    with suppress(UndefinedStatisticError):
        blocks = resample_blocks(clusters, sampling, resamples, seed)
        threads = min(os.cpu_count() or 1, _MOST_THREADS, -(-resamples // BLOCK))
        _fill(draws, with_value, blocks, threads)
    return results


def _fill[Name](
    values: Mapping[Name, Floats], statistics: Mapping[Name, Statistic], blocks: Iterator[Draws], threads: int
) -> None:
    """Threads take turns to draw the next block, so the results do not depend on their number."""
    numbered, turn, stopped = enumerate(blocks), threading.Lock(), threading.Event()

    def next_block() -> tuple[int, Draws] | None:
        with turn:
            return None if stopped.is_set() else next(numbered, None)

    def work() -> None:
        for number, block in iter(next_block, None):
            parts = {name: values[name][number * BLOCK : number * BLOCK + len(block)] for name in statistics}
            one_by_one = {}
            for name, statistic in statistics.items():
                if isinstance(statistic.weighted, OfDraws):
                    with suppress(UndefinedStatisticError):
                        parts[name][:] = statistic.weighted.of_block(block)
                else:
                    one_by_one[name] = statistic
            for position, weights in enumerate(block if one_by_one else ()):
                for name, statistic in one_by_one.items():
                    with suppress(UndefinedStatisticError):
                        parts[name][position] = statistic.weighted(weights)

    with ThreadPoolExecutor(threads) as pool:
        helpers = [pool.submit(work) for _ in range(threads - 1)]
        try:
            work()
        finally:
            stopped.set()  # After an error or an interrupt, the others stop at their next block.
        for helper in helpers:
            helper.result()


def interval(
    statistic: Statistic,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> Estimate:
    """One statistic with its percentile interval."""
    drawn = bootstrap({0: statistic}, clusters=clusters, weights=weights, resamples=resamples, seed=seed)
    return drawn[0].estimate()


def unpaired_difference(
    first: Statistic,
    second: Statistic,
    *,
    first_clusters: ArrayLike | None = None,
    second_clusters: ArrayLike | None = None,
    first_weights: ArrayLike | None = None,
    second_weights: ArrayLike | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> Difference:
    """Compare two data sets that share no patient by resampling each on its own (Lotter 2021)."""
    first_seed, second_seed = np.random.SeedSequence(seed).generate_state(2).tolist()
    first_drawn = bootstrap(
        {0: first}, clusters=first_clusters, weights=first_weights, resamples=resamples, seed=first_seed
    )
    second_drawn = bootstrap(
        {0: second}, clusters=second_clusters, weights=second_weights, resamples=resamples, seed=second_seed
    )
    return _difference(first_drawn[0], second_drawn[0], first.n + second.n)


def share_statistic(hits: Flags, among: Flags, empty_reason: str) -> Statistic:
    """The share of the rows in `among` that are `hits`."""
    bins = Bins.of(hits, 2, among)

    def share(draws: Draws) -> Floats:
        missed, hit = draws.totals(bins)
        return defined(hit / (missed + hit), missed + hit > 0, empty_reason)

    return Statistic(OfDraws(share), len(among), len(bins.rows))
