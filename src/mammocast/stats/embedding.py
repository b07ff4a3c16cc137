"""A two-dimensional map of exam vectors, as in Mirai's supplementary figures (Yala 2021)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.manifold import TSNE

from mammocast.stats.arrays import Floats, Integers, as_numbers, require
from mammocast.stats.estimate import UndefinedStatisticError

FEWEST_POINTS = 4


@dataclass(frozen=True, eq=False)
class Embedding:
    """Rows laid out in a plane.

    `coordinates[i]` is the place of input row `rows[i]`.
    """

    rows: Integers
    coordinates: Floats


def tsne(vectors: ArrayLike, *, most_points: int = 5000, perplexity: float = 30, seed: int = 0) -> Embedding:
    """t-SNE (van der Maaten 2008) of exams by features, sampled down to `most_points` as in the paper.

    The perplexity is lowered to a third of the other points where there are few. Only neighbourhoods have a
    meaning in the result: the sizes of clusters and the gaps between them have none.
    """
    values = as_numbers("vectors", vectors, ndim=2)
    require(values.shape[1] >= 2, values.shape[1], "vectors must have at least 2 features")
    require(most_points >= FEWEST_POINTS, most_points, f"most_points must be at least {FEWEST_POINTS}")
    require(perplexity > 0, perplexity, "perplexity must be above 0")
    if len(values) < FEWEST_POINTS:
        raise UndefinedStatisticError(f"t-SNE needs at least {FEWEST_POINTS} exams; found {len(values)}")
    rows = np.sort(np.random.default_rng(seed).permutation(len(values))[:most_points])
    if not np.ptp(values[rows], axis=0).any():
        raise UndefinedStatisticError("every exam has the same vector")
    model = TSNE(perplexity=min(perplexity, (len(rows) - 1) / 3), random_state=seed)
    return Embedding(rows, model.fit_transform(values[rows]).astype(np.float64))
