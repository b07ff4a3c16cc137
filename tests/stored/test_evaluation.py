import polars as pl
import pytest

from mammocast import evaluate_detection, evaluate_risk
from tests.support.simulated import quick

OUTCOMES = pl.DataFrame(
    {
        "patient_id": ["PHANTOM-5-0001", "PHANTOM-5-0002"],
        "exam_date": ["2022-10-03", "2020-07-17"],
        "cancer": [1, 0],
        "days_to_cancer": [400, None],
        "days_to_last_followup": [400, 2000],
    }
)
# What commit e654e97 reported for its own results and these outcomes.
DETECTION = {
    "auc": 1,
    "mean_predicted": 0.58568408,
    "observed_over_expected": 0.85370256,
    "brier": 0.24485031,
}
RISK = {
    "c_index_uno": 0,
    "mean_predicted_1y": 0.01789447,
    "observed_over_expected_5y": 4.60058143,
    "brier_5y": 0.40350359,
}


@pytest.mark.parametrize("scores", ["results", "service_exam_scores.csv"])
def test_stored_results_evaluate_with_the_same_numbers(stored, scores):
    for evaluate, model, expected in (
        (evaluate_detection, "detector", DETECTION),
        (evaluate_risk, "risk", RISK),
    ):
        result = evaluate(stored / scores, OUTCOMES, options=quick())
        assert {name: result.metric(name, model).value for name in expected} == pytest.approx(
            expected, abs=1e-8
        )
        assert result.phantom_note


def test_a_stored_model_is_recognised_in_the_stored_service_table(stored):
    table = stored / "service_exam_scores.csv"
    result = evaluate_detection(table, OUTCOMES, options=quick(model=stored / "detector"))
    assert result.metric("threshold").value == pytest.approx(0.59925101)
