"""The stored pixels in a report: their values, their window, and their room on disk."""

import numpy as np
import pytest
from playwright.sync_api import expect

from mammocast import predict
from mammocast.exams.pixels.frame import Frame
from mammocast.exams.pixels.greyscale import Greyscale, LookupTable, Window
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.results import Box
from mammocast.reports.stored_pixels import around_boxes, whole_frame
from tests.support.dicom import breast, mammogram, write_exam
from tests.support.report import Boxer, finding, grey, middle, open_exam, outline_of, scored
from tests.support.turning import EIGHT_WAYS, turned


def wait_for_pixels(page):
    expect(page.locator("canvas:not([width='0'])[aria-busy=false]")).to_have_count(1)


@pytest.mark.parametrize(
    ("way", "stored", "tags"),
    [
        (EIGHT_WAYS[0], lambda values: values * 16, {"bits": 16}),
        (EIGHT_WAYS[3], lambda values: values.astype(np.int16) - 2000, {"bits": 16, "ImageLaterality": "R"}),
        (EIGHT_WAYS[5], lambda values: 4095 - values, {"PhotometricInterpretation": "MONOCHROME1"}),
    ],
    ids=["16 bits", "signed", "turned and inverted"],
)
def test_the_pointer_reads_the_files_own_values(page, tmp_path, way, stored, tags):
    values = breast().copy()
    values[124:126, 34:36] = [[0, 4095], [4095, 0]]  # the largest differences that there can be
    pixels, tag = turned(stored(values), ("A", "FR"), way)
    ys, xs = np.nonzero(
        turned(np.pad(np.ones((30, 30)), ((110, 116), (20, values.shape[1] - 50))), ("A", "FR"), way)[0]
    )
    found = finding(*map(float, (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)))
    open_exam(
        page, tmp_path, [scored(mammogram(pixels, PatientOrientation=tag, **tags), tmp_path / "a.dcm", found)]
    )
    page.keyboard.press("f")
    wait_for_pixels(page)
    box = outline_of(page.locator(".finding rect"))
    for across, down in ((0.01, 0.01), (0.3, 0.8), (0.5, 0.5), (0.75, 0.2), (0.99, 0.99)):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
        words = page.inner_text("#readout").replace(",", "").split()
        column, row, value = (int(words[words.index(name) + 1]) for name in ("column", "row", "value"))
        assert found.box.contains(column + 0.5, row + 0.5)
        assert value == pixels[row, column]


@pytest.mark.parametrize(
    ("tissue", "speck", "width", "level"),
    [(2000, 2003, "-7", "0.667"), (3300, 3900, "0", "1")],
    ids=["too faint for 8 bits", "clipped by the file's window"],
)
def test_a_window_shows_a_speck_of_one_pixel_that_the_small_picture_lacks(
    page, tmp_path, tissue, speck, width, level
):
    pixels = (breast() * 0.7).astype(np.uint16)
    pixels[120:131, 30:41] = tissue
    pixels[125, 35] = speck
    dataset = mammogram(pixels, WindowCenter=1500, WindowWidth=3000)
    open_exam(page, tmp_path, [scored(dataset, tmp_path / "a.dcm", finding(30, 120, 41, 131))])
    page.keyboard.press("f")
    wait_for_pixels(page)

    def contrast():
        box, screen = outline_of(page.locator(".finding rect")), grey(page).astype(int)
        x, y = map(round, middle(box))
        return screen[y, x] - screen[y, x + round(box["width"] / 4)]

    assert contrast() <= 1
    page.get_by_label("Window").fill(width)
    page.get_by_label("Level").fill(level)
    assert contrast() > 25


def test_whole_images_come_on_request_and_zoom_to_one_screen_pixel_each(page, tmp_path):
    pixels = np.kron(breast(), np.ones((5, 5), np.uint16))
    result = scored(mammogram(pixels), tmp_path / "a.dcm", finding(100, 500, 200, 600))
    for is_whole in (False, True):
        open_exam(page, tmp_path, [result], full_resolution=is_whole)
        page.get_by_role("button", name="1:1").click()
        wait_for_pixels(page)
        box = outline_of(page.locator(".finding rect"))
        assert box["width"] == pytest.approx(100, abs=0.1)
        page.mouse.move(box["x"] + 200.5, box["y"] + 200.5)
        assert (f"stored value {pixels[700, 300]}" in page.inner_text("#readout")) == is_whole


def test_asking_for_whole_images_renews_the_pages(tmp_path):
    def tiles(**options):
        predict(tmp_path / "in", tmp_path / "out", tasks="detection", detector=Boxer(), **options)
        (tile,) = tmp_path.glob("out/report_pages/*/*-*.js")
        return tile.stat().st_size

    write_exam(tmp_path / "in", views=[("L", "CC")])
    assert tiles(full_resolution=True) > 3 * tiles()


@pytest.mark.parametrize(
    "greyscale",
    [
        Greyscale(),
        Greyscale(slope=2, intercept=-50, window=Window(4000, 1500), inverted=True),
        Greyscale(window=Window(2000, 900), window_function="SIGMOID"),
        Greyscale(
            voi_table=LookupTable(np.rint(np.linspace(0, 1, 3000) ** 0.5 * 4095).astype(np.uint16), 500, 12)
        ),
        Greyscale(padding=(4095, 4095)),
    ],
    ids=["no window", "inverted", "sigmoid", "table", "padding"],
)
def test_a_tiles_curve_gives_the_files_own_display(greyscale):
    stored = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    (tile,) = whole_frame(Frame(stored, greyscale), Orientation(64, 64))
    assert np.interp(stored, *tile.curve).clip(0, 1) == pytest.approx(greyscale.display(stored), abs=2 / 255)


def test_margins_give_way_to_the_room_on_disk_but_marked_findings_never_do():
    frame = Frame(np.random.default_rng(0).integers(4096, size=(1000, 800), dtype=np.uint16), Greyscale())
    boxes = [Box(100, 100, 200, 200), Box(105, 100, 205, 200), Box(700, 900, 850, 1100), Box(900, 0, 950, 50)]

    def areas(room_bytes, boxes=boxes, is_marked=True):
        found = [(box, is_marked) for box in boxes]
        return [tile.area for tile in around_boxes(frame, Orientation(1000, 800), found, room_bytes)]

    assert areas(1e6) == [(65, 65, 240, 235), (665, 865, 800, 1000)]
    assert areas(0) == [(95, 95, 210, 205), (695, 895, 800, 1000)]
    large = [Box(100, 100, 700, 700)]
    assert areas(2e5, large) == [(95, 95, 705, 705)]
    assert areas(2e5, large, is_marked=False) == [(240, 240, 560, 560)]
    assert areas(1e6, large, is_marked=False) == [(65, 65, 735, 735)]
