import random
from datetime import date, timedelta

import pandas as pd
import polars as pl
import pytest

from mammocast.cohort.outcome_columns import cancer_labels, detection_modes, exclusion_reasons, recalls
from mammocast.cohort.outcomes import JoinRules, Outcomes
from mammocast.cohort.patients import Exclusion
from mammocast.cohort.rules import CohortRules
from mammocast.errors import MammocastError
from mammocast.workflows.build_cohort import build_cohort
from tests.support.cohorts import EXAMS, REGISTRY
from tests.support.running import rows as read_rows

CONSECUTIVE = {"design": "consecutive"}
SIDED = "patient_id,diagnosis_date,last_followup_date,laterality"


def screens(rows):
    return {
        exam: (row["cancer"], row["recalled"], row["detection_mode"])
        for exam, row in rows.items()
        if exam != "z"
    }


def test_every_screen_is_kept_with_its_recall_and_mode_of_detection(build):
    exams = ["A,a1,2013-01-01,1", "A,a2,2014-02-01,2", "A,a3,2015-03-01,0", "B,b,2015-01-01,1"]
    exams += ["C,c,2015-01-01,0", "D,d,2015-01-01,", "E,e,2015-01-01,1"]
    registry = ["A,2015-04-01,", "B,2016-01-01,", "C,,2020-01-01", "D,2015-02-01,", "E,2016-01-02,"]
    assert screens(build(exams, registry, rules=CONSECUTIVE)) == {
        "a1": ("0", "0", ""),
        "a2": ("0", "0", "next round"),
        "a3": ("1", "1", "screen-detected"),
        "b": ("1", "0", "interval"),
        "c": ("0", "1", ""),
        "d": ("1", "", ""),
        "e": ("0", "0", ""),
    }
    longer = screens(build(exams, registry, rules=CONSECUTIVE | {"cancer_months": 24}))
    assert (longer["a2"], longer["e"]) == (("1", "0", "next round"), ("1", "0", "interval"))


def test_a_work_up_is_no_second_screen(build):
    rows = build(["A,screen,2015-01-01,0", "A,again,2015-01-20,5"], ["A,2015-02-01,"], rules=CONSECUTIVE)
    assert (rows["screen"]["detection_mode"], rows["again"]["detection_exclusion"]) == (
        "screen-detected",
        Exclusion.WORK_UP,
    )


@pytest.mark.parametrize("options", [{}, {"registry_complete_until": "2020-01-01"}])
def test_the_latest_screens_are_left_out_with_or_without_cancer(build, options):
    exams = ["A,a,2019-06-01,0", "B,b,2019-06-01,1", "C,c,2015-01-01,1"]
    rows = build(exams, ["A,2019-07-01,", "B,,2020-01-01", "C,,2015-12-31"], rules=CONSECUTIVE, **options)
    reasons = [rows[exam]["detection_exclusion"] for exam in "abc"]
    assert reasons == [Exclusion.PAST_THE_REGISTRY] * 2 + [Exclusion.FOLLOW_UP_TOO_SHORT]


@pytest.mark.parametrize(
    "rules", [{"cancer_months": 24}, CONSECUTIVE | {"negatives": "all"}, {"design": "all"}]
)
def test_a_rule_of_the_other_design_is_refused(rules):
    with pytest.raises(MammocastError, match="`design` is"):
        CohortRules(**rules)


