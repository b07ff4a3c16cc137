import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.results import Box
from tests.support.dicom import breast, loaded, mammogram
from tests.support.turning import EIGHT_WAYS, turned


@pytest.mark.parametrize("way", EIGHT_WAYS, ids=str)
@pytest.mark.parametrize(("view", "orientation"), [("MLO", ("A", "FR")), ("CC", ("A", "R"))])
def test_however_it_is_stored_it_comes_out_upright(tmp_path, way, view, orientation):
    pixels, tag = turned(breast(0, view), orientation, way)
    result = loaded(mammogram(pixels, ViewPosition=view, PatientOrientation=tag), tmp_path / "a.dcm")
    np.testing.assert_allclose(result.picture, breast(0, view) / breast(0, view).max(), atol=1e-6)


def test_the_pixels_overrule_a_tag_that_puts_the_chest_wall_on_the_wrong_side(tmp_path):
    assert loaded(
        mammogram(breast()[:, ::-1], PatientOrientation=["A", "FR"]), tmp_path / "a.dcm"
    ).orientation.mirror


@given(st.sampled_from(EIGHT_WAYS), st.integers(0, 6), st.integers(0, 10))
def test_a_box_follows_its_pixel(way, row, column):
    orientation = Orientation(7, 11, *way)
    stored = np.zeros((7, 11))
    stored[row, column] = 1
    ((y, x),) = np.argwhere(orientation.upright(stored))
    assert orientation.box_to_stored(Box(x, y, x + 1, y + 1)) == (column, row, column + 1, row + 1)
    assert orientation.box_to_upright(Box(column, row, column + 1, row + 1)) == (x, y, x + 1, y + 1)


def labelled_blank():
    pixels = np.zeros((256, 200), np.uint16)
    pixels[10:25, 160:190] = 4095
    return pixels


BLANK = {
    "constant": np.full((256, 200), 700, np.uint16),
    "noise": np.random.default_rng(0).normal(500, 20, (256, 200)).astype(np.uint16),
    "only a label": labelled_blank(),
}


@pytest.mark.parametrize("pixels", BLANK.values(), ids=BLANK)
def test_blank(tmp_path, pixels):
    with pytest.raises(UnusableImageError, match="blank"):
        loaded(mammogram(pixels), tmp_path / "a.dcm")


def test_a_thumbnail_is_refused(tmp_path):
    with pytest.raises(UnusableImageError, match="thumbnail"):
        loaded(mammogram(breast()[::4, ::4]), tmp_path / "a.dcm")
