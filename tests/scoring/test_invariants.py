import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from scipy import ndimage

from mammocast import predict
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.results import Box
from mammocast.models.detector import Candidate, Detector
from tests.support.brightness import BRIGHTNESS
from tests.support.dicom import FOUR_VIEWS, breast, encoded, mammogram, save, write_exam
from tests.support.running import mammocast, rows
from tests.support.turning import EIGHT_WAYS, turned

LOSSLESS = [
    *(*uid.UncompressedTransferSyntaxes, uid.RLELossless, uid.JPEGLossless, uid.JPEGLosslessSV1),
    *(uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.HTJ2KLossless),
]
AS_USUAL = [(uid.ExplicitVRLittleEndian, False, EIGHT_WAYS[0], str(number)) for number in range(4)]
STORAGE = st.tuples(
    st.sampled_from(LOSSLESS), st.booleans(), st.sampled_from(EIGHT_WAYS), st.text("abc", min_size=1)
)


class Lopsided(Detector):
    """Needs no network, yet its score and its box change if the upright picture is turned or altered."""

    def find(self, mammogram):
        picture = mammogram.picture
        weights = np.outer(np.linspace(0, 1, picture.shape[0]), np.linspace(3, 1, picture.shape[1]))
        y, x = np.unravel_index(ndimage.uniform_filter(picture, 9).argmax(), picture.shape)
        return [Candidate(Box(x, y, x + 1, y + 1), (picture * weights).mean())]


@pytest.fixture(scope="module")
def score(risk_model):
    detector = Lopsided(BRIGHTNESS.card)

    def run(storages):
        """The exam, and each image's boxes as they lie on the upright breast."""
        with tempfile.TemporaryDirectory() as folder:
            for seed, ((side, view), (syntax, is_negative, way, name)) in enumerate(
                zip(FOUR_VIEWS, storages, strict=True)
            ):
                medial = "R" if side == "L" else "L"
                pixels, tag = turned(breast(seed, view), ("A", medial if view == "CC" else f"F{medial}"), way)
                dataset = mammogram(
                    4095 - pixels if is_negative else pixels,
                    PhotometricInterpretation="MONOCHROME1" if is_negative else "MONOCHROME2",
                    **{"ImageLaterality": side, "ViewPosition": view, "PatientOrientation": tag},
                )
                save(encoded(dataset, syntax), Path(folder) / name / f"{seed}.dcm")
            (exam,) = predict(folder, detector=detector, risk_model=risk_model).exams
        boxes = [
            edge
            for one, (_, _, way, _) in zip(exam.images, storages, strict=True)
            for edge in Orientation(*breast().shape, *way).box_to_stored(one.findings[0].box)
        ]
        return [*(one.score for one in exam.images), exam.detection_score, *exam.risk.by_year], boxes

    return run


@pytest.fixture(scope="module")
def usual(score):
    return score(AS_USUAL)


@settings(max_examples=8)
@given(st.lists(STORAGE, min_size=4, max_size=4))
def test_syntax_polarity_orientation_and_file_order_change_no_score_and_move_no_box(score, usual, storages):
    numbers, boxes = score(storages)
    assert numbers == pytest.approx(usual[0], abs=1e-4)
    assert boxes == pytest.approx(usual[1], abs=0.1)


def test_the_command_agrees_with_python_and_its_ids_stay_text_and_still_join(
    risk_folder, risk_model, tmp_path
):
    patients = ["=1+1", "+49", "-7", "@home", "'quoted", "007"]
    for number, patient in enumerate(patients):
        write_exam(tmp_path / "in" / str(number), PatientID=patient, StudyInstanceUID=f"1.{number}")
    out, registry, outcomes = (tmp_path / name for name in ("out", "registry.csv", "outcomes.csv"))
    mammocast(
        "predict", tmp_path / "in", "-o", out, "--tasks", "risk", "--risk-model", risk_folder, "--no-report"
    )
    scores = rows(out / "exam_scores.csv")
    (exam,) = predict(tmp_path / "in" / "0", tasks="risk", risk_model=risk_model).exams
    assert [float(row["risk_5y"]) for row in scores] == pytest.approx([exam.risk.by_year[-1]] * 6, abs=1e-7)
    assert not any(row["patient_id"].startswith(("=", "+", "-", "@")) for row in scores)

    lines = (f"{patient},2020-02-01,2024-01-01\n" for patient in patients)
    registry.write_text("patient_id,diagnosis_date,last_followup_date\n" + "".join(lines))
    mammocast("cohort", "build", out / "exam_scores.csv", "--registry", registry, "-o", outcomes)
    assert {row["patient_id"]: row["cancer"] for row in rows(outcomes)} == {
        row["patient_id"]: "1" for row in scores
    }
