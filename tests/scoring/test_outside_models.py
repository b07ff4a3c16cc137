"""Another package's model may misbehave. It must neither stop a cohort nor leave a wrong number."""

import math
import runpy
import sys
from dataclasses import replace
from types import ModuleType

import numpy as np
import pytest
import torch

from mammocast import Assessment, Box, Candidate, Detector, MammocastError, Model, predict
from mammocast.models.card import HIGH_RISK, SUSPICIOUS, Calibration, OperatingPoint
from mammocast.models.tasks import RISK_COLUMNS
from tests.support.dicom import write_exam
from tests.support.manual import blocks
from tests.support.running import rows
from tests.support.simulated import card

DETECTOR = card(
    "detection",
    image_kinds=["digital"],
    weights_sha256="saved",
    operating_points={SUSPICIOUS: OperatingPoint(threshold=0.3, basis="a test")},
)
RISK = card("risk", name="theirs", image_kinds=["digital"])
USUAL = Candidate(Box(10, 20, 30, 40), 0.5)


class Faulty(Detector):
    """It calls `fault` for the left CC view of patient 1."""

    def __init__(self, fault=lambda: [USUAL], card=DETECTOR):
        super().__init__(card)
        self.fault = fault

    def find(self, mammogram):
        image = mammogram.image
        return self.fault() if (image.identity.patient_id, image.label) == ("1", "L CC") else [USUAL]


class Finishing(Model):
    def __init__(self, card, finish):
        self.card, self._finish = card, finish

    def prepare(self, mammogram):
        return None

    def finish(self, exam):
        return self._finish()


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    for number in (1, 2):
        write_exam(folder / str(number), seed=number, PatientID=str(number), StudyInstanceUID=f"1.2.{number}")
    return folder


def detect(inputs, detector, out=None, **options):
    return predict(inputs, out, tasks="detection", detector=detector, **options)


def codes(exam):
    return {note.code for note in exam.notes}


def test_an_exception_costs_one_exam_which_the_next_run_tries_again(export, tmp_path):
    failed = detect(export, Faulty(lambda: {}["Secret^Name"]), tmp_path, report=False)
    assert [exam.detection_score for exam in failed.exams] == [None, 0.5]
    notes = rows(tmp_path / "exam_scores.csv")[0]["notes"]
    assert "ours failed: KeyError in <lambda>, test_outside_models.py line" in notes
    assert "Secret" not in notes
    assert (len(failed.warnings), len(failed.skipped)) == (1, 4)
    again = detect(export, Faulty(), tmp_path, report=False)
    assert ([exam.detection_score for exam in again.exams], again.reused) == ([0.5, 0.5], 1)


def test_an_image_without_candidates_scores_zero_everywhere(export, tmp_path):
    class Silent(Detector):
        def find(self, mammogram):
            return []

    (exam,) = detect(export / "1", Faulty(list)).exams
    assert (exam.left_score, exam.right_score) == (0.25, 0.5)
    (exam,) = detect(export / "1", Silent(DETECTOR), tmp_path, dicom=True).exams
    assert (exam.detection_score, exam.assessments[0].is_positive) == (0, False)
    assert rows(tmp_path / "findings.csv") == []
    assert list(tmp_path.glob("dicom_results/*/cad.dcm"))
    assert exam._repr_png_()


@pytest.mark.parametrize(
    ("candidate", "code"),
    [
        (USUAL._replace(score=math.nan), "not_finite"),
        (USUAL._replace(score=87), "not_finite"),
        (USUAL._replace(box=Box(5000, 20, 5030, 40)), "bad_box"),
        (USUAL._replace(box=Box(50, 60, 20, 20)), "bad_box"),
        (USUAL._replace(frame=2), "bad_box"),
    ],
    ids=["NaN", "a percentage", "outside", "width and height", "no such frame"],
)
def test_an_impossible_candidate_skips_its_image(export, candidate, code):
    (exam,) = detect(export / "1", Faulty(lambda: [candidate])).exams
    assert [file.reason.code for file in exam.skipped] == [code]
    assert "missing_view" in codes(exam)


@pytest.mark.parametrize("array", [np.float32, lambda numbers: torch.tensor(numbers, dtype=torch.bfloat16)])
def test_any_librarys_numbers_will_do_and_a_box_is_cut_to_the_picture(export, array):
    found = [(array([-8, 20, 30, 8192]), array(0.75), np.int64(1))]
    (exam,) = detect(export / "1", Faulty(lambda: iter(found))).exams
    (result,) = (result for result in exam.images if result.image.label == "L CC")
    assert (result.score, result.findings[0].box) == (0.75, (0, 20, 30, result.image.rows))


