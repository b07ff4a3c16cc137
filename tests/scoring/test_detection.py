import numpy as np
import pytest
from pydicom import uid

from mammocast import load_detector, predict
from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import LesionType
from mammocast.detection.preprocessing import Crop
from mammocast.detection.settings import Preprocessing
from mammocast.exams.exam import View
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.pixels.orientation import Orientation
from mammocast.models.card import Calibration
from mammocast.models.folder import WEIGHTS_FILE, find_model, save_model
from mammocast.phantom.breast import Anatomy, render_view
from mammocast.phantom.lesions import PlannedLesion
from tests.support.dicom import breast, code, encoded, mammogram, save, write_exam
from tests.support.turning import EIGHT_WAYS, turned


@pytest.fixture
def score(detector, tmp_path):
    def run(*datasets):
        for index, dataset in enumerate(datasets):
            save(dataset, tmp_path / f"{index}.dcm")
        (exam,) = predict(tmp_path, tasks="detection", detector=detector).exams
        return exam

    return run


def fatty_breast(lesion):
    picture, box = render_view(np.random.default_rng(3), Anatomy(110, 85, 0.1), View.MLO, 512, lesion)
    return np.rint(picture * 4095).astype(np.uint16), box


@pytest.fixture(scope="module")
def cancer():
    return fatty_breast(PlannedLesion(LesionType.MASS, Pathology.MALIGNANT, 10, 0.5))


def test_the_bundled_detector_finds_a_phantom_cancer(score, cancer):
    pixels, box = cancer
    found = score(mammogram(pixels)).images[0].findings[0]
    assert box.contains(*found.box.centre)
    assert found.score > score(mammogram(fatty_breast(None)[0])).detection_score + 0.1


def test_boxes_stay_on_the_anatomy_however_the_image_is_stored(score, cancer):
    upright = score(mammogram(cancer[0])).images[0].findings[0]
    for way in EIGHT_WAYS[1:]:
        pixels, tag = turned(cancer[0], ("A", "FR"), way)
        found = score(mammogram(pixels, PatientOrientation=tag)).images[0].findings[0]
        assert found.score == pytest.approx(upright.score, abs=1e-5)
        assert found.box == pytest.approx(
            Orientation(*cancer[0].shape, *way).box_to_upright(upright.box), abs=0.01
        )


def test_a_film_with_a_white_border_and_a_grey_background(score, detector, cancer):
    pixels, box = cancer
    film = np.pad(pixels // 2 + 1000, 25, constant_values=4095)
    film[60:80, -110:-50] = 4095
    exam = score(mammogram(film, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="RG"))
    x, y = exam.images[0].findings[0].box.centre
    assert box.contains(x - 25, y - 25)

    loaded = load_mammogram(exam.images[0].image)
    seen = Crop.around_breast(loaded, Preprocessing(height_pixels=len(loaded.picture))).apply(loaded.picture)
    assert seen.shape[1] == pytest.approx(np.ptp(np.flatnonzero(pixels[100:].any(axis=0))), abs=25)
    assert seen.min() == 0
    assert np.median(seen[seen > 0]) > 0.3


def test_a_finding_in_a_volume_has_its_frame_and_the_outer_slices_are_left_out(score, cancer):
    volume = np.stack([fatty_breast(None)[0]] * 10)
    volume[[0, 3]] = cancer[0]
    found = score(mammogram(volume)).images[0].findings[0]
    assert found.frame == 4
    assert cancer[1].contains(*found.box.centre)


def test_a_breast_is_the_mean_of_its_views_and_the_exam_is_the_higher_breast(score):
    exam = score(
        mammogram(breast(0, "CC"), ViewPosition="CC"),
        mammogram(breast(1), SOPInstanceUID="1.1"),
        mammogram(breast(2), SOPInstanceUID="1.2"),
        mammogram(breast(3), ImageLaterality="R"),
    )
    cc, mlo, repeated_mlo, right = (image.score for image in exam.images)
    assert exam.left_score == pytest.approx((cc + (mlo + repeated_mlo) / 2) / 2)
    assert (exam.right_score, exam.detection_score) == (
        pytest.approx(right),
        max(exam.left_score, exam.right_score),
    )
    assert exam.views_scored == 3


def test_an_exam_that_only_ever_had_one_breast_is_scored_with_a_note(score):
    exam = score(mammogram(), mammogram(Modality="US", ImageLaterality="R"))
    assert exam.detection_score == exam.left_score > 0
    assert "only the left breast was imaged" in exam.notes


UNSCORABLE_RIGHT_BREASTS = {
    "blank": lambda: mammogram(breast() * 0, ImageLaterality="R"),
    "damaged": lambda: encoded(
        mammogram(ImageLaterality="R"), uid.JPEG2000Lossless, lambda stream: stream[:900]
    ),
    "spot view": lambda: mammogram(
        ImageLaterality="R", ViewCodeSequence=[code("399368009", modifier="399055006")]
    ),
    "side unknown": lambda: mammogram(ImageLaterality=None),
}


@pytest.mark.parametrize("make", UNSCORABLE_RIGHT_BREASTS.values(), ids=UNSCORABLE_RIGHT_BREASTS)
def test_one_breast_does_not_stand_for_two(score, make):
    exam = score(mammogram(), make())
    assert (exam.detection_score, exam.right_score) == (None, None)
    assert exam.left_score > 0
    assert "right breast" in exam.notes[0]


def test_an_unreadable_file_beside_a_one_sided_exam_may_be_its_other_breast(score, tmp_path):
    (tmp_path / "R_MLO.dcm").touch()
    assert score(mammogram()).detection_score is None


def test_calibration_is_applied_after_averaging(detector, tmp_path):
    calibration = Calibration(x="logit", slopes=(2,), intercepts=(-1,), fitted_on="a test")
    card = detector.card.model_copy(update={"calibration": calibration})
    save_model(tmp_path / "model", card, find_model("starter") / WEIGHTS_FILE)
    folder = write_exam(tmp_path / "exam", [("L", "CC"), ("L", "MLO")])
    raw, calibrated = (
        predict(folder, tasks="detection", detector=model).exams[0]
        for model in (detector, load_detector(tmp_path / "model"))
    )
    assert calibrated.detection_score == pytest.approx(calibration.apply([raw.detection_score]).item())
    assert calibrated.images[0].findings[0].score == pytest.approx(
        calibration.apply([raw.images[0].score]).item()
    )
