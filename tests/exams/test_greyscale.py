import subprocess

import numpy as np
import PIL.Image
import pytest

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.reading import read_frames
from tests.support.dicom import breast, described, item, loaded, mammogram, save
from tests.support.outside import program

FULL_WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


def shown(dataset, path):
    return [frame.greyscale.display(frame.stored) for frame in read_frames(described(save(dataset, path)))]


def table(entries, first, bits):
    lookup = item(LUTDescriptor=[len(entries), first, bits])
    lookup["LUTDescriptor"].VR = "US"
    lookup.add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return [lookup]


CURVE = np.rint(np.linspace(0, 1, 2000) ** 2 * 4095)
AGAINST_DCMTK = {
    "linear": ({"WindowCenter": [1500, 9], "WindowWidth": [900, 9]}, "+Wi"),
    "sigmoid": ({"WindowCenter": 1500, "WindowWidth": 900, "VOILUTFunction": "SIGMOID"}, "+Wi"),
    "rescaled": (
        {"WindowCenter": 2000, "WindowWidth": 3000, "RescaleSlope": 2, "RescaleIntercept": -1000},
        "+Wi",
    ),
    "table before window": ({**FULL_WINDOW, "VOILUTSequence": table(CURVE, 625, 12)}, "+Wl"),
    "modality table": ({**FULL_WINDOW, "ModalityLUTSequence": table(CURVE, 300, 12)}, "+Wi"),
    "inverted": (
        {"WindowCenter": 1500, "WindowWidth": 900, "PhotometricInterpretation": "MONOCHROME1"},
        "+Wi",
    ),
}


@pytest.mark.parametrize(("tags", "option"), AGAINST_DCMTK.values(), ids=AGAINST_DCMTK)
def test_display_agrees_with_dcmtk(tmp_path, tags, option):
    (ours,) = shown(mammogram(**tags), tmp_path / "a.dcm")
    subprocess.run(
        [program("dcmj2pnm"), "+on2", option, "1", tmp_path / "a.dcm", tmp_path / "a.png"], check=True
    )
    np.testing.assert_allclose(ours, np.asarray(PIL.Image.open(tmp_path / "a.png")) / 65535, atol=1e-3)


def test_linear_exact(tmp_path):
    pixels = np.array([[90, 95, 100, 110]], np.uint16)
    (ours,) = shown(
        mammogram(pixels, WindowCenter=100, WindowWidth=20, VOILUTFunction="LINEAR_EXACT"), tmp_path / "a"
    )
    np.testing.assert_allclose(ours, [[0, 0.25, 0.5, 1]])


def test_each_frame_has_its_own_window_or_the_shared_one(tmp_path):
    def window(centre):
        return item(
            FrameVOILUTSequence=[item(WindowCenter=centre, WindowWidth=100, VOILUTFunction="LINEAR_EXACT")]
        )

    dataset = mammogram(
        np.full((2, 2, 2), 100, np.uint16),
        PerFrameFunctionalGroupsSequence=[window(125), item()],
        SharedFunctionalGroupsSequence=[window(75)],
    )
    assert [frame[0, 0] for frame in shown(dataset, tmp_path / "a.dcm")] == [0.25, 0.75]


def test_padding_is_black_and_does_not_stretch_the_range(tmp_path):
    dataset = mammogram(np.array([[100, 200, 300, 4090]], np.uint16))
    dataset.add_new("PixelPaddingValue", "US", 4095)
    dataset.add_new("PixelPaddingRangeLimit", "US", 4000)
    np.testing.assert_allclose(shown(dataset, tmp_path / "a.dcm")[0], [[0, 0.5, 1, 0]])


@pytest.mark.parametrize(
    ("photometric", "shape"),
    [
        ("MONOCHROME1", "INVERSE"),
        ("MONOCHROME1", None),
        ("MONOCHROME1", "IDENTITY"),
        ("MONOCHROME2", "INVERSE"),
    ],
)
def test_a_stored_negative_is_inverted_exactly_once(tmp_path, photometric, shape):
    negative = mammogram(
        4095 - breast(), PhotometricInterpretation=photometric, PresentationLUTShape=shape, **FULL_WINDOW
    )
    np.testing.assert_allclose(loaded(negative, tmp_path / "a.dcm").picture, breast() / 4095, atol=1e-6)


def test_a_negative_that_no_tag_declares_is_refused(tmp_path):
    with pytest.raises(UnusableImageError, match="negative"):
        loaded(mammogram(4095 - breast()), tmp_path / "a.dcm")
