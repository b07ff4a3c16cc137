"""Finding the breast in a picture, apart from air, labels and a film's white border."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.codes import PictureCode

Brightness = NDArray[np.float32]

_THUMBNAIL_ROWS = 256
_BAND_ROWS = 128
_MIN_BREAST_SHARE = 0.02
_MAX_BORDER_SHARE = 0.2
# Well under Otsu's threshold, which cuts away the fat beneath the skin and any lesion in it.
_TISSUE_THRESHOLD = 0.04
_BRIDGE_PIXELS = 11
_MARGIN_PIXELS = 2


@dataclass(frozen=True, slots=True)
class Breast:
    """Where the breast lies in a picture, and how bright it is.

    `mask` covers the whole picture at a small size, and errs on the side of too much.
    """

    mask: NDArray[np.bool_]
    air_brightness: float
    dense_brightness: float
    chest_wall_is_right: bool

    @property
    def contrast(self) -> float:
        """How much brighter dense tissue is than air."""
        return self.dense_brightness - self.air_brightness

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """The top, left, bottom and right of the box round the mask, in the mask's pixels."""
        rows, columns = np.flatnonzero(self.mask.any(axis=1)), np.flatnonzero(self.mask.any(axis=0))
        return int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1


def resized(picture: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """Bilinear, with antialiasing, to float32 or int32.

    It is Pillow's own two passes, but the first in bands, so that the whole picture is never copied.
    """
    is_whole = picture.dtype.kind in "iu"
    narrow = PIL.Image.new("I" if is_whole else "F", (columns, len(picture)), None)
    for top in range(0, len(picture), _BAND_ROWS):
        values = np.ascontiguousarray(picture[top : top + _BAND_ROWS], np.int32 if is_whole else np.float32)
        band = PIL.Image.fromarray(values).resize((columns, len(values)), PIL.Image.Resampling.BILINEAR)
        narrow.paste(band, (0, top))
    return np.asarray(narrow.resize((columns, rows), PIL.Image.Resampling.BILINEAR))


def thumbnail(picture: Brightness) -> Brightness:
    rows, columns = picture.shape
    scale = _THUMBNAIL_ROWS / max(rows, columns)
    return resized(picture, max(round(rows * scale), 8), max(round(columns * scale), 8))


def looks_negative(small: Brightness) -> bool:
    """Whether much of the middle is flat white, as air is in a negative, and little of it is black."""
    rows, columns = small.shape
    middle = small[rows // 7 : -rows // 7, columns // 7 : -columns // 7]
    low, span = small.min(), np.ptp(small)
    white, black = (middle > low + 0.96 * span).mean(), (middle < low + 0.1 * span).mean()
    return bool(white > 0.12 and white > 2 * black)


def find_breast(small: Brightness) -> Breast:
    inside = _inside_white_border(small)
    air, bright = np.percentile(small[inside], [2, 99])
    # Fat is black between the ligaments of some digital images; smoothing joins them up.
    smooth = ndimage.uniform_filter(np.where(inside, small, air), 5)
    tissue = inside & (smooth > air + _TISSUE_THRESHOLD * (bright - air))
    # Opening cuts the thin bridges to labels and film edges.
    regions, count = ndimage.label(ndimage.minimum_filter(tissue, _BRIDGE_PIXELS, mode="constant"))
    if count:
        largest = regions == 1 + np.bincount(regions.ravel())[1:].argmax()
        core = ndimage.maximum_filter(largest, _BRIDGE_PIXELS)
    if not count or core.mean() < _MIN_BREAST_SHARE or bright - air < 0.02:
        raise UnusableImageError(PictureCode.BLANK, "blank: no breast was found in the picture")
    filled = _between_extremes(core) | _between_extremes(core.T).T
    mask = ndimage.maximum_filter(filled, 2 * _MARGIN_PIXELS + 1) & inside

    # A breast is tall at the chest wall and narrows towards the nipple.
    heights = core.sum(axis=0)[core.any(axis=0)]
    end = max(len(heights) // 4, 1)
    return Breast(
        mask=mask,
        air_brightness=float(air),
        dense_brightness=float(np.percentile(small[core], 99.5)),
        chest_wall_is_right=bool(heights[-end:].sum() > heights[:end].sum()),
    )


def _between_extremes(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Fill each column from its first set pixel to its last."""
    return np.logical_or.accumulate(mask) & np.logical_or.accumulate(mask[::-1])[::-1]


def _inside_white_border(small: Brightness) -> NDArray[np.bool_]:
    white = small > small.min() + 0.9 * np.ptp(small)

    def kept(white_share: NDArray[np.float64]) -> NDArray[np.bool_]:
        length = len(white_share)
        reach = int(length * _MAX_BORDER_SHARE)
        lines = np.flatnonzero(white_share > 0.75)
        first = lines[lines < reach].max(initial=-2) + 2
        last = lines[lines >= length - reach].min(initial=length + 1) - 1
        return (first <= np.arange(length)) & (np.arange(length) < last)

    return kept(white.mean(axis=1))[:, None] & kept(white.mean(axis=0))