def test_results_are_not_resumed_once_the_model_may_have_changed(export, tmp_path, monkeypatch):
    def reused(detector):
        return detect(export / "1", detector, tmp_path / "out", report=False).reused

    unsaved = Faulty(card=DETECTOR.model_copy(update={"weights_sha256": ""}))
    assert [reused(unsaved), reused(unsaved)] == [0, 0]
    monkeypatch.setitem(sys.modules, "theirs", module := ModuleType("theirs"))
    theirs = type("Theirs", (Faulty,), {"__module__": "theirs"})()
    assert [reused(theirs), reused(theirs)] == [0, 0]  # as in a notebook, its code is in no file
    module.__file__ = str(source := tmp_path / "theirs.py")
    source.write_text("one version")
    assert [reused(theirs), reused(theirs)] == [0, 1]
    source.write_text("another version")
    assert reused(theirs) == 0


def test_the_manuals_risk_model_is_calibrated_flagged_and_reported(export, tmp_path):
    (tmp_path / "theirs.py").write_text(blocks("docs/own-model.md", "python")[1])
    kind = runpy.run_path(tmp_path / "theirs.py")["DenseIsRisky"]
    raw = predict(export / "1", tasks="risk", risk_model=kind(RISK)).exams[0].risk.by_year
    doubled_odds = Calibration(x="logit", slopes=[1] * 5, intercepts=[math.log(2)] * 5, fitted_on="a test")
    point = OperatingPoint(threshold=1.5 * raw[-1], basis="a test")
    local = RISK.model_copy(update={"calibration": doubled_odds, "operating_points": {HIGH_RISK: point}})

    out = tmp_path / "out"
    predictions = predict(
        export / "1", out, detector=Faulty(), risk_model=kind(local), dicom=True, vectors=True
    )
    (row,) = rows(out / "exam_scores.csv")
    assert [float(row[column]) for column in RISK_COLUMNS] == pytest.approx([2 * p / (1 + p) for p in raw])
    assert (row["high_risk"], predictions.skipped) == ("1", ())
    assert "no_dicom_results" not in row["note_codes"]
    assert f"{predictions.exams[0].risk.by_year[-1]:.1%}" in next(out.glob("*/*/index.html")).read_text()
    assert all(None not in row.values() for row in rows(out / "risk_explanations.csv"))


@pytest.mark.parametrize(
    ("finish", "code"),
    [
        (lambda: dict.fromkeys(RISK_COLUMNS, math.nan), "not_finite"),
        (lambda: dict.fromkeys(RISK_COLUMNS, 2.5), "not_finite"),
        (lambda: dict(zip(RISK_COLUMNS, [0.02, 0.01, 0.01, 0.01, 0.01], strict=True)), "no_risk"),
        (lambda: 1 / 0, "model_failed"),
    ],
    ids=["NaN", "percentages", "yearly hazards", "an exception"],
)
def test_impossible_risks_are_withheld(export, finish, code):
    predictions = predict(export / "1", tasks="risk", risk_model=Finishing(RISK, finish))
    assert (predictions.to_polars()["risk_5y"].to_list(), code in codes(predictions.exams[0])) == (
        [None],
        True,
    )


@pytest.mark.parametrize(
    "returned",
    [None, [0.1] * 5, {"risk_5y": 0.1}, Assessment(RISK.model_id, dict.fromkeys(RISK_COLUMNS, 0.1))],
)
def test_a_wrong_kind_of_answer_is_explained(export, returned):
    with pytest.raises(MammocastError, match="dict"):
        predict(export / "1", tasks="risk", risk_model=Finishing(RISK, lambda: returned))


def test_one_breast_never_stands_for_two(export):
    class LeftOnly(Finishing):
        def refusal(self, image):
            return super().refusal(image if image.laterality == "L" else replace(image, kind="film"))

    def finish():
        return {"detection_score": np.float32(0.5)}

    (whole,), (half,) = (detect(export / "1", kind(DETECTOR, finish)).exams for kind in (Finishing, LeftOnly))
    assert (whole.detection_score, whole.assessments[0].is_positive, whole.views_scored) == (0.5, True, 4)
    assert (half.detection_score, "no_detection_score" in codes(half)) == (None, True)


def test_a_class_in_place_of_a_model_is_explained(export):
    with pytest.raises(MammocastError, match="an instance"):
        detect(export, Faulty)
