"""A patient's other exams on an exam's page."""

import json
from contextlib import nullcontext
from datetime import date

import pytest
from playwright.sync_api import expect

from mammocast import predict
from mammocast.exams.exam import Identity
from mammocast.exams.results import ExamResult
from mammocast.reports.history import history_script, visit_of_row, write_histories
from tests.support.dicom import FOUR_VIEWS, write_exam
from tests.support.orthanc import AUTHORIZATION, Orthanc
from tests.support.report import Boxer, follow, middle, outline_of, printed_pages


def listed(script):
    return json.loads(script.partition(" = ")[2].rstrip(";"))


def add_exam(folder, year, views=FOUR_VIEWS, **tags):
    tags = {
        "StudyInstanceUID": f"1.2.{year}",
        "StudyDate": f"{year}0102",
        "ImagerPixelSpacing": [0.9] * 2,
    } | tags
    write_exam(folder / "in" / tags["StudyInstanceUID"], views, seed=year % 4, **tags)


def test_exams_that_a_resumed_run_adds_appear_beside_and_over_time(page, tmp_path, risk_model):
    def run():
        return predict(tmp_path / "in", tmp_path / "out", detector=Boxer(), risk_model=risk_model)

    add_exam(tmp_path, 2020)
    run()
    page.goto(next(tmp_path.glob("out/report_pages/*/index.html")).as_uri())
    assert not page.is_visible("#history")
    add_exam(tmp_path, 2016)
    add_exam(tmp_path, 2018, ImagerPixelSpacing=[0.8] * 2)
    add_exam(tmp_path, 2022, [("L", "CC")])
    add_exam(tmp_path, 2019, [("L", "CC")], PatientID="008")
    predictions = run()
    assert predictions.reused == 1
    page.reload()

    risks = [f"{exam.risk.by_year[-1]:.1%}" for exam in predictions.exams[:3]]
    expect(page.locator("#history tr")).to_have_count(5)
    cells = [text.replace("▲ ", "").split("\t") for text in page.locator("#history tr").all_inner_texts()[1:]]
    assert cells == [
        ["2016-01-02", "0.660", risks[0]],
        ["2018-01-02", "0.680", risks[1]],
        ["2020-01-02 (this)", "0.700", risks[2]],
        ["2022-01-02", "0.720", "none"],
    ]
    assert [chart.locator("circle").count() for chart in page.locator(".over-time").all()] == [7, 3]

    expect(page.locator(".beside .when")).to_have_text(["2018-01-02"] * 4)
    page.wait_for_function("[...document.images].every((picture) => picture.naturalWidth)")
    now, before = (outline_of(rect) for rect in page.locator('[data-view="L CC"] .finding rect').all())
    assert before["width"] / now["width"] == pytest.approx(0.8 / 0.9, rel=0.01)
    assert middle(before)[0] > middle(now)[0]
    assert printed_pages(page) == 1

    page.get_by_role("button", name="L CC 0.70").click()
    assert page.locator(".view:visible b").all_inner_texts() == ["L CC", "L CC", "L MLO", "L MLO"]
    page.select_option("#beside", label="2022-01-02 (later)")
    expect(page.locator(".beside .when")).to_have_text(["2022-01-02"])
    page.select_option("#beside", label="no other exam")
    expect(page.locator(".view:visible")).to_have_count(4)
    follow(page, "2016-01-02")
    expect(page.locator("#history b")).to_have_text("2016-01-02 (this)")
    assert page.input_value("#beside") == ""


@pytest.mark.parametrize("is_in_pacs", [False, True], ids=["files", "PACS"])
def test_a_history_grows_until_another_woman_turns_up_under_the_id(tmp_path, monkeypatch, is_in_pacs):
    (studies := tmp_path / "studies.csv").write_text("study_uid\n")
    monkeypatch.setenv("MAMMOCAST_PACS_AUTHORIZATION", AUTHORIZATION)

    def lengths_after(year, birth_date):
        add_exam(tmp_path, year, [("L", "CC")], PatientBirthDate=birth_date, SeriesInstanceUID=f"1.3.{year}")
        if pacs:
            pacs.store(tmp_path.glob(f"in/1.2.{year}/*.dcm"))
            studies.write_text(f"{studies.read_text()}1.2.{year}\n")
        inputs, url = (studies, pacs.web_url) if pacs else (tmp_path / "in", None)
        predict(inputs, tmp_path / "out", tasks="detection", detector=Boxer(), pacs=url)
        return [len(listed(path.read_text())) for path in tmp_path.glob("out/report_pages/*/history.js")]

    with Orthanc(tmp_path) if is_in_pacs else nullcontext() as pacs:
        assert lengths_after(2020, "19600304") == [0]
        assert lengths_after(2018, "19600304") == [2, 2]
        assert lengths_after(2019, "19600305") == [0, 0, 0]


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ({"age_years": 50}, {"age_years": 52}, 2),
        ({"age_years": 40}, {"age_years": 67}, 0),
        ({"patient_id": "ANONYMOUS"}, {"patient_id": "ANONYMOUS"}, 0),
        ({"patient_id": ""}, {"patient_id": ""}, 0),
        ({}, {"patient_id": "008"}, 0),
        ({}, {"note_codes": "phantom | shared_patient_id"}, 0),
    ],
)
def test_exams_that_were_grouped_apart_are_listed_only_if_they_are_one_womans(first, second, count):
    def visit(day, changes):
        return visit_of_row({"patient_id": "007", "exam_id": day, "exam_date": day} | changes, day)

    visits = [visit("2018-01-02", first), visit("2020-01-02", second)]
    assert len(listed(history_script(visits, "2020-01-02"))) == count


def test_no_more_exams_are_held_than_one_woman_can_have(tmp_path):
    def exams():
        for number in range(130):
            assert number - len([*tmp_path.glob("*/*")]) <= 101
            yield ExamResult(Identity("1", str(number), exam_date=date(2020, 1, 2)), (), ())

    write_histories(tmp_path, exams(), map(str, range(130)))
    assert [listed(path.read_text()) for path in tmp_path.glob("*/*/history.js")] == [[]] * 130
