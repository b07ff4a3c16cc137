import numpy as np
import pytest

from mammocast.stats.delong import auc_covariance, delong_interval, paired_delong, unpaired_delong
from mammocast.stats.estimate import UndefinedStatisticError


def test_every_value_published_by_proc(reference):
    patients, published = reference("asah.csv"), reference("asah_expected.csv")
    labels = patients["outcome"] == "Poor"
    assert len(published) == 27
    for quantity, marker_a, marker_b, expected, _ in published:
        first, second = patients[marker_a], patients[marker_b or marker_a]
        covariance = auc_covariance(labels, first, second).covariance
        single = delong_interval(labels, first)
        found = {
            "variance": covariance[0, 0],
            "covariance": covariance[0, 1],
            "auc": single.value,
            "ci95_low": single.low,
            "ci95_high": single.high,
        }
        if marker_b:
            paired, unpaired = (
                paired_delong(labels, first, second),
                unpaired_delong(labels, first, labels, second),
            )
            found |= {
                "paired_z": paired.value / paired.standard_error,
                "paired_p": paired.p_value,
                "paired_diff_ci95_low": paired.low,
                "paired_diff_ci95_high": paired.high,
                "unpaired_statistic": unpaired.value / unpaired.standard_error,
                "unpaired_p": unpaired.p_value,
            }
        assert found[quantity] == pytest.approx(expected, abs=1e-11), (quantity, marker_a, marker_b)


def test_copies_of_an_exam_add_no_certainty_when_clustered(random):
    labels = random.random(80) < 0.4
    first, second = random.normal(labels, 1), random.normal(labels, 2)
    copies = np.repeat(np.arange(80), 3)
    once = paired_delong(labels, first, second)
    thrice = paired_delong(labels[copies], first[copies], second[copies], clusters=copies)
    assert (thrice.value, thrice.p_value) == pytest.approx((once.value, once.p_value))


def test_a_patient_with_both_labels_narrows_the_variance_as_simulation_does(random):
    labels, patients = np.tile([1, 0], 60), np.repeat(np.arange(60), 2)
    estimates = [
        delong_interval(
            labels, labels + random.normal(0, 2, 60)[patients] + random.normal(size=120), clusters=patients
        )
        for _ in range(400)
    ]
    spread = np.std([estimate.value for estimate in estimates])
    assert np.mean([estimate.standard_error for estimate in estimates]) == pytest.approx(spread, rel=0.12)


def test_degenerate_comparisons():
    labels = [0, 0, 1, 1]
    assert paired_delong(labels, [1, 3, 2, 4], [10, 30, 20, 40]).p_value == 1
    with pytest.raises(UndefinedStatisticError, match="does not vary"):
        paired_delong(labels, [1, 2, 3, 4], [0, 0, 0, 0])
    with pytest.raises(UndefinedStatisticError, match="two patients with cancer; found 1"):
        delong_interval([0, 0, 1], [1, 2, 3])
