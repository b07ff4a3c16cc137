"""The papers' further tables, and what a manuscript needs."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sksurv.nonparametric import kaplan_meier_estimator

from mammocast import evaluate_detection, evaluate_risk
from mammocast.evaluation.results import Figure, Table
from mammocast.models.card import Calibration
from tests.support.simulated import (
    IDS,
    RISKS,
    card,
    detection_cohort,
    frame,
    quick,
    risk_cohort,
    save,
    save_run,
    take,
)

DAYS = ("days_to_cancer", "days_to_last_followup")
RISK_CASES = risk_cohort(600, rate=0.05)
IS_TEST = RISK_CASES["split_group"] == "test"


def table_named(result, title):
    return next(block for block in result.blocks() if isinstance(block, Table) and block.title == title)


@pytest.fixture(scope="module")
def risk(tmp_path_factory):
    run = save_run(tmp_path_factory.mktemp("run"), take(RISK_CASES, slice(590)), (*IDS, *RISKS), card("risk"))
    saliencies = {"saliency_image": 20 * RISK_CASES["risk_5y"], "saliency_brca": RISK_CASES["tc"] / 100}
    save(run / "risk_explanations.csv", RISK_CASES | saliencies, (*IDS[:2], *saliencies))
    outcomes = frame(RISK_CASES, (*IDS, *DAYS, "split_group", "device"))
    return evaluate_risk(run, outcomes, options=quick(by=())), IS_TEST & (np.arange(600) < 590)


def test_the_table_of_characteristics_counts_each_split(risk):
    result, analysed = risk
    table, selenia = table_named(result, "Characteristics"), RISK_CASES["device"] == "Selenia"
    cancer = RISK_CASES["years_to_cancer"] < 5
    groups = (~IS_TEST, ~IS_TEST & cancer, analysed, analysed & cancer)
    assert table.header[1:] == ("Dev: all", "Dev: with cancer", "Test: all", "Test: with cancer")
    assert table.rows[-1] == (
        "Selenia",
        *(f"{selenia[group].sum()} ({selenia[group].mean():.1%})" for group in groups),
    )


def test_dates_and_the_median_follow_up(risk):
    result, analysed = risk
    days = sorted(RISK_CASES["exam_date"][analysed])
    assert table_named(result, "Dates and follow-up").rows[0] == ("Exam dates", f"{days[0]} to {days[-1]}")
    ends_unharmed, years = np.isnan(RISK_CASES[DAYS[0]]), RISK_CASES[DAYS[1]] / 365.25
    times, followed = kaplan_meier_estimator(ends_unharmed[analysed], years[analysed])
    assert result.metric("follow_up_years_median").value == pytest.approx(times[followed <= 0.5][0], abs=0.01)


def test_the_flow_chart_accounts_for_every_exam(risk):
    result, analysed = risk
    (chart,) = next(block for block in result.blocks() if isinstance(block, Figure)).plots
    remaining = [int(box.split()[0]) for box in chart.boxes]
    assert remaining == [600, IS_TEST.sum(), analysed.sum()]
    assert [int(lines[0].split()[0]) for lines in chart.exclusions] == (-np.diff(remaining)).tolist()


def test_mean_saliency_includes_the_images_own(risk):
    result, analysed = risk
    assert result.metric("saliency_image").value == pytest.approx(20 * RISK_CASES["risk_5y"][analysed].mean())
    assert result.metric("saliency_brca").value == pytest.approx(RISK_CASES["tc"][analysed].mean() / 100)


def test_the_checklist_points_only_to_sections_that_the_report_has(risk):
    places = dict(table_named(risk[0], "Where this report meets TRIPOD+AI").rows)
    assert places["20a. Flow of participants"] == "Cohort"
    assert "23b. Performance across data sets" not in places


def test_synthetic_3d_and_combined_scores_come_from_one_run(tmp_path):
    """The calibration is steep, so averaging the reported scores would rank the exams differently."""
    cases, line = (
        detection_cohort(120),
        Calibration(x="logit", slopes=(4,), intercepts=(0,), fitted_on="a test"),
    )
    noise = np.random.default_rng(1).uniform(-0.2, 0.2, (120, 2, 2, 2))  # Exams, kinds, sides and views.
    raw = 0.4 + 0.15 * cases["cancer"][:, None, None, None] * np.array([0.5, 1])[:, None, None] + noise
    exam, kind, side, view = np.indices(raw.shape).reshape(4, -1)
    images = take(cases, exam) | {
        "kind": np.array(["synthetic", "tomosynthesis"])[kind],
        "laterality": np.array(["L", "R"])[side],
        "view": np.array(["CC", "MLO"])[view],
        "score": line.apply(raw.reshape(-1, 1))[:, 0],
    }
    combined = raw.mean(axis=(1, 3)).max(axis=1)
    reported = cases | {"detection_score": line.apply(combined[:, None])[:, 0]}
    run = save_run(tmp_path, reported, (*IDS, "detection_score"), card("detection", calibration=line))
    save(run / "image_scores.csv", images, (*IDS[:2], "kind", "laterality", "view", "score"))
    result = evaluate_detection(run, frame(cases, (*IDS, "cancer")), options=quick())
    alone = raw.mean(axis=3).max(axis=2)
    for name, scores in (("synthetic 2D", alone[:, 0]), ("3D", alone[:, 1]), ("combined", combined)):
        assert result.metric("auc", f"ours, {name}").value == pytest.approx(
            roc_auc_score(cases["cancer"], scores)
        )


def test_case_definitions_stand_side_by_side():
    cases = detection_cohort(300)
    is_later, has_cancer = np.arange(300) % 3 == 0, cases["cancer"] == 1
    labels = np.where(
        has_cancer,
        np.where(is_later, "pre-index", "index"),
        np.where(is_later, "negative", "confirmed negative"),
    )
    days = np.where(has_cancer, np.where(is_later, 500, 20), np.nan)
    columns = {
        "cancer": np.where(is_later, np.nan, cases["cancer"]),
        "exam_label": labels,
        DAYS[0]: days,
        DAYS[1]: np.nan_to_num(days, nan=900),
    }
    result = evaluate_detection(
        frame(cases, (*IDS, "detection_score")), frame(cases | columns, (*IDS, *columns)), options=quick()
    )
    for name, kept in {
        "index exams vs confirmed negatives": ~is_later,
        "pre-index exams vs confirmed negatives": is_later == has_cancer,
        "index exams vs all negatives": ~(is_later & has_cancer),
    }.items():
        expected = roc_auc_score(has_cancer[kept], cases["detection_score"][kept])
        assert result.metric("auc", subgroup=f"cases={name}").value == pytest.approx(expected)


def test_cancers_whose_finding_has_no_quadrant_are_counted_beside_the_sensitivity():
    cancer = np.arange(40) < 10
    table = pl.DataFrame(
        {"patient_id": np.arange(40).astype(str), "exam_id": np.arange(40).astype(str), "cancer": cancer}
    ).with_columns(
        detection_score=pl.col("cancer").cast(float),
        laterality=pl.when("cancer").then(pl.lit("L")),
        quadrant=pl.when("cancer").then(pl.lit("UOQ")),
        marked_side=pl.lit("L"),
        marked_quadrant=pl.when(pl.int_range(40) >= 4).then(pl.lit("upper_outer")),
    )
    result = evaluate_detection(table, table, options=quick())
    by_side, by_quadrant = (
        result.metric(f"sensitivity_at_specificity_0.9_by_{at}") for at in ("side", "quadrant")
    )
    assert (by_side.value, by_quadrant.value) == (1, 0.6)
    assert "no quadrant in 4 of 10 cancers" in by_quadrant.note
    assert "count as missed" not in by_side.note
