import pytest

from mammocast import evaluate_detection
from mammocast.evaluation.results import Metric
from tests.support.simulated import IDS, detection_cohort, frame, quick


@pytest.mark.parametrize(
    ("style", "numbers", "text"),
    [
        ("threshold", [0.99996], "0.99996"),
        ("threshold", [0.0000123456], "0.00001235"),
        ("threshold", [20], "20"),
        ("percent", [0.129, 0.0322, 0.276], "12.9% (3.2 to 27.6)"),
        ("percent", [0.9998, 0.9991, 1], "99.98% (99.91 to 100.00)"),
        ("percent", [0.0055, 0.0047, 0.0064], "0.55% (0.47 to 0.64)"),
        ("decimal", [0.9997], "0.9997"),
        ("difference", [-0.0001, -0.0004, 0.02], "0.000 (0.000 to 0.020)"),
        ("points", [0.054, -0.01, 0.12], "+5.4 points (\N{MINUS SIGN}1.0 to 12.0)"),
        ("p", [0.0004], "<0.001"),
    ],
)
def test_numbers_are_true_and_in_one_style(style, numbers, text):
    value, low, high = [*numbers, None, None][:3]
    assert Metric("", "", "", value, low, high, 1, 1, style=style).text == text


def test_a_p_at_the_floor_of_the_bootstrap_is_written_as_a_bound():
    cases = detection_cohort(400)
    cases["detection_score"][::2] = cases["cancer"][::2]
    table = frame(cases, (*IDS, "cancer", "detection_score", "dataset"))
    p = evaluate_detection(table, table, options=quick()).metric(
        "auc_difference_p", subgroup="dataset=north vs south"
    )
    assert (p.value, p.text) == (pytest.approx(2 / 21), "\N{LESS-THAN OR EQUAL TO}0.096")
