"""Simulated panels of readers (Lotter 2021, Extended Data Fig. 2)."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components

from mammocast.stats.arrays import ROUNDING, as_numbers, as_weights, require
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.readers import as_readings
from mammocast.stats.roc import RankedCases

BIRADS_RECALL_FROM = 3
_LEAST_SHARED = 0.5


@dataclass(frozen=True)
class Panel:
    """A simulated panel of readers, compared with the model.

    `readers` are columns of the ratings. The model's sensitivity is at the panel's specificity.
    """

    readers: tuple[int, ...]
    sensitivity: float
    specificity: float
    n: int
    model_sensitivity: float | None


@dataclass(frozen=True)
class SimulatedPanels:
    """The simulated panels of one size.

    Of the `possible` panels, `tried` were formed; `panels` are those with enough cases in common.
    """

    panels: tuple[Panel, ...]
    tried: int
    possible: int


def _choose_panels(
    readers: list[int], size: int, cap: int, random: np.random.Generator
) -> list[tuple[int, ...]]:
    if math.comb(len(readers), size) <= cap:
        return list(combinations(readers, size))
    chosen: set[tuple[int, ...]] = set()
    while len(chosen) < cap:
        chosen.add(tuple(sorted(random.choice(readers, size, replace=False).tolist())))
    return sorted(chosen)


def simulated_panels(
    labels: ArrayLike,
    ratings: ArrayLike,
    *,
    scores: ArrayLike | None = None,
    recall_from: float | None = None,
    weights: ArrayLike | None = None,
    most_per_size: int = 200,
    seed: int = 0,
) -> SimulatedPanels:
    """Every panel of two or more readers; a random sample for a size that has more than `most_per_size`.

    A panel recalls a case when its mean rating is at least `recall_from`, and is scored on the cases that all
    its members read. By default ratings are forced BI-RADS, recalled from 3. For a vote on recall decisions,
    give those and a `recall_from` of 0.5. With a model's `scores`, the model is scored on the same cases.

    Those cases must be half or more of each member's, among cancers and among the rest. In a split-plot
    study, readers of different blocks share a stray case or two, which would make a rate of 0 or 1.
    """
    cancer, values = as_readings("ratings", labels, ratings)
    require(most_per_size >= 1, most_per_size, "most_per_size must be at least 1")
    if recall_from is None:
        # BI-RADS 0 is a recall, yet it would pull the mean down.
        require(np.isnan(values) | ((values >= 1) & (values <= 5)), values, "BI-RADS must be from 1 to 5")
    cut = BIRADS_RECALL_FROM if recall_from is None else as_numbers("recall_from", recall_from, ndim=0)
    model = None if scores is None else RankedCases(cancer, scores)
    readers, random = values.shape[1], np.random.default_rng(seed)
    if readers < 2:
        raise UndefinedStatisticError(f"a panel needs at least two readers; found {readers}")

    was_read, sampling = ~np.isnan(values), as_weights(weights, len(cancer))

    def share_enough(members: tuple[int, ...]) -> bool:
        parts = was_read[:, members][cancer], was_read[:, members][~cancer]
        return all(part.all(axis=1).sum() >= max(_LEAST_SHARED * part.sum(axis=0).max(), 1) for part in parts)

    def score(members: tuple[int, ...]) -> Panel:
        mean = values[:, members].mean(axis=1)
        read, recalled = ~np.isnan(mean), mean >= cut - ROUNDING
        sensitivity = np.average(recalled, weights=sampling * (read & cancer))
        specificity = np.average(~recalled, weights=sampling * (read & ~cancer))
        matched = None
        if model is not None:
            matched = model.curve(sampling * read).at_specificity(specificity).sensitivity
        return Panel(members, float(sensitivity), float(specificity), int(read.sum()), matched)

    pairs = [[share_enough((one, other)) for other in range(readers)] for one in range(readers)]
    count, block_of = connected_components(np.array(pairs))
    blocks = [np.flatnonzero(block_of == block).tolist() for block in range(count)]
    tried = [
        members
        for size in range(2, readers + 1)
        for block in blocks
        for members in _choose_panels(block, size, most_per_size, random)
    ]
    panels = tuple(map(score, filter(share_enough, tried)))
    if not panels:
        raise UndefinedStatisticError("no two readers have half of their cancers and other cases in common")
    return SimulatedPanels(panels, len(tried), sum(2 ** len(block) - len(block) - 1 for block in blocks))
