import random
from collections import Counter
from datetime import date, timedelta

import pytest

from mammocast.cohort.patients import Exclusion
from mammocast.cohort.rules import CohortRules
from mammocast.datasets.labelled import read_labelled_images
from mammocast.errors import MammocastError
from mammocast.tables.dialect import Dialect
from mammocast.workflows.build_cohort import build_cohort
from tests.support.cohorts import EXAMS, REGISTRY
from tests.support.downloads import write_dicom
from tests.support.running import mammocast
from tests.support.running import rows as read_rows


def years(row):
    return row["years_to_cancer"], row["years_to_last_followup"]


def detection(row):
    return row["exam_label"], row["cancer"]


@pytest.mark.parametrize(
    ("diagnosed", "months", "cancer"),
    [("2014-11-30", 3, "1"), ("2015-02-28", 3, "1"), ("2015-03-01", 3, ""), ("2015-11-30", 12, "1")],
)
def test_index_window(build, diagnosed, months, cancer):
    row = build(["A,a,2014-11-30,0"], [f"A,{diagnosed},"], rules={"index_months": months})["a"]
    assert row["cancer"] == cancer


@pytest.mark.parametrize(
    ("day", "birads", "label"),
    [
        ("2015-06-15", 1, "pre-index"),
        ("2015-06-16", 1, ""),
        ("2014-06-15", 2, "pre-index"),
        ("2014-06-14", 2, ""),
        ("2015-01-01", 0, ""),
        ("2015-01-01", "", ""),
    ],
)
def test_pre_index_is_counted_from_the_index_exam_and_not_pooled_with_it(build, day, birads, label):
    rows = build([f"A,early,{day},{birads}", "A,index,2016-06-15,0"], ["A,2016-09-01,"])
    assert (detection(rows["early"]), detection(rows["index"])) == ((label, ""), ("index", "1"))


def test_the_pre_index_analysis_swaps_the_positives(build):
    rows = build(
        ["A,a,2015-01-01,1", "A,b,2016-06-15,0"], ["A,2016-07-01,"], rules={"positives": "pre-index"}
    )
    assert (rows["a"]["cancer"], rows["b"]["cancer"]) == ("1", "")


def test_a_diagnostic_exam_dates_a_pre_index_exam_but_is_no_test_exam(build):
    rows = build(["A,a,2015-01-01,1,screening", "A,b,2016-06-15,5,diagnostic"], ["A,2016-07-01,"])
    assert rows["a"]["exam_label"] == "pre-index"
    assert rows["b"]["detection_reason"] == rows["b"]["risk_reason"] == Exclusion.NOT_SCREENING


@pytest.mark.parametrize(
    ("later", "is_confirmed"),
    [
        pytest.param(["2015-10-10,1"], True, id="9 months"),
        pytest.param(["2015-10-09,1"], False, id="a day short"),
        pytest.param(["2018-04-10,2"], True, id="39 months"),
        pytest.param(["2018-04-11,2"], False, id="a day over"),
        pytest.param(["2016-01-10,0", "2017-01-10,1"], False, id="next screen recalled"),
        pytest.param(["2016-01-10,"], False, id="next screen without BI-RADS"),
        pytest.param(["2015-03-01,3,diagnostic", "2016-01-10,1"], True, id="diagnostic exam between"),
    ],
)
def test_confirmed_negative(build, later, is_confirmed):
    exams = ["A,a,2015-01-10,1", *(f"A,{number},{cells}" for number, cells in enumerate(later))]
    assert (detection(build(exams, ["A,,2021-01-01"])["a"]) == ("confirmed negative", "0")) == is_confirmed


def test_looser_negatives(build):
    exams, registry = ["A,a,2015-01-10,1", "B,b,2015-01-10,"], ["A,,2021-01-01", "B,,2021-01-01"]
    for negatives, expected in {"confirmed": ("", ""), "all": ("0", ""), "cancer-free": ("0", "0")}.items():
        rows = build(exams, registry, rules={"negatives": negatives})
        assert (rows["a"]["cancer"], rows["b"]["cancer"]) == expected


