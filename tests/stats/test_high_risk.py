import numpy as np
import pytest
from scipy.stats import ttest_rel

from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.high_risk import MatchedThreshold, match_specificity, sensitivity_t_test


def test_threshold_matches_the_comparator_or_errs_towards_specificity():
    labels, called = [0, 0, 0, 0, 0, 1], [1, 1, 0, 0, 0, 0]
    assert match_specificity(labels, [1, 2, 3, 4, 5, 6], called) == MatchedThreshold(4, 0.6, 0.6)
    assert match_specificity(labels, [1, 2, 4, 4, 5, 6], called) == MatchedThreshold(5, 0.8, 0.6)


@pytest.fixture
def calls(random):
    return random.random(200) < 0.5, random.random(200) < 0.5, random.random(200) < 0.35


def test_it_is_the_paired_t_test_on_the_cancers(calls):
    labels, first, second = calls
    result, expected = sensitivity_t_test(*calls), ttest_rel(1.0 * first[labels], 1.0 * second[labels])
    assert (result.p_value, result.low, result.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )
    assert result.n == labels.sum()


def test_copies_of_an_exam_add_no_certainty_when_clustered(calls):
    copies = np.repeat(np.arange(200), 3)
    clustered = sensitivity_t_test(*(column[copies] for column in calls), clusters=copies)
    assert clustered.p_value == pytest.approx(sensitivity_t_test(*calls).p_value)


def test_one_cancer_is_undefined():
    with pytest.raises(UndefinedStatisticError, match="found 1"):
        sensitivity_t_test([1, 0], [1, 0], [0, 0])
