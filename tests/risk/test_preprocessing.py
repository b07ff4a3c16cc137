import json
import subprocess

import numpy as np
import PIL.Image
import pydicom
import pytest

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.reading import read_frames
from mammocast.risk.preprocessing import windowed
from tests.support.dicom import described, save
from tests.support.outside import program, shared

DEFECTS = {"overlay", "vendor_name_contains_ge", "constant"}


def case(name):
    return shared(f"mirai/dicom_cases/{name}.dcm")


def pixels(path):
    image = described(path)
    return windowed(image, next(read_frames(image)))


@pytest.fixture(scope="module")
def expected():
    cases = json.loads(shared("mirai/dicom_cases/expected.json").read_text())
    return {name: np.array(paths["dcmtk"]) for name, paths in cases.items()}


def test_every_case_has_the_pixels_of_mirais_dcmtk_path(expected):
    names = expected.keys() - DEFECTS
    assert len(names) == 25
    assert [name for name in sorted(names) if not np.array_equal(pixels(case(name)), expected[name])] == []


def test_overlays_are_not_burnt_in(expected):
    ours = pixels(case("overlay"))
    overlay = pydicom.dcmread(case("overlay")).overlay_array(0x6000).astype(bool)
    np.testing.assert_array_equal(ours[~overlay], expected["overlay"][~overlay])
    assert (ours[overlay] < 65535).mean() > 0.9


def test_a_maker_whose_name_contains_ge_is_not_ge(expected):
    ours = pixels(case("vendor_name_contains_ge"))
    np.testing.assert_array_equal(ours, expected["other_vendor_with_lut"])
    assert not np.array_equal(ours, expected["vendor_name_contains_ge"])


def test_a_constant_image_is_skipped():
    with pytest.raises(UnusableImageError, match="blank"):
        load_mammogram(described(case("constant")))


@pytest.mark.parametrize("shape", ["IDENTITY", "INVERSE"])
@pytest.mark.parametrize("source", ["dicom/ge-essential-rmlo.dcm", "mirai/dicom_cases/ge_lut14_offset.dcm"])
def test_ge_tables_give_what_dcmtk_gives(tmp_path, source, shape):
    dataset = pydicom.dcmread(shared(source))
    dataset.PresentationLUTShape = shape
    path = save(dataset, tmp_path / "a.dcm")
    subprocess.run([program("dcmj2pnm"), "+on2", "--use-voi-lut", "1", path, tmp_path / "a.png"], check=True)
    np.testing.assert_array_equal(pixels(path), np.asarray(PIL.Image.open(tmp_path / "a.png")))