@pytest.mark.parametrize(
    ("record", "expected", "reason"),
    [
        ("2015-03-10,", ("0", "0"), ""),
        ("2016-03-09,", ("0", "0"), ""),
        ("2016-03-10,", ("1", "1"), ""),
        ("2022-04-01,", ("7", "7"), ""),
        ("2018-04-01,2016-01-01", ("3", "3"), ""),
        (",2016-03-10", ("", "1"), ""),
        (",2016-03-09", ("", ""), Exclusion.UNDER_A_YEAR),
        (",2015-03-09", ("", ""), Exclusion.FOLLOW_UP_BEFORE_EXAM),
        (",", ("", ""), Exclusion.NO_FOLLOW_UP),
        ("2015-03-09,2021-01-01", ("", ""), Exclusion.KNOWN_CANCER),
        ("2009-01-01,2021-01-01", ("", ""), Exclusion.PRIOR_CANCER),
        ("unknown,2021-01-01", ("", ""), Exclusion.UNDATED_CANCER),
        (",2021-01-01,malignant", ("", ""), Exclusion.UNDATED_CANCER),
        ("2016-01-01,2021-01-01,other cancer", ("", ""), Exclusion.OTHER_CANCER),
        ("2016-01-01,2021-01-01,benign", ("", "5"), ""),
    ],
)
def test_risk_years(build, record, expected, reason):
    row = build(["A,a,2015-03-10,1"], [f"A,{record}"], rules={"negatives": "all"})["a"]
    assert (years(row), row["risk_reason"]) == (expected, reason)
    if reason not in ("", Exclusion.UNDER_A_YEAR):
        assert row["cancer"] == ""


def test_secondary_risk_analyses(build):
    exams = ["A,a,2015-01-01,0", "B,b,2015-01-01,1", "C,c,2015-01-01,0", "D,d,2015-01-01,0"]
    registry = ["A,2015-07-01,", "B,2015-07-01,", "C,2015-07-02,", "D,2016-01-02,"]
    for rule, value, kept in (("exclude_cancers_within", 6, "cd"), ("exclude_screen_positive", True, "bd")):
        rows = build(exams, registry, rules={rule: value})
        assert "".join(exam for exam in rows if rows[exam]["years_to_cancer"]) == kept


def test_several_diagnoses(build):
    header = "patient_id,diagnosis_date,last_followup_date,laterality,size_mm,subtype,grade,vital_status"
    rows = build(
        ["A,first,2010-01-01,0", "A,staging,2010-02-10,4", "A,second,2016-01-01,0", "B,b,2010-01-01,1"],
        [
            "A,2016-02-01,,left,9,lobular,1,alive",
            "A,2010-02-01,,L,12,ductal,2,alive",
            "A,2010-03-01,,R,20,ductal,2,alive",
            "B,,2020-01-01,,,,,alive",
        ],
        headers=(EXAMS, header),
        rules={"training": True},
    )
    tumours = {exam: [row[name] for name in header.split(",")[3:-1]] for exam, row in rows.items()}
    assert tumours["first"] == ["B", "20", "ductal", "2"]
    assert tumours["second"] == ["L", "9", "lobular", "1"]
    assert tumours["b"] == tumours["staging"] == [""] * 4
    assert rows["staging"]["detection_reason"] == Exclusion.KNOWN_CANCER
    assert "vital_status" not in rows["b"]


def test_a_tumour_without_a_date_or_a_birads_6_is_not_cancer_free(build):
    rows = build(
        ["A,a,2015-01-01,1", "B,b,2015-01-01,1", "B,c,2017-01-01,6", "C,d,2015-01-01,1"],
        ["A,,2020-01-01,14", "B,,2020-01-01,", "C,,2020-01-01,"],
        headers=(EXAMS, "patient_id,diagnosis_date,last_followup_date,size_mm"),
    )
    assert [row["risk_reason"] for row in rows.values()] == [Exclusion.UNDATED_CANCER] * 3 + [""]


def test_a_history_reported_at_an_exam(build):
    rows = build(
        ["A,a,2012-01-01,1,no", "A,b,2015-01-01,1,yes", "A,c,2016-01-01,1,", "B,d,2015-01-01,1,no"],
        ["A,,2020-01-01", "B,,2020-01-01"],
        headers=("patient_id,exam_id,exam_date,birads,prior_breast_cancer", REGISTRY),
    )
    reasons = [Exclusion.UNDATED_CANCER, Exclusion.PRIOR_CANCER, Exclusion.PRIOR_CANCER, ""]
    assert [row["risk_reason"] for row in rows.values()] == reasons
    assert [row["exam_label"] for row in rows.values()] == ["", "", "", "negative"]


