"""A reviewer's marks, from the exam's page to the training of a detector."""

import csv
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from mammocast import predict
from mammocast.datasets.labelled import read_labelled_images
from mammocast.exams.results import Box
from tests.support.dicom import breast, mammogram, save, save_all, slice_datasets, write_exam
from tests.support.report import Boxer, drag_across, follow, outline_of
from tests.support.running import rows
from tests.support.turning import EIGHT_WAYS, turned

TWO_VIEWS = ("L", "CC"), ("R", "CC")


def score(inputs, out, detector=None):
    predict(inputs, out, tasks="detection", detector=detector or Boxer())
    return (out / "report.html").as_uri()


def saved(page, name, folder):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Save {name}").click()
    download.value.save_as(folder / download.value.suggested_filename)
    with (folder / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def verdict(page, label, word):
    return page.locator(".sighting", has_text=label).get_by_role("button", name=word)


def corners(row):
    return [float(row[name]) for name in Box._fields]


def test_a_cohorts_marks_become_a_box_table_that_training_reads(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels, tag = turned(breast(0, "CC"), ("A", "L"), EIGHT_WAYS[6])
    tags = {"ImageLaterality": "R", "ViewPosition": "CC", "PatientOrientation": tag}
    flat = save(mammogram(pixels, PatientID="=1+1", **tags), tmp_path / '-in/Å, "flat".dcm')
    slices = [breast(1) // 2 + 20 * at for at in range(10)]
    volume = mammogram(np.stack(slices), PatientID="volume", StudyInstanceUID="1.2.4")
    save(volume, tmp_path / "-in/volume.dcm")
    save_all(slice_datasets(slices, PatientID="slices", StudyInstanceUID="1.2.5"), tmp_path / "-in/slices")
    page.goto(score("-in", tmp_path / "out"))
    found = {row["patient_id"]: row for row in rows(tmp_path / "out/findings.csv")}

    for patient, word in (("=1+1", "correct"), ("volume", "wrong"), ("slices", "correct")):
        follow(page, patient)
        page.get_by_role("button", name=word).click()
        if word == "correct":
            page.get_by_label("Type of lesion").select_option("mass")
        box = outline_of(page.locator(".finding rect"))
        if patient != "=1+1":  # outside a volume, the key scrolls the page
            page.locator(".stage > svg").press("PageDown")
        page.get_by_role("button", name="Draw missed").click()
        drag_across(page, box | {"y": box["y"] + box["height"]})
        follow(page, "All exams")
    expect(page.locator("#mark-count")).to_have_text("Marked: 2 correct, 1 wrong, 3 missed.")
    assert sorted(row["review"] for row in saved(page, "review.csv", tmp_path)) == sorted(
        ["correct", "correct", "wrong", *["missed"] * 3]
    )
    table = saved(page, "boxes.csv", tmp_path)
    assert {(row["patient_id"], row["file_path"]) for row in table if row["laterality"] == "R"} == {
        ("'=1+1", '\'-in/Å, "flat".dcm')
    }

    with (tmp_path / "boxes.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(row | {"pathology": "malignant"} for row in table)
    shutil.copy(tmp_path / "out/image_scores.csv", tmp_path / "images.csv")
    labelled, skipped = read_labelled_images(tmp_path / "images.csv")
    lesions = {one.image.identity.patient_id: one.lesions for one in labelled if one.is_malignant}
    assert not skipped
    assert [(one.lesion_type, one.frame) for one in lesions["slices"]] == [("mass", 6), (None, 7)]
    assert [(one.box, one.frame) for one in lesions["volume"]] == [(Box(20, 140, 50, 170), 7)]
    correct, missed = lesions["=1+1"]
    assert list(correct.box) == corners(found["'=1+1"])
    below = np.zeros(breast(0, "CC").shape, bool)
    below[140:170, 20:50] = True
    ys, xs = np.nonzero(turned(below, ("A", "L"), EIGHT_WAYS[6])[0])
    assert missed.box == (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)
    assert flat in {one.image.source.path for one in labelled}


@pytest.fixture(scope="module")
def two_views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two views")
    score(write_exam(folder / "in", views=TWO_VIEWS), folder / "out")
    return folder / "out"


@pytest.fixture
def marked(page, two_views):
    return mark_one_and_draw_one(page, two_views)


def mark_one_and_draw_one(page, out):
    page.goto(next(out.glob("report_pages/*/index.html")).as_uri())
    verdict(page, "R CC", "correct").click()
    page.keyboard.press("n")
    box = outline_of(page.locator('[data-view="L CC"] .finding rect'))
    drag_across(page, box)
    return box


def test_marks_survive_a_reload_and_can_be_taken_back(page, tmp_path, marked):
    page.reload()
    expect(verdict(page, "R CC", "correct")).to_have_attribute("aria-pressed", "true")
    assert outline_of(page.locator(".drawn rect")) == pytest.approx(marked)
    assert [row["review"] for row in saved(page, "boxes.csv", tmp_path)] == ["correct", "missed"]
    page.get_by_role("button", name="remove").click()
    verdict(page, "R CC", "correct").click()
    page.reload()
    assert page.inner_text("#mark-count") == "Nothing is marked yet."


def test_marks_outlast_another_detector_but_never_reach_other_images(page, tmp_path):
    score(write_exam(tmp_path / "in", views=TWO_VIEWS), tmp_path / "out")
    mark_one_and_draw_one(page, tmp_path / "out")
    other = Boxer()
    other.card = other.card.model_copy(update={"name": "other"})
    page.goto(score(tmp_path / "in", tmp_path / "out", other))
    follow(page, "007")
    assert page.locator(".drawn-row .go").all_inner_texts() == ["R CC correct", "L CC missed"]

    page.goto(score(tmp_path / "in", tmp_path / "second reviewer"))
    expect(page.locator("#saving")).to_be_hidden()
    page.goto(score(write_exam(tmp_path / "in", views=TWO_VIEWS, seed=4), tmp_path / "out"))
    expect(page.locator("#saving")).to_be_hidden()


@pytest.mark.usefixtures("marked")
def test_marks_reach_the_list_where_each_file_has_a_storage_of_its_own(page):
    """As in Firefox: only the embedded page still has the marks."""
    page.add_init_script("if (top === self) Object.defineProperty(window, 'localStorage', { value: {} })")
    follow(page, "All exams")
    expect(page.locator("#mark-count")).to_have_text("Marked: 1 correct, 0 wrong, 1 missed.")


@pytest.mark.usefixtures("marked")
def test_a_full_storage_is_reported_and_the_marks_can_still_be_saved(page, tmp_path):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    verdict(page, "L CC", "correct").click()
    assert "cannot keep the marks" in page.inner_text("#mark-warning")
    assert len(saved(page, "boxes.csv", tmp_path)) == 3
