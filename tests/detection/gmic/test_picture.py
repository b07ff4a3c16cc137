"""One breast, stored in the ways that devices and archives store it, gives GMIC one input."""

import numpy as np
import pytest

from mammocast.detection.gmic.model import framed
from mammocast.detection.gmic.picture import too_coarse
from mammocast.exams.pixels.breast import resized
from tests.support.dicom import described, item, loaded, mammogram, save
from tests.support.gmic_files import fine_breast


def with_table(pixels, air, first):
    """Stored through a curve and from `first` up, with the table that undoes it."""
    stored = np.where(pixels > 0, first + np.rint(np.sqrt(pixels / 4095) * 16383), air).astype(np.uint16)
    entries = np.rint((np.arange(16384) / 16383) ** 2 * 4095).astype("<u2")
    table = item(LUTDescriptor=[16384, first, 12])
    table.add_new("LUTData", "OW", entries.tobytes())
    return stored, {"VOILUTSequence": [table]}


def noisy_air(pixels):
    noise = np.random.default_rng(0).normal(0, 2, pixels.shape)
    return np.rint(pixels + 100 + noise * (pixels == 0)).astype(np.uint16), {}


NEGATIVE = {"PhotometricInterpretation": "MONOCHROME1"}
WINDOW = {"WindowCenter": 2047, "WindowWidth": 4096}
# How it is stored, the changes that the note names, and how far the input may be from the original's.
WAYS = {
    "16 bits": (lambda p: (p * 16, {}), (), 1e-5),
    "a narrow window": (lambda p: (p, {"WindowCenter": 1800, "WindowWidth": 3000}), (), 0),
    "0.085 mm": (lambda p: (p, {"ImagerPixelSpacing": [0.085, 0.085]}), (), 0),
    "negative": (lambda p: (4095 - p, NEGATIVE | WINDOW), ("inverted",), 1e-5),
    "negative slope": (
        lambda p: (4095 - p, {"RescaleSlope": -1, "RescaleIntercept": 4095}),
        ("inverted",),
        1e-5,
    ),
    "raised": (lambda p: (p + 1000, {}), ("air set to 0",), 1e-5),
    "signed": (lambda p: (p.astype(np.int16) - 2000, {}), ("air set to 0",), 1e-5),
    "noisy air": (noisy_air, ("air set to 0",), 0.05),
    "white padding": (
        lambda p: (np.where(p, p, 9999).astype(np.uint16), {"PixelPaddingValue": 9999}),
        ("padding removed",),
        1e-5,
    ),
    "a table": (lambda p: with_table(p, 500, 500), ("greyscale applied",), 2e-3),
    "a table above air at 0": (lambda p: with_table(p, 0, 30_000), ("greyscale applied",), 2e-3),
    "mirrored": (lambda p: (p[:, ::-1], {}), ("turned upright",), 0),
    "upside down": (lambda p: (p[::-1], {"PatientOrientation": ["A", "L"]}), ("turned upright",), 0),
    "on its side": (lambda p: (p.T, {"PatientOrientation": ["R", "A"]}), ("turned upright",), 0),
    "twice as fine": (
        lambda p: (p.repeat(2, 0).repeat(2, 1), {"ImagerPixelSpacing": [0.035, 0.035]}),
        ("resampled from 0.035 to 0.07 mm",),
        1e-5,
    ),
}


def stored_as(pixels, tags, path):
    dataset = mammogram(pixels, 16, ViewPosition="CC", **tags)
    if "PixelPaddingValue" in dataset:
        dataset["PixelPaddingValue"].VR = "US"
    return framed(loaded(dataset, path))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return stored_as(fine_breast(), {}, tmp_path_factory.mktemp("original") / "a.dcm")[1].standardised()


@pytest.mark.parametrize("way", WAYS)
def test_the_input_is_the_originals(way, original, tmp_path):
    store, changes, tolerance = WAYS[way]
    pixels, tags = store(fine_breast())
    picture, window = stored_as(pixels, tags, tmp_path / "a.dcm")
    assert picture.changes == changes
    if way == "noisy air":  # the skin fades into the noise, which moves the window a little
        assert np.abs(np.sort(window.standardised(), None) - np.sort(original, None)).max() < tolerance
    else:
        assert np.abs(window.standardised() - original).max() <= tolerance


def test_a_white_frame_is_not_taken_for_tissue(original, tmp_path):
    picture, window = stored_as(np.pad(fine_breast(), 120, constant_values=4095), {}, tmp_path / "a.dcm")
    assert picture.changes == ("frame removed",)
    assert np.abs(window.standardised() - original).max() < 1e-5


@pytest.mark.parametrize(
    "dead", [np.s_[::90, ::70], np.s_[700], np.s_[:, 250]], ids=["pixels", "row", "column"]
)
def test_dead_detector_elements_cut_nothing_off_the_breast(dead, original, tmp_path):
    (pixels := fine_breast().copy())[dead] = 0
    _, window = stored_as(pixels, {}, tmp_path / "a.dcm")
    assert np.count_nonzero(window.pixels) > 0.995 * np.count_nonzero(original > original.min())


def test_a_coarser_picture_is_enlarged_and_its_air_stays_clean(tmp_path):
    fine = fine_breast()
    coarse = resized(fine, *(round(0.7 * side) for side in fine.shape)).astype(np.uint16)
    picture, _ = stored_as(coarse, {"ImagerPixelSpacing": [0.1, 0.1]}, tmp_path / "a.dcm")
    assert picture.pixels.shape == pytest.approx(fine.shape, abs=1)
    assert (picture.pixels > 0).mean() == pytest.approx((coarse > 0).mean(), abs=1e-3)
    assert picture.box_to_stored((0, 0, *picture.pixels.shape[::-1])) == pytest.approx(
        (0, 0, *coarse.shape[::-1])
    )


@pytest.mark.parametrize(
    ("rows", "spacing", "is_refused"),
    [(1024, None, True), (1536, None, False), (1536, 0.15, True), (1024, 0.14, False)],
)
def test_too_coarse(rows, spacing, is_refused, tmp_path):
    dataset = mammogram(np.zeros((rows, 8), np.uint16), ImagerPixelSpacing=spacing and [spacing] * 2)
    assert bool(too_coarse(described(save(dataset, tmp_path / "a.dcm")))) == is_refused