def test_absence_from_the_registry_is_unknown_until_it_is_said_to_be_complete(build):
    exams, registry = ["A,a,2015-01-01,1", "B,b,2015-01-01,1"], ["B,,2016-06-01"]
    assert build(exams, registry)["a"]["risk_reason"] == Exclusion.NOT_IN_REGISTRY
    rows = build(exams, registry, registry_complete_until=date(2018, 6, 1))
    assert [years(rows[exam]) for exam in "abz"] == [("", "3"), ("", "1"), ("", "8")]


def test_lost_leading_zeros_do_not_make_a_cancer_free_patient(build):
    exams, registry = ["007,a,2015-01-01,0"], ["7,2015-02-01,"]
    with pytest.raises(MammocastError, match=r"'7' where the exams have '007'.*loose_ids"):
        build(exams, registry, registry_complete_until=date(2020, 1, 1))
    row = build(exams, registry, loose_ids=True)["a"]
    assert (row["patient_id"], row["cancer"]) == ("007", "1")
    with pytest.raises(MammocastError, match="could be '007' or '07'"):
        build([*exams, "07,b,2015-01-01,0"], registry, loose_ids=True)


@pytest.mark.parametrize(
    ("exams", "registry", "message"),
    [
        ([EXAMS, "A,a,2015-01-01", "A,a,2015-01-02"], [REGISTRY, "A,,2020-01-01"], "another exam_date"),
        ([EXAMS, "A,a,2015-01-01"], [REGISTRY, "B,,2020-01-01"], "No patient of the exams"),
        ([EXAMS, "A,a,2015-01-01"], [REGISTRY, "1.23457E+11,,2020-01-01"], "rounded"),
        ([EXAMS, "A,a,2015-01-01"], [REGISTRY, "A,01/02/2016,"], "date_order"),
        ([EXAMS, "A,a,2015-01-01"], [REGISTRY, "A,,2015-02-01"], "Every exam is excluded"),
        ([EXAMS, "A,a,2015-01-01"], ["patient_id,diagnosis_date", "A,2016-01-01"], "complete_until"),
        ([EXAMS, "A,a,2015-01-01"], [f"{REGISTRY},cancer", "A,2016-01-01,,,no"], "no cancer"),
        (
            [EXAMS, "A,a,2015-01-01"],
            ["patient_id,diagnosis_date,last_followup_date,Result", "A,2016-01-01,,Benign"],
            '"pathology": "Result"',
        ),
        (
            ["patient_id,exam_date,split_group", "A,2015-01-01,train", "A,2016-01-01,test"],
            [REGISTRY, "A,,2020-01-01"],
            "both test and train",
        ),
    ],
)
def test_mistakes_stop_the_run(table, tmp_path, exams, registry, message):
    with pytest.raises(MammocastError, match=message):
        build_cohort(table("exams.csv", *exams), table("registry.csv", *registry), tmp_path / "out.csv")
    assert not list(tmp_path.glob("out*"))


def test_an_id_in_wide_digits_does_not_make_a_cancer_free_patient(build):
    with pytest.raises(MammocastError, match="where the exams have '12'"):
        build(["12,a,2015-01-01,0"], ["\uff11\uff12,2015-02-01,"], registry_complete_until=date(2020, 1, 1))


def test_a_placeholder_for_one_exams_date_affects_only_that_exam(build, table):
    exams, registry = ["A,a,19000101,1", "A,b,2015-01-01,1"], ["A,,2020-01-01"]
    rows = build(exams, registry)
    assert [rows[exam]["risk_reason"] for exam in "ab"] == [Exclusion.NO_DATE, ""]
    with pytest.raises(MammocastError, match="nothing else names the exam"):
        build(exams, registry, birads=table("b.csv", "patient_id,exam_date,birads", "A,1900-01-01,1"))


