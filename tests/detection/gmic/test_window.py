"""The window's shortcuts, against the steps done one by one with SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from mammocast.detection.gmic import window as gmic
from mammocast.detection.gmic.findings import salient_regions
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import View

ROWS, COLUMNS, EROSIONS, MARGIN = 60, 40, 5, 3


@pytest.fixture
def small_sizes(monkeypatch):
    for name, size in {
        "ROWS": ROWS,
        "COLUMNS": COLUMNS,
        "EROSIONS": EROSIONS,
        "_MARGIN_PIXELS": MARGIN,
    }.items():
        monkeypatch.setattr(gmic, name, size)


def step_by_step(picture, view, is_mirrored):
    stored = np.s_[:, :: -1 if is_mirrored else 1]
    regions, _ = ndimage.label(ndimage.binary_erosion(picture[stored] > 0, iterations=EROSIONS))
    largest = regions == 1 + np.bincount(regions.ravel())[1:].argmax()
    mask = ndimage.binary_dilation(largest, iterations=EROSIONS)[stored]
    ys, xs = np.nonzero(mask)
    kept = np.s_[max(ys.min() - MARGIN, 0) : ys.max() + 1 + MARGIN, xs.min() : xs.max() + 1 + MARGIN]
    crop, mask = picture[kept], mask[kept]
    height, width = crop.shape
    front = np.nonzero(mask[height // 3 :])[1].max() + is_mirrored
    left = max(min(front - 1 - COLUMNS, width - COLUMNS), 0)
    if view == View.MLO:
        centre = min(np.nonzero(mask)[0].max(), np.nonzero(crop[:, -COLUMNS:])[0].max()) - 1 - ROWS // 2
    else:
        centre = max(
            range(ROWS // 2, height - ROWS // 2 + 1),
            key=lambda y: (
                np.count_nonzero(crop[y - ROWS // 2 : y + ROWS // 2, left : left + COLUMNS]),
                -abs(y - height // 2),
            ),
            default=0,
        )
    seen = crop[max(min(centre - ROWS // 2, height - ROWS), 0) :, left:][:ROWS, :COLUMNS]
    above = (ROWS - len(seen)) // 2 if view == View.CC else 0
    return np.pad(seen, ((above, ROWS - len(seen) - above), (0, COLUMNS - seen.shape[1])))


@pytest.mark.parametrize("view", View)
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_breasts_of_any_size_and_shape_get_the_same_window(small_sizes, view, is_mirrored):
    random, (y, x) = np.random.default_rng(0), np.mgrid[:110, :80]
    for _ in range(100):
        tissue = np.zeros(y.shape, bool)
        for down, across, tall, wide in random.uniform(
            (20, 0, 14, 12), (90, 50, 55, 40), (random.integers(1, 4), 4)
        ):
            tissue |= ((y - down) / tall) ** 2 + ((x - across) / wide) ** 2 < 1
        picture = random.integers(1, 4096, y.shape) * tissue * (random.random(y.shape) > 0.001)
        window = gmic.place_window(picture, view, is_mirrored)
        assert np.array_equal(window.pixels, step_by_step(picture, view, is_mirrored))
        row, column = np.argwhere(window.pixels)[0]
        assert window.pixels[row, column] == picture[window.box.y0 + row, window.box.x0 + column]


def test_eight_shifts_equal_a_hundred_erosions():
    mask = np.random.default_rng(0).random((400, 420)) > 4e-5
    expected = ndimage.binary_erosion(mask, iterations=100)[100:-100, 100:-100]
    assert 0.1 < expected.mean() < 0.9
    assert np.array_equal(gmic.eroded(mask, 100), expected)


def test_the_share_of_the_breast_outside_the_window_is_known(small_sizes):
    assert gmic.place_window(np.ones((2 * ROWS, COLUMNS)), View.CC, False).lost_share == 0.5


def test_tissue_too_thin_to_survive_the_erosion_is_refused():
    with pytest.raises(UnusableImageError, match="no breast"):
        gmic.place_window(np.ones((2000, 150)), View.CC, False)


def test_each_peak_in_the_tissue_is_one_finding():
    saliency, is_tissue = np.zeros((12, 12), np.float32), np.zeros((12, 12), bool)
    is_tissue[:, :8] = True
    saliency[1:3, 1:4], saliency[1, 1], saliency[2, 3] = 0.5, 0.8, 0.6  # a peak with a shoulder
    saliency[8, 5], saliency[5, 10] = 0.2, 1  # a lower one, and a higher one in the air
    assert [*salient_regions(saliency, is_tissue)] == [((1, 1, 4, 3), 1), ((5, 8, 6, 9), 0.25)]


def test_breast_that_the_crop_leaves_out_counts_as_lost():
    picture = np.zeros((1500, 600), np.uint16)
    picture[:900, :500] = picture[1200:, :500] = 1
    assert gmic.place_window(picture, View.CC, False, interior=picture > 0).lost_share == 0.25
