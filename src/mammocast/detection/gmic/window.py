"""The window of 2944 x 1920 pixels that GMIC sees, placed on the breast as NYU's software places it."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import View
from mammocast.exams.pixels.codes import PictureCode
from mammocast.exams.results import Box

ROWS, COLUMNS = 2944, 1920
EROSIONS = 100
_MARGIN_PIXELS = 50
_LEAST_DEVIATION = 1e-5
_LEAST_CROPPED_SHARE = 0.995

Mask = NDArray[np.bool_]
Pixels = NDArray[Any]
Region = tuple[slice, slice]


class Window(NamedTuple):
    """A picture's window, before it is standardised.

    Attributes:
        pixels: Its values, with zeros wherever the crop is too small to fill it.
        box: Where it lies in the picture. It may reach beyond the picture's edges.
        lost_share: The share of the breast that lies outside it.
    """

    pixels: Pixels
    box: Box
    lost_share: float

    def standardised(self) -> NDArray[np.float32]:
        """The networks' input: float32, with a mean of 0 and a standard deviation of 1."""
        values = self.pixels.astype(np.float32)
        values -= np.float32(values.sum(axis=1).mean(dtype=np.float64) / COLUMNS)
        variance = np.vecdot(values, values).mean(dtype=np.float64) / COLUMNS
        values /= np.float32(max(np.sqrt(variance), _LEAST_DEVIATION))
        return values


def place_window(picture: Pixels, view: View, is_mirrored: bool, interior: Mask | None = None) -> Window:
    """Crop the picture to the breast, and cut the window from the crop.

    Args:
        picture: Air is 0, and the nipple points right.
        view: A CC window is centred on the breast, and an MLO window rests on its lower end.
        is_mirrored: Whether NYU's software would have mirrored it, as it does a right breast. That moves
            the window by one column.
        interior: Pixels that are surely breast. NYU's erosion widens a dead pixel to a hole of 200, and a
            dead row cuts off half of the breast. Where that happens, these count as tissue even at 0.
    """
    if interior is None:
        return _placed(picture, picture > 0, view, is_mirrored)[0]
    with suppress(UnusableImageError):
        window, cropped = _placed(picture, picture > 0, view, is_mirrored)
        if np.count_nonzero(interior[cropped]) >= _LEAST_CROPPED_SHARE * np.count_nonzero(interior):
            return window
    window, cropped = _placed(picture, (picture > 0) | interior, view, is_mirrored)
    kept_share = np.count_nonzero(interior[cropped]) / (np.count_nonzero(interior) or 1)
    return window._replace(lost_share=1 - kept_share * (1 - window.lost_share))


def _placed(picture: Pixels, is_tissue: Mask, view: View, is_mirrored: bool) -> tuple[Window, Region]:
    """The window, and the crop that it was cut from."""
    # NYU's software finds the breast before mirroring, which settles ties between regions of one size.
    ys, first_xs, last_xs = _core_rows(is_tissue[:, :: -1 if is_mirrored else 1])
    if is_mirrored:
        first_xs, last_xs = picture.shape[1] - 1 - last_xs, picture.shape[1] - 1 - first_xs
    # The mask is the core dilated again. Only its extremes matter, and they follow from the core's.
    top, last_row = max(ys[0] - EROSIONS - _MARGIN_PIXELS, 0), ys[-1] + EROSIONS
    left, last_column = first_xs.min() - EROSIONS, last_xs.max() + EROSIONS
    cropped = np.s_[top : last_row + 1 + _MARGIN_PIXELS, left : last_column + 1 + _MARGIN_PIXELS]
    crop = picture[cropped]
    height, width = crop.shape

    # The nipple is looked for below the top third, where an MLO view may show the arm.
    reach = EROSIONS - np.maximum(top + height // 3 - ys, 0)
    front = (last_xs + reach)[reach >= 0].max() - left + is_mirrored
    x = max(min(front - 1 - COLUMNS, width - COLUMNS), 0)
    if height <= ROWS:
        y = 0 if view == View.MLO else -((ROWS - height) // 2)
    elif view == View.MLO:
        last_tissue_row = np.flatnonzero(crop[:, -COLUMNS:].any(axis=1))[-1]
        y = max(min(last_row - top, last_tissue_row) - 1 - ROWS, 0)
    else:
        y = _fullest_top(crop[:, x : x + COLUMNS])

    seen = crop[max(y, 0) : y + ROWS, x : x + COLUMNS]
    pixels = np.zeros((ROWS, COLUMNS), picture.dtype)
    pixels[max(-y, 0) :][: len(seen), : seen.shape[1]] = seen
    box = Box(*map(int, (left + x, top + y, left + x + COLUMNS, top + y + ROWS)))
    lost_share = 0 if seen.shape == crop.shape else 1 - np.count_nonzero(seen) / np.count_nonzero(crop)
    return Window(pixels, box, lost_share), cropped


def eroded(mask: Mask, radius: int) -> Mask:
    """Erode `radius` times with the four-neighbour cross. The result is `radius` smaller on every side.

    All those erosions equal one with a diamond. A diamond grows by up to its own radius when it is shifted
    that far in the four directions, so a radius of 100 takes eight steps.
    """
    done = 0
    while done < radius:
        step = min(max(done, 1), radius - done)
        inner, before, after = np.s_[step:-step], np.s_[: -2 * step], np.s_[2 * step :]
        shifted = mask[before, inner] & mask[after, inner] & mask[inner, before] & mask[inner, after]
        mask = shifted if done else shifted & mask[inner, inner]
        done += step
    return mask


def _core_rows(tissue: Mask) -> tuple[NDArray[np.intp], ...]:
    """The rows of the largest region that survives the erosion, with its first and last column in each."""
    top, left, tissue = _trimmed(tissue)
    inner_top, inner_left, cores = _trimmed(eroded(tissue, EROSIONS))
    regions, count = ndimage.label(cores)
    if count > 1:
        cores = regions == 1 + np.bincount(regions.ravel())[1:].argmax()
    ys = np.flatnonzero(cores.any(axis=1))
    first_xs, last_xs = cores[ys].argmax(axis=1), cores.shape[1] - 1 - cores[ys, ::-1].argmax(axis=1)
    top, left = top + inner_top + EROSIONS, left + inner_left + EROSIONS
    return top + ys, left + first_xs, left + last_xs


def _trimmed(mask: Mask) -> tuple[int, int, Mask]:
    """The top, the left and the content of the mask's bounding box."""
    if not mask.any():
        raise UnusableImageError(
            PictureCode.BLANK, f"GMIC found no breast: no unbroken tissue is {2 * EROSIONS} pixels across"
        )
    ys, xs = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return int(ys[0]), int(xs[0]), mask[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]


def _fullest_top(strip: Pixels) -> int:
    """The top of the window that holds the most tissue. Ties go to the most central, then to the highest."""
    above = np.concatenate([[0], np.count_nonzero(strip, axis=1).cumsum()])
    held = above[ROWS:] - above[:-ROWS]
    tops = np.flatnonzero(held == held.max())
    return int(tops[np.abs(tops + ROWS // 2 - len(strip) // 2).argmin()])
