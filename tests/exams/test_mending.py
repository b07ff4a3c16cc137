"""Windows, padding and burnt-in text: the picture comes out as the clean one does, with a note."""

import tarfile

import numpy as np
import pydicom
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import GivenFacts, Laterality, View
from mammocast.exams.pixels.letters import lines_of_letters
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.reading import describe
from mammocast.exams.results import Box
from mammocast.exams.source import Source
from mammocast.risk.settings import Preprocessing
from mammocast.risk.views import ViewReader
from tests.support.dicom import breast, item, loaded, mammogram
from tests.support.outside import shared
from tests.support.turning import EIGHT_WAYS

ROWS = 512
SPACING = {"ImagerPixelSpacing": [233 / ROWS] * 2}
FULL_WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


def clean(view="MLO"):
    return breast(0, view, ROWS)


@pytest.fixture
def load(tmp_path):
    return lambda pixels, **tags: loaded(mammogram(pixels, **tags), tmp_path / "a.dcm")


def codes(result):
    return [note.code for note in result.notes]


def risk_pixels(result):
    return (
        ViewReader(Preprocessing(rows=128, columns=96, mean=0, standard_deviation=1), lambda _: None)
        .prepare(result)
        .pixels
    )


def table(entries):
    lut = item()
    lut.add_new("LUTDescriptor", "US", [len(entries), 0, 12])
    lut.add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return [lut]


WHITENING = table(np.minimum(np.arange(4096) * 8, 4095))
HIDING = {
    "all white": {"WindowCenter": 128, "WindowWidth": 256},
    "dense tissue white": {"WindowCenter": 700, "WindowWidth": 1400},
    "fat black": {"WindowCenter": 3000, "WindowWidth": 2200},
    "all black": {"WindowCenter": 30000, "WindowWidth": 2000},
    "far too wide": {"WindowCenter": 32768, "WindowWidth": 65536},
    "of 13 bits": {"WindowCenter": 4096, "WindowWidth": 8192},
    "sigmoid": {"WindowCenter": 100, "WindowWidth": 200, "VOILUTFunction": "SIGMOID"},
    "table": {"VOILUTSequence": WHITENING},
    "table that ends in grey": {"VOILUTSequence": table(np.arange(700))},
}


@pytest.mark.parametrize("tags", HIDING.values(), ids=HIDING)
def test_a_window_that_hides_the_tissue_is_replaced(load, tags):
    result = load(clean(), **tags)
    assert codes(result) == ["window_replaced"]
    np.testing.assert_allclose(result.picture, clean() / 4095, atol=1e-6)


def test_a_window_that_clips_only_a_little_is_kept(load):
    result = load(clean(), WindowCenter=1700, WindowWidth=3000)
    assert not result.notes
    assert result.frame.greyscale.window.width == 3000


