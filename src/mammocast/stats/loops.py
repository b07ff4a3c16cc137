"""The compiled loops of the bootstrap. The last axis of each array runs over resamples.

`counts` holds how often each cluster was drawn. A row weighs its cluster's count times its `sampling` weight.
Numba is slow to import, so this module is imported only where a loop is called.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from mammocast.compiling import compiled
from mammocast.stats.arrays import Floats, Integers

Counts = NDArray[np.uint8]


_compiled = partial(compiled, nogil=True)


@_compiled
def count_picks(picks: NDArray[np.uint32]) -> Counts:
    """Count how often each resample picked each cluster. A byte is enough, as none is picked 256 times."""
    counts = np.zeros((picks.shape[1], picks.shape[0]), np.uint8)
    for resample in range(picks.shape[0]):
        for cluster in picks[resample]:
            counts[cluster, resample] += 1
    return counts


@_compiled
def bin_totals(
    counts: Counts,
    clusters: Integers,
    sampling: Floats,
    rows: Integers,
    bins: Integers,
    size: int,
    values: Floats,
    groups: Integers,
    factors: Floats,
) -> Floats:
    """Add up the weights of `rows` in their `bins`, times any `values` and the `factors` of any `groups`."""
    totals = np.zeros((size, counts.shape[1]))
    for entry in range(len(rows)):
        row, number = rows[entry], bins[entry]
        cluster, weight = clusters[row], sampling[row] * (values[entry] if len(values) else 1.0)
        if len(groups):
            group = groups[entry]
            for resample in range(counts.shape[1]):
                totals[number, resample] += weight * counts[cluster, resample] * factors[group, resample]
        else:
            for resample in range(counts.shape[1]):
                totals[number, resample] += weight * counts[cluster, resample]
    return totals


@_compiled
def running_totals(values: Floats) -> Floats:
    """The same as `values.cumsum(axis=0)`, which is several times slower."""
    totals = values.copy()
    for position in range(1, len(totals)):
        for resample in range(totals.shape[1]):
            totals[position, resample] += totals[position - 1, resample]
    return totals


@_compiled
def product_limit(tallies: Floats, of_events: bool) -> Floats:
    """The Kaplan-Meier curve of the events or of the censorings: 1, and then its value after each time.

    `tallies` holds the censorings and the events at each time. A censoring follows the events of its time.
    """
    times, _, resamples = tallies.shape
    curve, later = np.ones((times + 1, resamples)), np.zeros(resamples)
    for time in range(times - 1, -1, -1):
        for resample in range(resamples):
            censored, events = tallies[time, 0, resample], tallies[time, 1, resample]
            staying = later[resample] + (censored if of_events else 0.0)
            at_risk = staying + (events if of_events else censored)
            curve[time + 1, resample] = staying / at_risk if at_risk > 0 else 1.0
            later[resample] += censored + events
    for time in range(times):
        for resample in range(resamples):
            curve[time + 1, resample] *= curve[time, resample]
    return curve


@_compiled
def count_partners(
    counts: Counts,
    clusters: Integers,
    sampling: Floats,
    order: Integers,
    ranks: Integers,
    partners: Integers,
    event_ranks: Integers,
    size: int,
) -> Floats:
    """For each event, the weight of its partners with a lower, an equal and a higher rank.

    The partners of event e are the first `partners[e]` rows of `order`. They enter a Fenwick tree over ranks.
    Those of the first event are most of the cohort, so the tree is built from their totals in one pass.
    """
    resamples = counts.shape[1]
    tree, at_rank = np.zeros((size + 1, resamples)), np.zeros((size, resamples))
    found, total, weights = np.zeros((3, len(partners), resamples)), np.zeros(resamples), np.zeros(resamples)
    entered = 0
    for event in range(len(partners)):
        for position in range(entered, partners[event]):
            cluster, weight, rank = clusters[order[position]], sampling[order[position]], ranks[position]
            for resample in range(resamples):
                weights[resample] = weight * counts[cluster, resample]
                at_rank[rank, resample] += weights[resample]
                total[resample] += weights[resample]
            node = rank + 1
            while event and node <= size:
                for resample in range(resamples):
                    tree[node, resample] += weights[resample]
                node += node & -node
        entered = partners[event]
        for node in range(1, 0 if event else size + 1):
            parent = node + (node & -node)
            for resample in range(resamples):
                tree[node, resample] += at_rank[node - 1, resample]
            for resample in range(resamples if parent <= size else 0):
                tree[parent, resample] += tree[node, resample]
        node = rank = event_ranks[event]
        while node > 0:
            for resample in range(resamples):
                found[0, event, resample] += tree[node, resample]
            node -= node & -node
        for resample in range(resamples):
            found[1, event, resample] = at_rank[rank, resample]
            found[2, event, resample] = total[resample] - found[0, event, resample] - at_rank[rank, resample]
    return found