def test_an_input_is_never_overwritten(table, tmp_path):
    exams, registry = (
        table("e.csv", EXAMS, "A,a,2015-01-01"),
        table("r_excluded.csv", REGISTRY, "A,,2020-01-01"),
    )
    for out in (exams, tmp_path / "r.csv"):
        with pytest.raises(MammocastError, match="is an input"):
            build_cohort(exams, registry, out)


def test_scores_files_and_notes_are_no_subgroups(build):
    header = "patient_id,exam_id,exam_date,views_scored,detection_score,risk_5y,file_path,notes,race,kvp"
    rows = build(
        ["A,a,2015-01-01,4,0.1,0.2,x,hi,Asian,28", "A,a,2015-01-01,4,0.1,0.2,y,,,30", "A,b,2016-01-01,3"],
        ["A,,2020-01-01"],
        headers=(header, REGISTRY),
    )
    assert list(rows["a"])[-2:] == ["birads", "race"]
    assert (rows["a"]["race"], rows["b"]["risk_reason"]) == ("Asian", Exclusion.INCOMPLETE)


def test_birads_from_another_table(build, table):
    birads = table(
        "birads.csv",
        "MRN;Accession Number;Exam Date;Assessment",
        "A;A1;10.01.2015;BI-RADS 1",
        "A;A2;20.01.2016;2",  # not among the exams, but confirms the first
        "B;B1;10.01.2015;1",
        "B;B1;10.01.2015;0",
        "C;other;10.01.2015;4",
    )
    rows = build(
        ["A,a,A1,2015-01-10", "B,b,,2015-01-10", "C,c,C1,2015-01-10"],
        ["A,,2020-01-01", "B,,2020-01-01", "C,,2020-01-01"],
        headers=("patient_id,exam_id,accession_number,exam_date", "PatID,diagnosis_date,last_followup_date"),
        birads=birads,
        dialect=Dialect({"patient_id": "MRN|PatID", "birads": "Assessment"}),
    )
    assert [row["birads"] for row in rows.values()] == ["1", "0", ""]
    assert detection(rows["a"]) == ("confirmed negative", "0")


def test_two_sources_of_birads_must_agree_and_a_mapping_must_apply(build, table):
    with pytest.raises(MammocastError, match="list of exams says 1"):
        build(["A,a,2015-01-10,1"], ["A,,2020-01-01"], birads=table("b.csv", "exam_id,birads", "a,0"))
    with pytest.raises(MammocastError, match="applies to no table"):
        build(["A,a,2015-01-10,1"], ["A,,2020-01-01"], dialect=Dialect({"size_mm": "Sise"}))


@pytest.mark.parametrize(("biopsied", "expected"), [(10, (3, 30)), (2, (2, 20))])
def test_benigns_are_mixed_in_at_one_to_ten(build, biopsied, expected):
    exams = [f"P{n},{n}-{year},{year}-01-01,1" for n in range(35) for year in (2014, 2015)]
    exams += [f"P{n},{n}-recall,2016-01-01,0" for n in range(biopsied)]
    registry = [f"P{n},2016-02-01,2020-01-01,benign" for n in range(35)]
    kept = [row for row in build(exams, registry, rules={"benigns": True}).values() if row["cancer"]]
    labels = Counter(row["exam_label"] for row in kept)
    assert (labels["benign"], labels["confirmed negative"]) == expected
    assert len({row["patient_id"] for row in kept}) == len(kept)


def test_training_takes_every_exam_and_a_fifteen_month_window(build):
    exams = ["A,a,2014-09-30,1", "A,b,2014-10-01,1", "A,c,2015-12-20,5,diagnostic", "A,d,2018-01-01,1"]
    exams += ["B,e,2014-01-01,1", "B,f,2015-01-01,2", "B,g,2015-06-01,1,diagnostic"]
    rows = build(exams, ["A,2016-01-01,2020-06-01", "B,,2020-01-01"], rules={"training": True})
    assert [rows[exam]["cancer"] for exam in "abcdefg"] == ["", "1", "1", "", "0", "0", ""]
    assert years(rows["d"]) == ("", "2")  # a prior cancer is excluded from test data only


