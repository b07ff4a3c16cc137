"""Landmarks and places in single phantom views, however they are stored."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from mammocast.exams.anatomy.layout import placed
from mammocast.exams.anatomy.lesions import linked
from mammocast.exams.exam import View
from mammocast.exams.results import Box, Finding, ImageResult
from mammocast.phantom.breast import Anatomy, Outline
from mammocast.phantom.dicom import stored_values
from tests.support.dicom import loaded, mammogram
from tests.support.turning import EIGHT_WAYS, turned

MM = 0.75
USUAL = {"CC": ["A", "R"], "MLO": ["A", "FR"]}


@cache
def phantom(view, seed=0):
    """A left breast's pixels, and a map with 1 at its nipple and 2 on a box 45 mm behind and 40 mm above."""
    rng = np.random.default_rng(seed)
    outline = Outline(rng, Anatomy.random(rng), View(view), round(240 / MM))
    pixels = stored_values(outline.exposed(outline.tissue() + outline.muscle()))
    x, y = (round(mm / MM) for mm in outline.nipple_mm)
    truth = np.zeros(pixels.shape, int)
    truth[y, x], truth[y - 61 : y - 45, x - 70 : x - 50] = 1, 2
    return pixels, truth


@pytest.fixture
def place(tmp_path):
    def placing(view, store=lambda array: array, seed=0, **tags):
        """The view's result with one finding on the box, and the true nipple."""
        pixels, truth = map(store, phantom(view, seed))
        usual = {"ViewPosition": view, "PatientOrientation": USUAL[view], "ImagerPixelSpacing": [MM, MM]}
        decoded = loaded(mammogram(pixels, **usual | tags), tmp_path / "view.dcm")
        nipple, (ys, xs) = ndimage.find_objects(truth)
        finding = Finding(Box(xs.start, ys.start, xs.stop, ys.stop), 1, 0.9, True)
        result = placed(ImageResult(decoded.image, findings=(finding,)), decoded)
        return result, nipple and (nipple[1].start, nipple[0].start)

    return placing


def require_right(result, nipple, half):
    place = result.findings[0].place
    assert math.dist(result.landmarks.nipple, nipple) * MM < 5
    assert (place.size_mm, place.half) == (15, half)
    assert place.nipple_distance_mm == pytest.approx(math.hypot(45, 40), abs=4)


@pytest.mark.parametrize("seed", range(4))
def test_the_nipple_and_the_muscle_are_found(place, seed):
    cc, nipple = place("CC", seed=seed)
    require_right(cc, nipple, "outer")
    assert cc.landmarks.pectoral_line is None

    mlo, (x, y) = place("MLO", seed=seed)
    require_right(mlo, (x, y), "upper")
    (x0, y0), (x1, y1) = mlo.landmarks.pectoral_line
    # The phantom's edge is a curve, of which this is the middle.
    assert np.interp(y / 2, (y0, y1), (x0, x1)) == pytest.approx(0.42 * x * (1 - 0.5**1.4), abs=5 / MM)


@pytest.mark.parametrize("way", EIGHT_WAYS)
@pytest.mark.parametrize("view", USUAL)
def test_turned_or_mirrored_storage_changes_no_place(place, view, way):
    orientation = turned(np.zeros((1, 1)), USUAL[view], way)[1]
    result, nipple = place(view, lambda array: turned(array, "AR", way)[0], PatientOrientation=orientation)
    is_hung_as_a_right_breast = orientation == ["P", "L"]
    require_right(
        result, nipple, "upper" if view == "MLO" else None if is_hung_as_a_right_breast else "outer"
    )


def test_the_top_of_a_right_cc_view_is_outer_too(place):
    require_right(*place("CC", np.fliplr, ImageLaterality="R", PatientOrientation=["P", "L"]), "outer")


def test_an_arm_that_reaches_further_than_the_breast_is_not_the_nipple(place):
    def with_arm(array):
        array = array.copy()
        array[:25, :225] = 1500 * (array.dtype == np.uint16)
        return array

    require_right(*place("MLO", with_arm), "upper")


def test_padding_changes_no_place(place):
    require_right(*place("MLO", lambda array: np.pad(array, ((30, 70), (50, 90)))), "upper")


@pytest.mark.parametrize("orientation", [None, ["P", "R"], ["A", "F"]], ids=["none", "wrong wall", "no side"])
def test_a_cc_view_names_no_half_unless_its_header_is_believable(place, orientation):
    require_right(*place("CC", PatientOrientation=orientation), None)


@pytest.mark.parametrize("orientation", [None, USUAL["MLO"]])
def test_an_upside_down_mlo_view_is_known_by_its_anatomy_and_casts_doubt_on_the_cc(place, orientation):
    mlo, nipple = place("MLO", np.flipud, PatientOrientation=orientation)
    require_right(mlo, nipple, "upper")
    cc, _ = place("CC", np.flipud)
    (finding,) = linked([cc, mlo])[0].findings
    assert (finding.place.half, finding.quadrant, finding.in_both_views) == (None, None, True)


@pytest.mark.parametrize("spacing", [None, [0.07, 0.07], [0.75 * MM] * 2], ids=["none", "stale", "a little"])
def test_no_millimetres_are_given_without_a_believable_spacing(place, spacing):
    found = place("CC", ImagerPixelSpacing=spacing)[0].findings[0].place
    assert (found.size_mm, found.nipple_distance_mm, found.half) == (None, None, "outer")


def test_a_picture_that_is_cropped_to_the_breast_keeps_its_millimetres(place):
    result, _ = place("CC", lambda array: array[40:290, :170])
    assert result.findings[0].place.size_mm == 15


def test_a_box_round_the_whole_picture_has_no_place(decoded):
    whole = Finding(Box(0, 0, decoded.image.columns, decoded.image.rows), 1, 0.9, True)
    (found,) = placed(ImageResult(decoded.image, findings=(whole,)), decoded).findings
    assert (found, found.position) == (whole, None)


@pytest.mark.parametrize("padding", [0, 60])
@pytest.mark.parametrize("view", USUAL)
def test_a_nipple_beyond_the_picture_is_not_guessed(place, view, padding):
    front = np.argwhere(phantom(view, 1)[1] == 1)[0, 1] - 25
    result, _ = place(view, lambda array: np.pad(array[:, :front], ((0, 0), (0, padding))), seed=1)
    found = result.findings[0].place
    assert (result.landmarks.nipple, found.nipple_distance_mm, found.half) == (None, None, None)


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    return loaded(mammogram(phantom("MLO")[0]), tmp_path_factory.mktemp("odd") / "view.dcm")


@settings(max_examples=25)
@given(
    st.integers(1, 256), st.integers(1, 197), st.floats(0, 1), st.lists(st.integers(-400, 400), min_size=4)
)
def test_no_shape_of_breast_or_box_stops_the_scoring(decoded, rows, columns, density, edges):
    mask = np.zeros_like(decoded.breast.mask)
    mask[:rows, :columns] = True
    picture = (np.random.default_rng(0).random(decoded.picture.shape) < density).astype(np.float32)
    odd = replace(decoded, picture=picture, breast=replace(decoded.breast, mask=mask))
    finding = Finding(Box(*edges[:4]), 1, 0, False)
    with np.errstate(invalid="raise", divide="raise"):
        result = placed(ImageResult(odd.image, findings=(finding,)), odd)
        other = replace(result, image=replace(odd.image, view=View.CC))
        assert all(one.findings[0].box == finding.box for one in linked([result, other, result]))