def test_a_window_that_whitens_only_the_densest_tissue_is_replaced(load):
    white = int(np.percentile(clean()[clean() > 600], 96.5))
    assert codes(load(clean(), WindowCenter=white // 2, WindowWidth=white)) == ["window_replaced"]


def test_the_files_own_window_stands_in_for_its_table(load):
    result = load(clean(), VOILUTSequence=WHITENING, WindowCenter=1700, WindowWidth=3000)
    np.testing.assert_array_equal(result.picture, load(clean(), WindowCenter=1700, WindowWidth=3000).picture)


def test_risk_ignores_a_stale_window_and_refuses_a_stale_table_that_it_needs(load):
    np.testing.assert_array_equal(
        risk_pixels(load(clean(), **HIDING["all white"])), risk_pixels(load(clean()))
    )
    with pytest.raises(UnusableImageError) as refusal:
        risk_pixels(load(clean(), Manufacturer="GE MEDICAL SYSTEMS", VOILUTSequence=WHITENING))
    assert refusal.value.reason.code == "unusable_table"


@settings(max_examples=20, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    widths=st.tuples(*[st.sampled_from([0, 25, 300])] * 4).filter(any),
    value=st.sampled_from([0, 90, 2000, 4095]),
    step=st.sampled_from([1, -1]),
)
def test_padding_unlike_the_air_is_cut_off_exactly(load, widths, value, step):
    pixels = np.clip(clean(), 100, 4000)[:, ::step]
    result = load(np.pad(pixels, (widths[:2], widths[2:]), constant_values=value))
    expected = load(pixels)
    assert codes(result) == ["padding_removed"]
    np.testing.assert_array_equal(result.picture, expected.picture)
    np.testing.assert_array_equal(risk_pixels(result), risk_pixels(expected))


AIR = {
    "three sides": ((250, 250), (0, 500)),
    "all round": ((60, 60), (60, 60)),
    "chest wall": ((0, 0), (80, 0)),
    "nipple side": ((0, 0), (0, 300)),
    "square": ((0, 0), (58, 59)),
    "above and below": ((150, 150), (0, 0)),
    "below": ((0, 400), (0, 0)),
}


@pytest.mark.parametrize("view", ["CC", "MLO"])
@pytest.mark.parametrize("widths", AIR.values(), ids=AIR)
def test_padding_with_air_gives_the_breast_its_size_back_but_no_risk(load, view, widths):
    result = load(np.pad(clean(view), widths)[:, ::-1], **SPACING)
    assert codes(result) == ["padding_removed"]
    assert len(result.picture) == pytest.approx(ROWS, rel=0.02)
    assert result.picture[:, 0].mean() > 0.1
    with pytest.raises(UnusableImageError) as refusal:
        risk_pixels(result)
    assert refusal.value.reason.code == "unknown_field"


def test_a_small_breast_on_a_large_detector_is_not_padding(load):
    result = load(np.pad(clean("CC")[::2, ::2], ((128, 128), (0, 210))), ImagerPixelSpacing=[290 / ROWS] * 2)
    assert (result.notes, result.field_is_known) == ((), True)


def test_a_scanning_detectors_field_needs_no_pixel_spacing(load):
    result = load(np.pad(clean(), ((0, 0), (0, 470 - clean().shape[1]))))
    assert (result.notes, result.field_is_known) == ((), True)


def test_a_field_that_the_machine_cropped_to_a_small_breast_is_not_padding(load):
    result = load(np.pad(clean("CC")[::2, ::2], ((128, 128), (0, 60))), **SPACING)
    assert (result.notes, result.field_is_known) == ((), True)


def load_png(pixels, tmp_path):
    Image.fromarray(pixels).save(tmp_path / "a.png")
    stated = GivenFacts(patient_id="1", exam_id="1", laterality=Laterality.LEFT, view=View.MLO)
    return load_mammogram(describe(Source("a.png", tmp_path / "a.png"), stated))


@pytest.mark.parametrize(
    ("widths", "air"), [(((250, 250), (0, 520)), 0), (((60, 60), (118, 119)), 5)], ids=["wide", "square"]
)
def test_a_picture_file_that_is_padded_in_height_is_cut(tmp_path, widths, air):
    result = load_png(np.pad(np.maximum(clean() // 16, air), widths).astype(np.uint8), tmp_path)
    assert codes(result) == ["padding_removed"]
    assert len(result.picture) < 0.9 * (ROWS + sum(widths[0]))


def test_a_square_picture_file_gives_no_risk(tmp_path):
    result = load_png(np.pad(clean() * 16, ((0, 0), (0, ROWS - clean().shape[1]))), tmp_path)
    assert (result.notes, result.field_is_known) == ((), False)


@given(st.sampled_from(EIGHT_WAYS), st.integers(2, 5), st.integers(1, 8))
def test_a_box_follows_its_pixel_through_a_crop(way, row, column):
    orientation = Orientation(7, 11, *way, crop=Box(1, 2, 9, 6))
    stored = np.zeros((7, 11))
    stored[row, column] = 1
    assert orientation.upright(stored).shape == orientation.upright_shape
    ((y, x),) = np.argwhere(orientation.upright(stored))
    assert orientation.box_to_stored(Box(x, y, x + 1, y + 1)) == (column, row, column + 1, row + 1)
    assert orientation.box_to_upright(Box(column, row, column + 1, row + 1)) == (x, y, x + 1, y + 1)


def drawn(draw):
    layer = Image.new("L", clean().shape[::-1])
    draw(ImageDraw.Draw(layer))
    return np.asarray(layer) / 255


def words(text="ID 44812", size=16):
    return drawn(lambda pen: pen.text((30, 280), text, 255, ImageFont.load_default(size)))


def burnt(cover, ink=4095):
    return np.rint(clean() * (1 - cover) + cover * ink).astype(np.uint16)


TEXTS = {
    "smoothed": (words(), 4095),
    "hard": (words() > 0.4, 4095),
    "grey": (words() > 0.4, 3300),
    "black": (words() > 0.4, 0),
    "large": (words("LMLO", 40), 4095),
    "two lines": (words("DOE, Jane\n12/03/2019"), 4095),
    "one letter": (words("R", 30), 4095),
    "one grey letter": (words("L", 24) > 0.4, 3500),
    "two letters": (words("CC", 24) > 0.4, 4095),
    "slanted": (ndimage.rotate(words("COPY", 24) > 0.4, 10, reshape=False, order=0), 4095),
    "arrow": (
        drawn(lambda pen: pen.line([(30, 280), (80, 310), (68, 296), (80, 310), (62, 308)], 255, 2)),
        4095,
    ),
    "down the side": (np.pad(words()[200:380, :180].T, ((240, 92), (0, 215))), 4095),
}


@pytest.mark.parametrize(("cover", "ink"), TEXTS.values(), ids=TEXTS)
def test_text_on_the_breast_is_filled_in(load, cover, ink):
    result = load(burnt(cover, ink), **FULL_WINDOW)
    assert codes(result) == ["text_removed"]
    error = np.abs(result.picture - clean() / 4095)
    assert error[cover > 0].mean() < 0.04
    assert error.max() < 0.25
    assert (error > 1e-3).sum() < 6 * (cover > 0).sum()


def specks_and_clips(pen):
    for number in range(6):
        pen.ellipse((40 + 11 * number, 330, 45 + 11 * number, 335), 255)
        pen.line((40 + 14 * number, 350, 44 + 14 * number, 360), 255, 2)
    pen.ellipse((130, 330, 140, 340), outline=255, width=2)
    pen.line([(150, 330), (155, 342), (160, 330)], 255, 2)


def test_rows_of_calcifications_and_clips_stay_even_beside_text(load):
    marks = drawn(specks_and_clips)
    assert not load(burnt(marks)).notes
    result = load(burnt(np.maximum(marks, words())))
    assert codes(result) == ["text_removed"]
    assert (result.picture[marks > 0] == 1).all()


def test_a_clip_or_wire_with_the_blur_of_an_x_ray_stays(load):
    hook = drawn(lambda pen: pen.line([(30, 280), (80, 310), (68, 296)], 255, 2))
    assert not load(burnt(np.minimum(2 * ndimage.gaussian_filter(hook, 1.3), 1))).notes


def test_clusters_of_branching_calcifications_stay(load):
    rng = np.random.default_rng(0)

    def cluster(pen):
        for start in rng.normal((80, 300), 18, (rng.integers(8, 50), 2)):
            pen.line([tuple(point) for point in start + np.cumsum(rng.normal(0, 1.5, (4, 2)), axis=0)], 255)

    assert not any(load(burnt(drawn(cluster))).notes for _ in range(10))


def test_letters_that_the_edge_cuts_off_do_not_make_a_line():
    inked = words("HHHH", 24) > 0.4
    assert lines_of_letters(inked).any()
    assert not lines_of_letters(inked[inked.any(axis=1).argmax() + 2 :]).any()


def test_a_label_in_the_air_is_left_alone(load):
    assert not load(burnt(np.roll(words(), (-200, 260), (0, 1)))).notes


def test_a_label_that_hides_tissue_is_refused(load):
    pixels = burnt(drawn(lambda pen: pen.rectangle((25, 277, 105, 302), 255)), 0)
    with pytest.raises(UnusableImageError) as refusal:
        load(np.where(words() > 0.4, 4095, pixels).astype(np.uint16))
    assert refusal.value.reason.code == "covered"


def test_every_slice_of_a_volume_is_mended(load):
    pixels = np.pad(np.maximum(burnt(words() > 0.4), 1), 40)
    volume = load(np.stack([pixels] * 3), **HIDING["all white"])
    assert codes(volume) == ["window_replaced", "padding_removed", "text_removed"]
    assert np.abs(volume.picture - clean() / 4095).max() < 0.25
    for frame in volume.frames(range(3)):
        np.testing.assert_array_equal(volume.upright(frame), volume.picture)
        np.testing.assert_array_equal(volume.picture_of(frame.number), volume.picture)


def test_a_window_that_blackens_only_the_fat_is_replaced_but_not_in_a_synthetic_image(load):
    black = int(np.percentile(clean()[clean() > 600], 12))
    window = {"WindowCenter": (black + 4096) // 2, "WindowWidth": 4096 - black}
    np.testing.assert_allclose(load(clean(), **window).picture, clean() / 4095, atol=1e-6)
    assert not load(clean(), SeriesDescription="L MLO C-View", **window).notes


@pytest.mark.parametrize("polarity", ["MONOCHROME2", "MONOCHROME1"])
def test_tissue_that_is_stored_far_from_the_air_is_not_washed_out_by_mending(load, polarity):
    pixels = np.where(clean() > 100, 2000 + clean() // 3, 0).astype(np.uint16)
    stored = pixels if polarity == "MONOCHROME2" else 4095 - pixels
    result = load(stored, PhotometricInterpretation=polarity, **HIDING["all white"])
    assert codes(result) == ["window_replaced"]
    assert np.abs(result.picture - clean() / 4095).mean() < 0.05


def test_the_grain_of_saturated_tissue_is_no_text(tmp_path):
    with tarfile.open(shared("mirai/exam0.tar.xz")) as archive:
        view = pydicom.dcmread(archive.extractfile("exam0/L_CC.dcm"))
    view.update({"WindowCenter": 1800, "WindowWidth": 3000})
    assert not loaded(view, tmp_path / "a.dcm").notes


def test_a_straight_clip_stays_however_sharp_it_is(load):
    assert not load(burnt(drawn(lambda pen: pen.line((40, 290, 62, 302), 255, 3)))).notes


def test_a_mass_and_calcifications_on_the_line_of_a_text_stay(load):
    def lesions(pen):
        pen.ellipse((104, 283, 118, 297), 255)
        pen.ellipse((126, 290, 128, 292), 255)

    marks = drawn(lesions)
    result = load(burnt(np.maximum(marks, words())))
    assert codes(result) == ["text_removed"]
    assert (result.picture[marks > 0] == 1).all()
