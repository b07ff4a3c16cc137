"""What is refused for its content, and what must not be."""

import numpy as np
import pydicom
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels import checks
from mammocast.exams.pixels.breast import find_breast, resized
from mammocast.phantom.breast import Anatomy, View, render_view
from mammocast.phantom.implant import with_implant
from mammocast.phantom.other_pictures import DRAWINGS, draw_other
from tests.support.dicom import breast, loaded, mammogram
from tests.support.outside import shared


@pytest.fixture
def refusal(tmp_path):
    """The code that a picture is refused with, or None."""

    def code(picture):
        pixels = np.rint((picture - picture.min()) / (np.ptp(picture) or 1) * 4095).astype(np.uint16)
        try:
            loaded(mammogram(pixels), tmp_path / "a.dcm")
        except UnusableImageError as error:
            return error.reason.code
        return None

    return code


@pytest.mark.parametrize("kind", DRAWINGS)
def test_drawings_of_other_things_are_refused(refusal, kind):
    rng = np.random.default_rng(1)
    assert all(refusal(draw_other(rng, kind)) for _ in range(4))


def test_scans_and_photographs_are_refused(refusal):
    pictures = [pydicom.examples.ct.pixel_array, pydicom.examples.mr.pixel_array]
    pictures += [load_sample_image(name)[..., 1] for name in ("china.jpg", "flower.jpg")]
    assert all(refusal(resized(picture.astype(np.float32), 416, 320)) for picture in pictures)


@pytest.mark.parametrize("view", ["CC", "MLO"])
def test_implants_are_refused(refusal, view):
    rng, picture = np.random.default_rng(1), (breast(0, view) / 4095).astype(np.float32)
    found = [refusal(with_implant(rng, picture, find_breast(picture))) for _ in range(10)]
    assert found.count("implant") >= 9


@pytest.mark.parametrize("view", View)
@pytest.mark.parametrize("glandularity", [0, 1])
def test_the_fattiest_and_densest_breasts_are_kept(refusal, view, glandularity):
    picture, _ = render_view(np.random.default_rng(0), Anatomy(90, 75, glandularity), view, 256, None)
    assert refusal(picture) is None


@pytest.mark.parametrize("name", ["IMG457", "IMG458"])
def test_a_tumour_that_fills_the_breast_is_no_implant(refusal, name):
    with Image.open(shared(f"data/dmid/images/{name}.jpg")) as file:
        assert refusal(np.asarray(file.convert("F"))) is None


@pytest.mark.parametrize("name", ["mdb151", "mdb152"])
def test_a_breast_that_overflows_the_film_is_kept_by_a_wide_margin(refusal, monkeypatch, name):
    probabilities = checks.probabilities
    monkeypatch.setattr(checks, "probabilities", lambda picture: probabilities(picture) * [0.2, 1, 1])
    with Image.open(shared(f"data/mini-mias/images/{name}.png")) as file:
        assert refusal(np.asarray(file.convert("F"))) is None


def test_a_breast_stored_as_a_white_shape_is_refused(refusal):
    assert refusal(np.minimum(breast(), 256.0)) == "clipped"


FILLS = {
    "noise": lambda y, x: np.random.default_rng(0).random(y.shape),
    "faint noise": lambda y, x: np.random.default_rng(0).normal(0.5, 0.05, y.shape),
    "ramp": lambda y, x: 0.9 - x / 600,
    "squares": lambda y, x: 0.3 + 0.5 * ((x // 20 + y // 20) % 2),
}


@pytest.mark.parametrize("fill", FILLS.values(), ids=FILLS)
def test_a_breasts_outline_without_tissue_in_it_is_refused(refusal, fill):
    outline = breast(0, "MLO", 512) > 300
    assert refusal(outline * fill(*np.indices(outline.shape))) == "not_a_mammogram"


@pytest.mark.parametrize("view", ["CC", "MLO"])
def test_a_breast_that_lies_on_its_side_or_is_partly_lost_is_refused(refusal, view):
    picture = breast(0, view, 512)
    y, x = np.indices(picture.shape)
    box = (abs(y - 280) < 25) & (abs(x - 70) < 40)
    assert refusal(picture.T) == refusal(picture.T[::-1]) == "sideways"
    assert refusal(picture * (y < 290)) == "covered"
    assert refusal(np.where(box, 0, picture)) == refusal(np.where(box, 4095, picture)) == "covered"
