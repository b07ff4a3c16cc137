"""Options, comparators, subgroups, and how exams that are left out are counted."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from mammocast import MammocastError, Options, evaluate_detection, evaluate_readers, evaluate_risk
from tests.support.simulated import IDS, RISKS, detection_cohort, frame, quick, reader_study, risk_cohort

CASES = detection_cohort(300, exams_each=2)
CANCER, SCORE = CASES["cancer"] == 1, CASES["detection_score"]
SCORES = frame(CASES, (*IDS, "detection_score"))


def outcomes_with(**columns):
    return frame(CASES | columns, (*IDS, "cancer", *columns))


def test_options_take_what_the_command_takes():
    typed = Options(
        specificity="0.95", threshold=["tc=0.2"], where="birads=1,2", size_shares="25/25/25/25", recalled="1"
    )
    assert typed == Options(
        specificity=0.95, threshold={"tc": 0.2}, where={"birads": [1, 2]}, size_shares=[25] * 4, recalled=1
    )
    assert (typed.specificity, Options(threshold=0.3).threshold) == ((0.95,), {"": 0.3})
    assert Options(reference="race=White", rule_out="0.5") == Options(
        reference={"race": "White"}, rule_out=[0.5]
    )


@pytest.mark.parametrize(
    "wrong",
    [
        {"specificity": 95},
        {"sensitivity": "high"},
        {"threshold": {"ai": "x"}},
        {"threshold": float("nan")},
        {"where": "North"},
        {"resamples": 100.5},
        {"resamples": None},
        {"seed": -1},
        {"per_breast": "no"},
        {"endpoint": "dcis"},
        {"weight": ["a", "b"]},
        {"size_shares": (0.49, 0.25, 0.11, 0.15)},
        {"exclude_cancers_within": 60},
        {"rule_out": [60]},
        {"rule_out": None},
        {"capacity": []},
        {"margin": float("nan")},
        {"horizon": 6},
        {"horizon": True},
        {"reference": "White"},
    ],
    ids=str,
)
def test_a_wrong_option_is_named_by_its_keyword(wrong):
    with pytest.raises(MammocastError, match=f"`{next(iter(wrong))}` is"):
        Options(**wrong)


@pytest.mark.parametrize("asked", [(), "tc", "tc_risk_5y"])
@pytest.mark.parametrize("table", ["scores", "outcomes"])
def test_a_five_year_risk_is_a_comparator_in_either_table(table, asked):
    cases = risk_cohort(300, rate=0.05)
    cases["tc_risk_5y"] = cases["tc"] / 100
    columns = {"scores": [*IDS, *RISKS], "outcomes": [*IDS, "days_to_cancer", "days_to_last_followup"]}
    columns[table].append("tc_risk_5y")
    options = quick(score=asked, threshold={"tc_risk_5y": 0.15})
    result = evaluate_risk(*(frame(cases, names) for names in columns.values()), options=options)
    assert result.models == ["scores", "tc"]
    assert result.metric("mean_predicted_5y", "tc").value == pytest.approx(cases["tc_risk_5y"].mean())


def test_density_and_yes_or_no_can_be_scores():
    outcomes = outcomes_with(
        birads_density=np.char.upper(CASES["density"]), lump=np.where(SCORE > 0.3, "Yes", "no")
    )
    result = evaluate_detection(SCORES, outcomes, options=quick(score=["birads_density", "lump"]))
    grades = np.searchsorted(list("abcd"), CASES["density"])
    assert result.metric("auc", "birads_density").value == pytest.approx(roc_auc_score(CANCER, grades))
    assert result.metric("auc", "lump").value == pytest.approx(roc_auc_score(CANCER, SCORE > 0.3))
    assert "categories" in result.metric("observed_over_expected", "birads_density").note


def subgroup_sizes(result):
    return {
        metric.subgroup: metric.n
        for metric in result.metrics
        if metric.metric == "auc" and metric.subgroup != "all"
    }


def test_dates_fall_into_years_numbers_into_quartiles_and_the_scores_can_name_subgroups():
    scores = SCORES.with_columns(station=pl.Series(["A", "B"] * 150))
    options = quick(by=["exam_date", "bmi", "station"])
    sizes = subgroup_sizes(
        evaluate_detection(scores, outcomes_with(bmi=np.arange(300) + 100), options=options)
    )
    years = Counter(f"exam_date={day[:4]}" for day in CASES["exam_date"])
    assert sizes.items() >= {**years, "station=A": 150, "bmi=under 175": 75}.items()


def test_ten_races_are_subgroups_by_default():
    outcomes = outcomes_with(race=[f"race {number % 10}" for number in range(300)])
    assert (
        list(subgroup_sizes(evaluate_detection(SCORES, outcomes, options=quick(by=()))).values()) == [30] * 10
    )


@pytest.mark.parametrize(("column", "by"), [("dataset", "none"), ("archive", "archive"), ("site", ())])
def test_cancers_and_controls_from_different_sources_are_shown_and_warned_of(column, by):
    result = evaluate_detection(
        SCORES, outcomes_with(**{column: np.where(CANCER, "DDSM", "local")}), options=quick(by=by)
    )
    assert subgroup_sizes(result) == {f"{column}=DDSM": CANCER.sum(), f"{column}=local": (~CANCER).sum()}
    assert any("may measure the source" in warning for warning in result.warnings)


def test_the_summary_names_the_rows_chosen_and_counts_exams_and_patients():
    result = evaluate_detection(
        SCORES, outcomes_with(site=np.repeat(["North", "South"], 150)), options=quick(where={"site": "North"})
    )
    women = len(set(CASES["patient_id"][:150][CANCER[:150]]))
    assert result.summary == (
        f"150 exams of 75 patients, including {CANCER[:150].sum()} exams of {women} patients with cancer, "
        "where site = North"
    )


def test_rows_that_a_column_of_the_scores_rules_out_are_not_called_unscored():
    scores = SCORES.with_columns(station=pl.Series(["A", "B"] * 150))
    result = evaluate_detection(scores, outcomes_with(), options=quick(where={"station": "A"}))
    assert Counter(case.reason.code for case in result.left_out) == {"outside_where": 150}


def test_a_stray_exam_counts_once_and_a_stray_breast_counts_on_its_own():
    other = frame(CASES, ("exam_id", "other_score"))
    result = evaluate_detection([SCORES, other], outcomes_with().head(275), options=quick())
    assert Counter(case.reason.code for case in result.left_out) == {"not_joined": 25}

    breasts = frame(
        CASES | {"exam_id": CASES["patient_id"], "laterality": ["L", "R"] * 150},
        ("exam_id", "laterality", "cancer", "detection_score"),
    )
    result = evaluate_detection(breasts, breasts.head(282), options=quick(per_breast=True))
    assert Counter(case.side for case in result.left_out) == {"L": 9, "R": 9}


def test_each_woman_without_a_gail_risk_has_her_own_reason():
    cases = risk_cohort(100, exams_each=1, rate=0.1)
    cases["age_years"][:3] = 19
    factors = frame(
        cases | {"brca": ["untested"] * 3 + ["brca1"] * 2 + ["negative"] * 95},
        ("exam_id", "age_years", "brca"),
    )
    table = frame(cases, (*IDS, *RISKS, "days_to_cancer", "days_to_last_followup"))
    result = evaluate_risk(table, table, risk_factors=factors.head(99), options=quick())
    assert Counter(case.reason.partition(": ")[2] for case in result.left_out) == {
        "it is meant for ages from 20 to under 90": 3,
        "it is not meant for women with a BRCA mutation": 2,
        "she has no row of risk factors": 1,
    }


def test_an_image_table_is_an_outcomes_table():
    images = pl.concat(
        [
            frame(
                CASES
                | {
                    "laterality": [side] * 300,
                    "pathology": np.where(CANCER & (side == "L"), "malignant", "normal"),
                },
                ("patient_id", "exam_id", "laterality", "pathology"),
            )
            for side in "LR"
        ]
    ).with_columns(view=pl.lit("CC"))
    assert evaluate_detection(SCORES, images, options=quick()).metric("auc").value == pytest.approx(
        roc_auc_score(CANCER, SCORE)
    )


def test_a_subgroup_without_cancers_has_a_mean_readers_specificity_and_arbiters_are_not_readers():
    readings = frame(reader_study(CASES, readers=3), ("reader_id", "exam_id", "birads"))
    readings = readings.with_columns(role=pl.Series(np.repeat(["first", "second", "arbiter"], 300)))
    in_van = ~CANCER & (np.arange(300) < 100)
    outcomes = outcomes_with(unit=np.where(in_van, "van", "hospital"))
    result = evaluate_readers([], outcomes, readings=readings, options=quick(by="unit"))
    cleared = readings["birads"].to_numpy().reshape(3, 300)[:2, in_van] < 3
    assert result.metric("specificity", "mean reader", "unit=van").value == pytest.approx(cleared.mean())
