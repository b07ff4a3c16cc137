"""The programme's sections of `evaluate detection` and `evaluate risk`."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sksurv.nonparametric import kaplan_meier_estimator

from mammocast.errors import MammocastError
from mammocast.evaluation.inputs.loading import load_study
from mammocast.evaluation.options import Options
from mammocast.evaluation.programme.added_value import added_value_section
from mammocast.evaluation.programme.fairness import fairness_section
from mammocast.evaluation.programme.mri import mri_section
from mammocast.evaluation.programme.screens import all_screens_section
from mammocast.evaluation.results import Metric, Table
from mammocast.tables.dialect import PLAIN
from mammocast.workflows.evaluate import evaluate_detection, evaluate_risk
from tests.support.programme import case_cohort, outcomes_of, scores_of


def study_of(task, screens, *extra, without=(), **options):
    scores = {"ai": scores_of(screens, *["clinical_risk_5y"] * (task == "risk"))}
    return load_study(task, scores, outcomes_of(screens, *extra).drop(without), Options(**options), PLAIN)


def metrics_of(section):
    cells = (
        cell for block in section.blocks if isinstance(block, Table) for row in block.rows for cell in row
    )
    return {
        (cell.model, cell.subgroup, cell.metric): cell.value for cell in cells if isinstance(cell, Metric)
    }


def risk_by(years, screens):
    times, free = kaplan_meier_estimator(
        screens["years_to_cancer"].to_numpy() < 100, screens["years_to_last_followup"].to_numpy()
    )
    return 1 - free[times < years][-1]


def test_all_screens_needs_consecutive_screens_and_counts_the_recorded_modes(screens):
    assert all_screens_section(study_of("detection", screens.head(90), without=["recalled"])) is None
    matched = screens.head(90).with_columns(design=pl.lit("matched"))
    assert all_screens_section(study_of("detection", matched, "design")) is None
    later = pl.col("onset").is_between(1, 1.3)
    labelled = screens.with_columns(detection_mode=pl.when(later).then(pl.lit("next round")))
    found = metrics_of(
        all_screens_section(study_of("detection", labelled, "detection_mode", threshold={"": 0.3}))
    )
    assert found["radiologists", "all", "next_round_cancers"] == len(screens.filter(later))
    assert found["ai", "all", "next_round_share_flagged"] == pytest.approx(
        (screens.filter(later)["detection_score"] >= 0.3).mean()
    )


@pytest.mark.parametrize("is_weighted", [False, True], ids=["all screens", "case-cohort"])
def test_fairness_holds_every_group_to_one_threshold(screens, is_weighted):
    rows = case_cohort(screens, 0.3 if is_weighted else 1)
    section = fairness_section(
        study_of("detection", rows, "weight", weight="weight", by="group", threshold={"": 0.3})
    )
    found, rates = metrics_of(section), {}
    for (group, cancer), part in rows.group_by("group", "cancer"):
        rates[group, cancer] = np.average(part["detection_score"] >= 0.3, weights=part["weight"])
        name = "sensitivity" if cancer else "false_positive_rate"
        assert found["ai", f"group={group}", name] == pytest.approx(rates[group, cancer])
    assert found["ai", "group=B", "specificity"] == pytest.approx(1 - rates["B", 0])
    assert found["ai", "group=B", "false_positive_rate_difference"] == pytest.approx(
        rates["B", 0] - rates["A", 0]
    )
    assert "false-positive rate" in section.findings[0]


def test_fairness_for_high_risk_takes_a_common_threshold_and_the_reference_asked(screens):
    found = metrics_of(fairness_section(study_of("risk", screens, by="density", reference={"Density": "D"})))
    controls = screens.filter(pl.col("years_to_last_followup") >= 5)
    threshold = np.sort(controls["risk_5y"])[int(np.ceil(0.9 * len(controls)))]
    rates = {level: (controls.filter(density=level)["risk_5y"] >= threshold).mean() for level in "ad"}
    assert found["ai", "density=a", "high_risk_false_positive_rate_difference"] == pytest.approx(
        rates["a"] - rates["d"], abs=0.01
    )
    assert ("ai", "density=d", "high_risk_flag_rate_difference") not in found


@pytest.mark.parametrize(
    ("reference", "message"), [({"group": "C"}, "Choose from: A, B"), ({"site": "A"}, "no column")]
)
def test_a_wrong_reference_is_refused(screens, reference, message):
    with pytest.raises(MammocastError, match=message):
        fairness_section(study_of("detection", screens.head(90), reference=reference))


def test_the_reports_hold_the_sections_and_fairness_follows_a_matched_threshold(screens):
    split = pl.when(pl.col("woman") % 2 == 0).then(pl.lit("dev")).otherwise(pl.lit("test"))
    rows = screens.head(900).with_columns(split_group=split)
    tables = {"ai": scores_of(rows, "clinical_risk_5y")}, outcomes_of(rows, "split_group")
    options = Options(by="group", resamples=20, match="clinical", threshold={"clinical": 0.2, "ai": 0.99})
    risk = evaluate_risk(*tables, options=options)
    assert {"Supplemental MRI", "Added value", "Fairness"} <= {section.title for section in risk.sections}
    rates = [risk.metric("high_risk_specificity", "ai", f"group={group}").value for group in "AB"]
    assert min(rates) < risk.metric("matched_specificity", "ai").value < max(rates)
    detection = evaluate_detection(*tables, options=Options(by="group", resamples=20))
    assert {"All screens", "Fairness"} <= {section.title for section in detection.sections}


def test_mri_agrees_with_kaplan_meier_and_with_the_uncensored_truth(screens):
    found = metrics_of(mri_section(study_of("risk", screens, capacity=0.2, horizon=5)))
    negative = screens.filter(recalled=0)
    is_flagged = pl.col("risk_5y") >= found["ai", "all", "mri_0.2_threshold"]
    flagged, dense = negative.filter(is_flagged), pl.col("density").is_in(["c", "d"])
    assert 0.198 < len(flagged) / len(negative) <= 0.2
    assert found["ai", "all", "mri_0.2_women_flagged"] == flagged["woman"].n_unique()
    assert found["ai", "all", "mri_0.2_cancers_per_1000"] == pytest.approx(1000 * risk_by(5, flagged))
    assert found["dense breasts", "all", "mri_cancers_per_1000"] == pytest.approx(
        1000 * risk_by(5, negative.filter(dense))
    )
    assert found["ai", "all", "mri_0.2_share_dense"] == pytest.approx(
        len(flagged.filter(dense)) / len(flagged)
    )
    clinical = negative.filter(pl.col("clinical_risk_5y") >= found["clinical", "all", "mri_0.2_threshold"])
    overlap = next(value for key, value in found.items() if key[2] == "mri_0.2_overlap")
    assert overlap == pytest.approx(len(clinical.filter(is_flagged)) / len(clinical))
    caught = (flagged["onset"] < 5).sum() / (negative["onset"] < 5).sum()
    assert found["ai", "all", "mri_0.2_cancers_caught"] == pytest.approx(caught, abs=0.03)


def test_net_benefit_is_that_of_the_counts_when_nobody_is_censored(screens):
    found = metrics_of(mri_section(study_of("risk", screens, horizon=1)))
    negative = screens.filter(recalled=0)
    offered = negative.filter(pl.col("risk_1y") >= 0.01)["cancer"]
    expected = 1000 * (offered.sum() - (1 - offered).sum() * 0.01 / 0.99) / len(negative)
    assert found["ai", "all", "mri_net_benefit_per_1000_at_0.01"] == pytest.approx(expected)


def test_mri_says_what_stands_in_for_recalls_and_when_follow_up_is_too_short(screens):
    assert (
        "stand in for negative screens"
        in mri_section(study_of("risk", screens.head(300), without=["recalled"])).blocks[0]
    )
    short = screens.head(300).with_columns(years_to_cancer=100, years_to_last_followup=1.5)
    assert "followed for 2 years" in mri_section(study_of("risk", short)).blocks[0]


def test_the_true_risk_adds_to_a_noisy_clinical_model_and_not_the_reverse(screens):
    found = metrics_of(added_value_section(study_of("risk", screens)))
    known = screens.filter((pl.col("years_to_cancer") < 5) | (pl.col("years_to_last_followup") >= 5))
    clinical, best = (
        roc_auc_score(known["years_to_cancer"] < 5, known[name]) for name in ("clinical_risk_5y", "risk_5y")
    )
    assert found["clinical plus ai", "all", "clinical_auc_5y"] == pytest.approx(clinical)
    assert found["clinical plus ai", "all", "combined_auc_5y"] == pytest.approx(best, abs=0.01)
    reverse = metrics_of(added_value_section(study_of("risk", screens, clinical="ai")))
    assert reverse["ai plus clinical", "all", "added_auc_5y"] == pytest.approx(0, abs=0.01)
