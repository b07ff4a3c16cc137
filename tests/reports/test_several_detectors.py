"""Several detectors in one run: their tables, their report and their figure."""

import numpy as np
import pytest

from mammocast import MammocastError, predict
from mammocast.exams.exam import Kind
from mammocast.exams.results import Box
from mammocast.exams.results_json import packed, unpacked
from mammocast.models.card import SUSPICIOUS, ModelCard, OperatingPoint
from mammocast.models.codes import RefusalCode
from mammocast.models.detector import Candidate, Detection, Detector
from mammocast.notes import Note
from tests.support.dicom import write_exam
from tests.support.report import follow
from tests.support.running import rows


class Fixed(Detector):
    """Gives every image one score, a box at the top of the chest wall, and a map that is hot there."""

    def __init__(self, name, score, refuses=(), threshold=None):
        points = {SUSPICIOUS: OperatingPoint(threshold=threshold, basis="a test")} if threshold else {}
        facts = dict.fromkeys(("loader", "description", "licence", "training_data"), f"gives {score}")
        super().__init__(
            ModelCard(name=name, task="detection", image_kinds=tuple(Kind), operating_points=points, **facts)
        )
        self.score, self.refuses = score, refuses

    def refusal(self, image):
        return Note(RefusalCode.KIND_REFUSED, "not this one") if image.label in self.refuses else None

    def find(self, mammogram):
        note = Note("looked", f"{self.card.name} looked")
        return Detection([Candidate(Box(0, 60, 30, 90), self.score)], [[1, 0], [0, 0]], notes=[note])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    detectors = [Fixed("picky", 0.25, refuses=("L CC", "L MLO")), Fixed("<b>$", 0.75, ("R CC",), 0.5)]
    return folder / "out", predict(write_exam(folder / "in"), folder / "out", detector=detectors).exams[0]


def test_each_detector_has_its_own_columns_and_findings(run):
    out, _ = run
    (exam,) = rows(out / "exam_scores.csv")
    assert (exam["detection_score"], exam["right_score"], exam["detection_score_<b>$"]) == (
        "",
        "0.25",
        "0.75",
    )
    scores = [(row["score"], row["score_<b>$"]) for row in rows(out / "image_scores.csv")]
    assert scores == [("", "0.75"), ("", "0.75"), ("0.25", ""), ("0.25", "0.75")]
    assert [row["score"] for row in rows(out / "findings.csv")] == ["0.25"] * 2
    further = rows(out / "further_findings.csv")
    assert [(row["model"], row["score"], row["marked"]) for row in further] == [("<b>$", "0.75", "1")] * 3


def test_notes_say_which_detector_left_out_what(run):
    assert {
        "picky: no detection score: no image of the left breast could be scored (not this one)",
        "R CC, R MLO: picky looked",
        "<b>$ left out R CC: not this one",
    } <= set(run[1].notes)


def test_saliency_survives_being_stored(run):
    saliency = unpacked(packed(run[1])).assessments[1].images[0].saliency
    assert saliency.heat.tolist() == [[255, 0], [0, 0]]


def test_a_detector_given_twice_runs_once_and_namesakes_are_numbered(tmp_path):
    first, namesake = Fixed("my-model", 0.25), Fixed("My_Model", 0.75)
    predict(write_exam(tmp_path / "in"), tmp_path / "out", detector=[first, namesake, first], report=False)
    (exam,) = rows(tmp_path / "out" / "exam_scores.csv")
    scores = {column: value for column, value in exam.items() if column.startswith("detection_score")}
    assert scores == {"detection_score": "0.25", "detection_score_My_Model-2": "0.75"}
    assert namesake.card.name == "My_Model"


def test_the_report_shows_one_detectors_marks_at_a_time(run, browser):
    with browser.new_context(viewport={"width": 1600, "height": 900}) as context:
        page = context.new_page()
        page.goto((run[0] / "report.html").as_uri())
        assert page.locator("#exams th").all_inner_texts()[4:8] == ["picky", "Right", "Left", "<b>$"]
        page.check("#only-flagged")
        assert page.locator("#exams td").all_inner_texts()[4:8] == ["none", "0.250", "none", "▲ 0.750"]
        follow(page, "007")

        def shown():
            return page.locator(".finding:visible").count(), page.locator(".saliency:visible").count()

        assert shown() == (2, 2)
        assert page.inner_text("[data-view='L CC'] figcaption") == "L CC\npicky not scored\n<b>$ ▲ 0.750"
        page.click("#detection-1 .findings button")
        page.keyboard.press("Escape")
        assert (page.input_value("#detector"), shown()) == ("<b>$", (3, 3))
        page.keyboard.press("d")
        page.keyboard.press("s")
        assert shown() == (2, 0)


def test_the_figure_puts_boxes_and_saliency_at_each_chest_wall(run):
    views = {axes.texts[-1].get_text(): axes for axes in run[1].figure("<b>$").axes}
    assert [*views] == ["R CC\nnot scored", "L CC", "R MLO", "L MLO"]
    width = views["R MLO"].images[0].get_extent()[1]
    assert [views[label].patches[0].get_x() for label in ("L MLO", "R MLO")] == [0, width - 30]
    assert [np.argmax(views[label].images[1].get_array()[..., 3]) for label in ("L MLO", "R MLO")] == [0, 1]
    assert run[1]._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(MammocastError, match="picky"):
        run[1].figure("other")


def test_an_exam_whose_files_are_gone_is_shown_as_text(tmp_path):
    (exam,) = predict(write_exam(tmp_path), detector=Fixed("any", 0.5)).exams
    (tmp_path / "L_CC.dcm").unlink()
    assert exam._repr_png_() is None
    with pytest.raises(MammocastError, match=r"L_CC\.dcm can no longer be drawn"):
        exam.figure()