@pytest.mark.parametrize(
    ("rules", "kind", "by_reading"),
    [
        ({}, "matched", True),
        ({"negatives": "cancer-free"}, "matched", False),
        (CONSECUTIVE, "consecutive", False),
    ],
)
def test_a_table_shows_its_design_even_without_the_columns_that_record_it(table, rules, kind, by_reading):
    exams = table(
        "e.csv", EXAMS, "A,a,2015-01-01,0", "B,b,2015-01-01,1", "B,c,2016-01-01,1", "C,d,2015-01-01,0"
    )
    registry = table("r.csv", REGISTRY, "A,2015-02-01,", "B,,2020-01-01", "C,,2020-01-01")
    cohort = build_cohort(exams, registry, rules=CohortRules(**rules, exclude_cancers_within=6))
    outcomes = Outcomes(cohort, JoinRules())
    design = outcomes.design
    assert (design.kind, design.controls_chosen_by_reading, design.excluded_cancer_months) == (
        kind,
        by_reading,
        6,
    )
    assert exclusion_reasons(outcomes, "risk") == [Exclusion.EARLY_CANCER, "", "", ""]
    assert recalls(outcomes).tolist() == [1, 0, 0, 1]
    assert detection_modes(outcomes)[0] == (None if kind == "matched" else "screen-detected")
    as_first_released = Outcomes(cohort.to_polars().drop("design", "design_rules"), JoinRules()).design
    assert as_first_released.is_enriched == (kind == "matched")
    assert as_first_released.controls_chosen_by_reading == by_reading


def programme(ends_at_last_visit):
    """Women stop attending, and the registry goes on finding their cancers."""
    draw, exams, registry = random.Random(0), [], []
    for woman in range(200):
        days = [date(2010 + year, 3, 1) for year in range(draw.randint(1, 6))]
        exams += [f"P{woman},{woman}-{day},{day},1" for day in days]
        diagnosed = days[-1] + timedelta(draw.randrange(1, 2000)) if woman % 8 == 0 else ""
        registry.append(
            f"P{woman},{diagnosed},{diagnosed or (days[-1] if ends_at_last_visit else '2022-12-31')}"
        )
    return exams, registry


