import numpy as np
import pytest

from mammocast.models.thresholds import high_risk_cohort, operating_point
from mammocast.stats.risk_labels import risk_labels


@pytest.mark.parametrize(("first", "is_used"), [(0.3, False), (0.5, True), (0, True)])
def test_the_first_six_months_cancers_are_left_out_where_the_times_show_them(first, is_used):
    to_cancer = np.array([first, 2, np.nan, np.nan])
    cohort = high_risk_cohort(risk_labels(to_cancer, [0, 2, 6, 3]), to_cancer)
    assert cohort.is_used.tolist() == [is_used, True, True, False]


def test_a_threshold_needs_only_exams_without_cancer():
    scores = np.arange(10) / 10
    alone = operating_point([0] * 10, scores, 0.8, "exams")
    assert (alone.threshold, alone.basis) == (0.8, "80.0% specificity on 10 exams")
    both = operating_point([0] * 10 + [1, 1], [*scores, 0.1, 0.95], 0.8, "exams")
    assert (both.threshold, both.basis) == (0.8, "80.0% specificity and 50.0% sensitivity on 12 exams")
