"""Outcomes of every screen, with scores for only some of them."""

import polars as pl
import pytest

from mammocast import MammocastError, calibrate, evaluate_detection, evaluate_risk, evaluate_workflow
from mammocast.models.folder import save_model
from tests.support.programme import case_cohort, outcomes_of, scores_of, simulated_programme
from tests.support.simulated import card, quick

SCREENS = simulated_programme(700)
OUTCOMES = outcomes_of(SCREENS)
SAMPLE = case_cohort(SCREENS, 0.1)


def names(result):
    return {metric.metric for metric in result.metrics if metric.value is not None}


@pytest.mark.parametrize(
    ("evaluate", "kept", "biased"),
    [
        (evaluate_detection, {"auc", "sensitivity"}, {"ppv", "flag_rate", "observed_over_expected"}),
        (evaluate_risk, {"auc_5y"}, {"mri_0.05_cancers_per_1000", "observed_over_expected_5y"}),
    ],
)
def test_scores_of_all_cancers_and_a_few_others_give_no_rate_that_needs_all_screens(evaluate, kept, biased):
    found = names(evaluate(scores_of(SAMPLE), OUTCOMES, options=quick(by="group")))
    assert kept <= found
    assert not biased & found
    assert biased <= names(evaluate(scores_of(SCREENS.head(900)), OUTCOMES, options=quick(by="group")))


def test_such_scores_are_replayed_or_calibrated_only_with_their_weights(tmp_path):
    save_model(tmp_path / "model", card("detection"), b"weights")
    with pytest.raises(MammocastError, match=r"100\.0% of the exams with cancer have a score.*`weight`"):
        evaluate_workflow(scores_of(SAMPLE), OUTCOMES)
    with pytest.raises(MammocastError, match="cannot give a calibration"):
        calibrate(tmp_path / "model", scores_of(SAMPLE), OUTCOMES, tmp_path / "new", options=quick())
    result = evaluate_workflow(scores_of(SAMPLE, "weight"), OUTCOMES, options=quick(weight="weight"))
    recalls = (SAMPLE["recalled"] * SAMPLE["weight"]).sum()
    assert result.metric("as_read_recalls").value == pytest.approx(recalls)


def test_a_replay_keeps_a_few_unscored_screens_and_leaves_out_a_part_that_was_never_scored():
    most = evaluate_workflow(scores_of(SCREENS.slice(30)), OUTCOMES)
    assert most.metric("as_read_reads").value == len(SCREENS)
    assert "no score for 30 exams" in most.warnings[0]
    part = evaluate_workflow(scores_of(SCREENS.head(600)), OUTCOMES)
    assert part.metric("rule_out_0.5_workload_change").value == pytest.approx(-0.5)
    assert [case.reason.code for case in part.left_out] == ["no_score_row"] * (len(SCREENS) - 600)


def test_the_screens_that_were_read_as_negative_give_no_audit():
    outcomes = OUTCOMES.with_columns(design=pl.lit("consecutive"))
    result = evaluate_detection(scores_of(SCREENS), outcomes, options=quick(where="recalled=0", by="none"))
    assert "auc" in names(result)
    assert "recall_rate" not in names(result)