def test_follow_up_that_may_be_only_the_last_visit_is_asked_about(build):
    truth, complete = build(*programme(False)), {"registry_complete_until": date(2022, 12, 31)}
    for options in ({}, complete):
        with pytest.raises(MammocastError, match="What does last_followup_date mean"):
            build(*programme(True), **options)
    with pytest.raises(MammocastError, match="registry_complete_until"):
        build(*programme(True), followup_means="last-visit")
    answered = build(*programme(True), followup_means="last-visit", **complete)
    assert answered | {"z": None} == truth | {"z": None}
    assert build(*programme(True), followup_means="end-of-follow-up")["1-2010-03-01"] != truth["1-2010-03-01"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("day", ["2015-01-01", "2015-01-12"])
def test_the_index_exam_is_the_screen(build, seed, day):
    header = "patient_id,exam_id,exam_date,views_scored"
    exams = [f"A,1-spot,{day},1", "A,2-screen,2015-01-01,4"]
    rows = build(exams, ["A,2015-02-01,,L"], headers=(header, SIDED), rules={"seed": seed})
    assert (rows["2-screen"]["cancer"], rows["1-spot"]["detection_exclusion"]) == ("1", Exclusion.WORK_UP)


@pytest.mark.parametrize("rules", [{}, {"seed": 1}, {"training": True}, CONSECUTIVE])
def test_no_exam_without_the_cancers_side_is_a_cancer(build, rules):
    header = "patient_id,exam_id,exam_date,views_scored,left_score,right_score"
    exams = ["A,left,2015-01-01,2,0.1,", "A,right,2015-01-01,2,,0.9", "B,healthy,2015-01-01,2,0.1,"]
    rows = build(exams, ["A,2015-02-01,,R", "B,2015-02-01,,R"], headers=(header, SIDED), rules=rules)
    assert [row["cancer"] for row in rows.values()] == ["", "1", ""]
    assert rows["healthy"]["detection_exclusion"] == Exclusion.OTHER_BREAST


def test_studies_of_one_visit_are_one_exam_that_any_of_their_ids_finds(build, tmp_path):
    header = "patient_id,exam_id,accession_number,exam_date,laterality,view"
    exams = [
        f"A,1.2.{at},X1,2015-01-01,{side},{view}" for at, side in enumerate("LR") for view in ("CC", "MLO")
    ]
    (row,) = build(exams, ["A,2015-02-01,,R"], headers=(header, SIDED)).values()
    assert (row["cancer"], row["years_to_cancer"], row["study_uids"]) == ("1", "0", "1.2.0 | 1.2.1")
    outcomes = Outcomes(tmp_path / "outcomes.csv", JoinRules())
    assert outcomes.link(JoinRules().read(pl.DataFrame({"exam_id": ["1.2.1"]}), ())).exams.tolist() == [0]


def test_a_joined_exams_score_finds_outcomes_that_name_any_of_its_studies():
    scores = pl.DataFrame({"exam_id": ["a", "c", "e"], "study_uids": ["a | b", "c | d", "e | f"]})
    outcomes = Outcomes(pl.DataFrame({"exam_id": list("bcdef"), "cancer": [1, None, 1, 0, 1]}), JoinRules())
    link = outcomes.link(JoinRules().read(scores, ()))
    assert [outcomes.exams[at].exam_id for at in link.exams] == ["b", "d"]
    assert [exam.exam_id for exam, _ in link.strays] == ["e"]


def test_frames_go_in_and_a_typed_frame_comes_out(tmp_path):
    exams = pd.DataFrame(
        {
            "patient_id": [7.0, 8.0],
            "exam_date": pd.to_datetime(["2015-01-01", "2015-01-02"]),
            "recalled": [True, False],
            "site": ["007", "008"],
            "age": ["51", "n/a"],
        }
    )
    registry = pl.DataFrame(
        {
            "patient_id": [7, 8],
            "diagnosis_date": [date(2015, 2, 1), None],
            "last_followup_date": [None, date(2020, 1, 1)],
            "subtype": ["DCIS", None],
            "sampling_weight": [1.0, 12.5],
        }
    )
    frame = build_cohort(exams, registry, tmp_path / "out.csv", rules=CohortRules(**CONSECUTIVE)).to_pandas()
    assert list(frame) == list(read_rows(tmp_path / "out.csv")[0])
    shown = frame[["patient_id", "cancer", "recalled", "site", "sampling_weight"]]
    assert shown.to_numpy().tolist() == [["7", 1, 1, "007", 1.0], ["8", 0, 0, "008", 12.5]]
    assert (frame["subtype"][0], frame["age"].mean()) == ("DCIS", 51)
    assert Outcomes(frame, JoinRules()).design.kind == "consecutive"


def test_an_image_tables_pathology_gives_each_exams_cancer():
    images = pl.DataFrame(
        {"exam_id": list("aabbc"), "pathology": ["normal", "Malignant", "benign", "normal", None]}
    )
    assert str(cancer_labels(Outcomes(images, JoinRules())).tolist()) == "[1.0, 0.0, nan]"


@pytest.mark.parametrize(
    ("column", "cells", "wanted", "kept"),
    [
        ("birads", ["1", "2.0", "0", "BI-RADS 2"], "1,2", [0, 1, 3]),
        ("birads", ["4a", "4b", "5"], "4", [0, 1]),
        ("site", ["Leeds, West", "West", "Leeds"], "leeds, west", [0]),
        ("site", ["North", "South", "East"], "north, east", [0, 2]),
    ],
)
def test_where_takes_several_values(column, cells, wanted, kept):
    rules = JoinRules(where={column: wanted})
    assert rules.kept_rows(rules.read(pl.DataFrame({column: cells}), ())) == kept


def test_for_risk_a_cancer_after_the_registry_is_complete_is_censored_like_other_womens_follow_up(build):
    exams, registry = ["A,a,2015-01-01,1", "B,b,2015-01-01,1"], ["A,2019-03-01,", "B,,2020-01-01"]
    rows = build(exams, registry, registry_complete_until="2018-06-01")
    assert [(rows[name]["years_to_cancer"], rows[name]["years_to_last_followup"]) for name in "ab"] == [
        ("", "3")
    ] * 2
