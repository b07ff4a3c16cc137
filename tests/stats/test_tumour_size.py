import numpy as np
import pytest

from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.roc import auc
from mammocast.stats.tumour_size import SizeDistribution, size_adjusted_auc


def test_it_is_the_limit_of_the_papers_mean_over_drawn_populations(random):
    band, counts = np.repeat(range(4), [20, 30, 40, 160]), np.array([20, 30, 40, 160])
    sizes = np.array([7, 12, 18, 30])[band]
    cancers, controls = random.normal(sizes / 10, 1), random.normal(size=250)
    labels, chances = np.repeat([1, 0], 250), (np.array([0.49, 0.25, 0.11, 0.15]) / counts)[band]
    drawn = [auc(labels, [*random.choice(cancers, 250, p=chances), *controls]) for _ in range(300)]
    scores = [*cancers, *controls]
    adjusted = size_adjusted_auc(labels, scores, [*sizes, *[None] * 250])
    assert adjusted == pytest.approx(np.mean(drawn), abs=0.003)
    assert adjusted < auc(labels, scores) - 0.05


def test_an_edge_belongs_to_the_band_below():
    assert size_adjusted_auc([1, 1, 1, 1, 0], [1, 0, 1, 0, 0.5], [10, 15, 20, 21, None]) == pytest.approx(0.6)


def test_an_empty_band_is_undefined():
    with pytest.raises(UndefinedStatisticError, match="no cancers of 10 to 15 mm"):
        size_adjusted_auc([1, 1, 1, 0], [1, 2, 3, 0], [5, 18, 30, None])


def test_invalid_input_is_named():
    with pytest.raises(InvalidInputError, match="size above 0; found nan at index 0"):
        size_adjusted_auc([1, 0], [1, 0], [None, None])
    with pytest.raises(InvalidInputError, match=r"add up to 1; found 0\.75"):
        SizeDistribution((10,), (0.5, 0.25))
