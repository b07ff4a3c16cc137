"""Simulated panels of readers (Lotter 2021, Extended Data Fig. 2)."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import ROUNDING, as_numbers, require
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.readers import as_readings
from mammocast.stats.roc import RankedCases

BIRADS_RECALL_FROM = 3


@dataclass(frozen=True)
class Panel:
    """`readers` are columns of the ratings. The model's sensitivity is at the panel's specificity."""

    readers: tuple[int, ...]
    sensitivity: float
    specificity: float
    n: int
    model_sensitivity: float | None


@dataclass(frozen=True)
class SimulatedPanels:
    """Of the `possible` panels, `tried` were formed; `panels` are those with both classes in common."""

    panels: tuple[Panel, ...]
    tried: int
    possible: int


def _choose_panels(readers: int, size: int, cap: int, random: np.random.Generator) -> list[tuple[int, ...]]:
    if math.comb(readers, size) <= cap:
        return list(combinations(range(readers), size))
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
    most_per_size: int = 200,
    seed: int = 0,
) -> SimulatedPanels:
    """Every panel of two or more readers; a random sample for a size that has more than `most_per_size`.

    A panel recalls a case when its mean rating is at least `recall_from`, and is scored on the cases that all
    its members read. By default ratings are forced BI-RADS, recalled from 3. For a vote on recall decisions,
    give those and a `recall_from` of 0.5. With a model's `scores`, the model is scored on the same cases.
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

    def score(members: tuple[int, ...]) -> Panel | None:
        mean = values[:, members].mean(axis=1)
        read, recalled = ~np.isnan(mean), mean >= cut - ROUNDING
        if not (read & cancer).any() or not (read & ~cancer).any():
            return None
        sensitivity, specificity = recalled[read & cancer].mean(), (~recalled[read & ~cancer]).mean()
        matched = None
        if model is not None:
            matched = model.curve(read.astype(np.float64)).at_specificity(specificity).sensitivity
        return Panel(members, float(sensitivity), float(specificity), int(read.sum()), matched)

    tried = [
        members
        for size in range(2, readers + 1)
        for members in _choose_panels(readers, size, most_per_size, random)
    ]
    panels = tuple(filter(None, map(score, tried)))
    if not panels:
        raise UndefinedStatisticError("no panel has both a cancer and a case without cancer in common")
    return SimulatedPanels(panels, len(tried), 2**readers - readers - 1)
