"""Matched cohorts, weighted samples, endpoints and early cancers."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from mammocast import MammocastError, calibrate, evaluate_detection, evaluate_readers, evaluate_risk
from mammocast.models.folder import save_model
from tests.support.simulated import (
    IDS,
    RISKS,
    card,
    detection_cohort,
    frame,
    quick,
    reader_study,
    risk_cohort,
    take,
)

DAYS = ("days_to_cancer", "days_to_last_followup")
CASES = detection_cohort(300)
CANCER = CASES["cancer"] == 1
SCORES = frame(CASES, (*IDS, "detection_score"))
MATCHED = CASES | {
    "exam_label": np.where(CANCER, "index", "confirmed negative"),
    "birads": np.where(CANCER & (np.arange(300) % 4 > 0), 0, 1),
}
MATCHED["verdict"] = 5 - 4 * MATCHED["birads"]
MATCHED_OUTCOMES = frame(MATCHED, (*IDS, "cancer", "exam_label", "birads", "verdict", "density"))


@pytest.mark.parametrize("column", ["birads", "verdict"])
def test_the_reading_that_chose_the_controls_is_not_evaluated(column):
    with pytest.raises(MammocastError, match='design="consecutive"'):
        evaluate_detection(SCORES, MATCHED_OUTCOMES, options=quick(score=column))


def test_a_matched_cohort_gives_discrimination_but_no_calibration(tmp_path):
    result = evaluate_detection(SCORES, MATCHED_OUTCOMES, options=quick(score="density"))
    assert result.metric("auc").value == pytest.approx(roc_auc_score(CANCER, CASES["detection_score"]))
    assert result.metric("observed_over_expected").value is None
    save_model(tmp_path / "model", card("detection"), b"weights")
    with pytest.raises(MammocastError, match='design="consecutive"'):
        calibrate(tmp_path / "model", SCORES, MATCHED_OUTCOMES, tmp_path / "new")


def test_clinical_readings_of_a_matched_cohort_are_refused_and_a_reader_study_is_not():
    study = frame(reader_study(CASES, readers=3), ("reader_id", "exam_id", "birads"))
    assert (
        evaluate_readers([], MATCHED_OUTCOMES, readings=study, options=quick()).metric("specificity").value
        < 0.9
    )
    double_read = study.filter(pl.col("reader_id") < 3)
    with pytest.raises(MammocastError, match='design="consecutive"'):
        evaluate_readers([], MATCHED_OUTCOMES, readings=double_read, options=quick())
    assert evaluate_readers(
        [], MATCHED_OUTCOMES, readings=double_read, options=quick(reader_study=True)
    ).metrics


def values_of(result):
    """The estimates, without those that depend on how many exams or women there are."""
    return {
        (metric.model, metric.subgroup, metric.metric): metric.value
        for metric in result.metrics
        if metric.style != "p" and metric.value is not None and "women" not in metric.metric
    }


def repeated(cases, weights):
    """Each exam as many times as its weight, under new exam ids."""
    copies = take(cases, np.arange(len(weights)).repeat(weights))
    return copies | {"exam_id": np.arange(weights.sum()).astype(str)}


def assert_same(weighted, plain, fewest):
    weighted, plain = values_of(weighted), values_of(plain)
    assert len(plain) >= fewest
    assert {key: weighted[key] for key in plain} == pytest.approx(plain, rel=1e-5, abs=1e-7)


def test_a_weight_counts_as_that_many_exams_in_every_statistic_of_detection():
    weights = np.random.default_rng(0).integers(1, 4, 300)
    columns = (
        "patient_id",
        "exam_id",
        "cancer",
        "detection_score",
        "other_score",
        "left_score",
        "right_score",
    )
    columns += ("laterality", "size_mm", "dataset")
    sample, whole = frame(CASES | {"w": weights}, (*columns, "w")), frame(repeated(CASES, weights), columns)
    choices = {"threshold": 0.3, "by": "dataset"}
    assert_same(
        evaluate_detection(sample, sample, options=quick(weight="w", **choices)),
        evaluate_detection(whole, whole, options=quick(**choices)),
        35,
    )


def test_a_weighted_calibration_gives_the_share_of_cancers_in_the_whole_cohort(tmp_path):
    weights = np.where(CANCER, 1, 20)
    outcomes = frame(CASES | {"w": weights}, (*IDS, "cancer", "w"))
    save_model(tmp_path / "model", card("detection"), b"weights")
    new = calibrate(tmp_path / "model", SCORES, outcomes, tmp_path / "new", options=quick(weight="w")).card
    risks = new.calibration.apply(CASES["detection_score"][:, None])[:, 0]
    assert np.average(risks, weights=weights) == pytest.approx(np.average(CANCER, weights=weights), rel=0.03)


def test_a_weight_counts_as_that_many_exams_in_every_statistic_of_risk():
    cases, weights = risk_cohort(400, rate=0.06), np.random.default_rng(0).integers(1, 4, 400)
    columns = ("patient_id", "exam_id", *DAYS, *RISKS, "tc", "split_group")
    sample, whole = frame(cases | {"w": weights}, (*columns, "w")), frame(repeated(cases, weights), columns)
    choices = {"score": "tc", "threshold": {"tc": 15}, "match": "tc"}
    assert_same(
        evaluate_risk(sample, sample, options=quick(weight="w", **choices)),
        evaluate_risk(whole, whole, options=quick(**choices)),
        70,
    )


def test_a_weight_counts_as_that_many_exams_in_every_statistic_of_readers():
    weights, readings = np.random.default_rng(0).integers(1, 4, 300), reader_study(CASES, readers=3)
    cases = CASES | {
        f"reader_{number}": readings["score"][readings["reader_id"] == number] for number in (1, 2, 3)
    }
    columns = ("patient_id", "exam_id", "cancer", "detection_score", "reader_1", "reader_2", "reader_3")
    sample, whole = frame(cases | {"w": weights}, (*columns, "w")), frame(repeated(cases, weights), columns)
    choices = {"reader": "reader_*", "recall_from": 70, "score": "detection_score"}
    assert_same(
        evaluate_readers(sample, sample, options=quick(weight="w", **choices)),
        evaluate_readers(whole, whole, options=quick(**choices)),
        50,
    )


@pytest.mark.parametrize(("weight", "message"), [(np.nan, "w is empty for 1 exam"), (-1, "w is '-1")])
def test_a_missing_or_negative_weight_is_refused(weight, message):
    outcomes = frame(CASES | {"w": [weight, *[1.0] * 299]}, (*IDS, "cancer", "w"))
    with pytest.raises(MammocastError, match=message):
        evaluate_detection(SCORES, outcomes, options=quick(weight="w"))


@pytest.mark.parametrize(
    ("column", "invasive", "in_situ"),
    [
        ("subtype", "invasive", "DCIS"),
        ("histology", "IDC with DCIS", "Non-invasive carcinoma"),
        ("morphology", "8500/3", "8500/2"),
        ("invasive", "yes", "no"),
    ],
)
def test_an_invasive_endpoint_leaves_in_situ_cancers_out_of_detection(column, invasive, in_situ):
    is_in_situ = CASES["subtype"] == "DCIS"
    said = np.select([is_in_situ, CANCER], [in_situ, invasive], "")
    outcomes = frame(CASES | {column: said}, (*IDS, "cancer", column))
    result = evaluate_detection(SCORES, outcomes, options=quick(endpoint="invasive"))
    expected = roc_auc_score(CANCER[~is_in_situ], CASES["detection_score"][~is_in_situ])
    assert (result.metric("auc").value, len(result.left_out)) == (pytest.approx(expected), is_in_situ.sum())
    assert "invasive cancer" in result.summary


def test_an_invasive_endpoint_censors_in_situ_cancers_for_risk():
    cases = risk_cohort(600, rate=0.05)
    table = frame(cases, (*IDS, *DAYS, *RISKS, "subtype"))
    censored = table.with_columns(
        days_to_cancer=pl.when(pl.col("subtype") == "invasive").then("days_to_cancer")
    )
    result = evaluate_risk(table, table, options=quick(endpoint="invasive"))
    by_hand = evaluate_risk(censored, censored, options=quick())
    for name in ("c_index_uno", "auc_3y", "observed_risk_5y"):
        assert result.metric(name).value == by_hand.metric(name).value
    with pytest.raises(MammocastError, match="which cancers are invasive"):
        evaluate_risk(table, table.drop("subtype"), options=quick(endpoint="invasive"))


@pytest.fixture(scope="module")
def true_risks():
    cases = risk_cohort(8000, exams_each=1, rate=0.06)
    return frame(
        cases | {"tc_risk_5y": cases["risk_5y"]}, ("patient_id", "exam_id", *DAYS, *RISKS, "tc_risk_5y")
    )


@pytest.mark.parametrize("left_out_by", ["evaluate", "cohort build"])
def test_true_risks_stay_calibrated_without_the_early_cancers(true_risks, left_out_by):
    outcomes, options = true_risks.drop(RISKS), quick(exclude_cancers_within=6)
    if left_out_by == "cohort build":
        later = outcomes.filter(pl.col("days_to_cancer").fill_null(999) > 182)
        outcomes, options = later.with_columns(design_rules=pl.lit("exclude_cancers_within=6")), quick()
    result = evaluate_risk(true_risks.drop("tc_risk_5y", *DAYS), outcomes, options=options)
    # Without the conditioning, the first would be 0.5. Its standard error is 0.07.
    assert result.metric("observed_over_expected_1y").value == pytest.approx(1, abs=0.2)
    assert result.metric("observed_over_expected_5y", "tc").value == pytest.approx(1, abs=0.06)
    for name, truth in (("calibration_slope_5y", 1), ("calibration_intercept_5y", 0)):
        assert result.metric(name).low < truth < result.metric(name).high


def test_twelve_months_without_cancers_leave_no_first_year(true_risks):
    table = true_risks.head(500)
    result = evaluate_risk(table, table, options=quick(exclude_cancers_within=12))
    assert result.metric("observed_over_expected_1y").value is None
    text = " ".join(block for block in result.blocks() if isinstance(block, str))
    assert "first 12 months" in text
    assert "six months" not in text