def random_cohort(seed):
    draw = random.Random(seed)
    exams, registry = [], []
    for patient in range(300):
        days = [date(2010, 1, 1) + timedelta(draw.randrange(2200)) for _ in range(draw.randint(1, 6))]
        exams += [f"P{patient},{patient}-{n},{day},{draw.choice('0112')}" for n, day in enumerate(days)]
        diagnosed = draw.choice(days) + timedelta(draw.randrange(-50, 150)) if draw.random() < 0.4 else ""
        registry.append(f"P{patient},{diagnosed},{days[0] + timedelta(draw.randrange(-99, 3000))}")
    return exams, registry


def test_a_random_cohort_keeps_the_papers_rules(build):
    exams, registry = random_cohort(0)
    rules = {"split": (50, 20, 30)}
    rows = build(exams, registry, rules=rules)
    assert rows == build(exams[::-1] + exams[:50], registry[::-1] * 2, rules=rules)
    assert rows != build(exams, registry, rules=rules | {"seed": 1})
    assert len(rows) == len(exams) + 1
    assert len({(row["patient_id"], row["split_group"]) for row in rows.values()}) == 301
    tested = [row for row in rows.values() if row["split_group"] != "train" and row["exam_label"]]
    assert {row["exam_label"] for row in tested} == {"index", "pre-index", "confirmed negative", "negative"}
    assert max(Counter((row["patient_id"], row["exam_label"] == "pre-index") for row in tested).values()) == 1
    for row in rows.values():
        assert bool(row["cancer"]) != bool(row["detection_reason"])
        assert bool(row["years_to_last_followup"]) != bool(row["risk_reason"])
        assert "-" not in "".join(years(row))
        assert years(row) != ("", "0")


def test_from_dicom_to_a_table_that_training_reads(table, tmp_path):
    for patient in "AB":
        for side in "LR":
            write_dicom(tmp_path / "pacs" / f"{patient}{side}.dcm", patient=patient, side=side, view="CC")
    registry = table("r.csv", f"{REGISTRY},laterality", "A,2015-02-01,,,R", "B,,2020-01-01")
    rules = CohortRules(negatives="cancer-free", training=True)
    cohort = build_cohort(
        tmp_path / "pacs", registry, rules=rules, images_out=tmp_path / "train" / "images.csv"
    )
    assert [one.risk.exclusion for one in cohort.exams] == [Exclusion.INCOMPLETE] * 2
    images, skipped = read_labelled_images([tmp_path / "train"])
    assert {one.image.source.path.stem: one.pathology for one in images} == {
        **{"AL": None, "AR": "malignant"},
        **{"BL": "normal", "BR": "normal"},
    }
    assert not skipped


def test_the_command_prints_a_flow_chart_that_adds_up(table, tmp_path):
    exams, registry = random_cohort(1)
    arguments = [table("e.csv", EXAMS, *exams), "--registry", table("r.csv", REGISTRY, *registry[5:])]
    result = mammocast("cohort", "build", *arguments, "-o", tmp_path / "o.csv")
    assert result.status == 0
    chart = (tmp_path / "o_flow.txt").read_text()
    assert chart in result.output
    assert "--registry-complete-until" in chart
    rows = read_rows(tmp_path / "o.csv")
    for section, column in zip(chart.split("\n\n"), ("cancer", "years_to_last_followup"), strict=False):
        excluded = sum(int(line.split()[1]) for line in section.splitlines() if "|-" in line)
        assert excluded == sum(not row[column] for row in rows)
        assert f"v\n  {len(exams) - excluded} exams" in section


def test_a_registry_as_a_spreadsheet_saves_it(table, tmp_path):
    registry = tmp_path / "registry.csv"
    lines = [
        "Krebsregister Zürich",
        "",
        "Patient ID;Diagnosis Date;Last Followup Date;Size (mm)",
        "007;03.02.2015;25.01.2019;12,5 mm",
    ]
    registry.write_bytes("\r\n".join(lines).encode("cp1252"))
    exams = table("exams.csv", "patient_id;exam_date;birads;age", "007;2015-02-01;0;51,5", "Total;;10;51,5")
    (one,) = build_cohort(exams, registry).exams
    assert one.exam.subgroups == ("51.5",)
    assert (one.detection.label, one.tumour) == ("index", {"size_mm": "12.5"})
