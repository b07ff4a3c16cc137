import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from mammocast.stats.embedding import tsne
from mammocast.stats.estimate import UndefinedStatisticError


def test_a_seeded_sample_keeps_its_neighbours(random):
    group = np.arange(100) % 2
    vectors = random.normal(20 * group[:, None], 1, (100, 8))
    # On so few points, threads only wait for one another.
    with threadpool_limits(1):
        first, again = (tsne(vectors, most_points=30, seed=3) for _ in range(2))
    assert np.array_equal(first.coordinates, again.coordinates)
    assert len(set(first.rows)) == 30
    distances = np.linalg.norm(first.coordinates[:, None] - first.coordinates, axis=2)
    nearest = distances.argsort(axis=1)[:, 1]
    assert np.array_equal(group[first.rows], group[first.rows[nearest]])


@pytest.mark.parametrize(("vectors", "reason"), [(np.eye(3), "found 3"), (np.ones((9, 3)), "same vector")])
def test_nothing_to_map_is_undefined(vectors, reason):
    with pytest.raises(UndefinedStatisticError, match=reason):
        tsne(vectors)
