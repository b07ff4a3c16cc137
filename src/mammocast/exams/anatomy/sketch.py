"""A small copy of a view, in which its landmarks are looked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.exams.pixels.breast import Breast, Brightness, resized
from mammocast.exams.pixels.mammogram import Mammogram

Values = NDArray[np.float64]

# Breasts are drawn at one area, which makes a pixel about a millimetre, whatever the file's size or padding.
BREAST_SIDE_PIXELS = 128
_AIR_BRIGHTNESS = 0.04
# The breast's mask is smoothed so much that a long nipple may stand out of it.
_NIPPLE_ROOM_PIXELS = 5
# A breast that meets the front edge of the detector's field along more than this has lost its nipple.
CUT_OFF_PIXELS = 25


@dataclass(frozen=True)
class Sketch:
    """The part of an upright picture that holds the breast, from the chest wall to a little beyond the skin.

    Attributes:
        picture: Air is 0 and dense tissue about 1.
        tissue: Where the breast is.
        origin: The x and y of its top left corner in the upright picture.
        pixel: The width and height of its pixels, in those of the upright picture.
        ends_in_padding: Whether padding cuts off the front of the breast.
    """

    picture: Brightness
    tissue: NDArray[np.bool_]
    origin: Values
    pixel: Values
    ends_in_padding: bool

    @classmethod
    def of(cls, mammogram: Mammogram) -> Self:
        breast, whole = mammogram.breast, mammogram.picture
        top, left, bottom, right = breast.bounds
        mask = breast.mask[top:bottom, left : right + _NIPPLE_ROOM_PIXELS]
        zoom, scale = BREAST_SIDE_PIXELS / mask.sum() ** 0.5, np.divide(whole.shape, breast.mask.shape)
        rows, columns = (max(round(side * zoom), 8) for side in mask.shape)
        corners = np.array([(top, left), (bottom, left + mask.shape[1])])
        (y0, x0), (y1, x1) = np.rint(corners * scale).astype(int).tolist()
        step = max((y1 - y0) // (4 * rows), 1)  # Sixteen samples for each pixel are enough.
        small = resized(whole[y0 + step // 2 : y1 : step, x0 + step // 2 : x1 : step], rows, columns)
        picture = _from_air_to_dense(small, breast)
        room = ndimage.maximum_filter(resized(mask, rows, columns) > 0.5, (3, 2 * _NIPPLE_ROOM_PIXELS + 1))
        tissue = room & (ndimage.uniform_filter(picture, 2) > _AIR_BRIGHTNESS)
        # The mask's margin may reach into padding behind the chest wall.
        column_brightness = picture[:, :12].mean(axis=0)
        wall = int((column_brightness >= 0.8 * column_brightness.max()).argmax())
        pixel = np.array([(x1 - x0) / columns, (y1 - y0) / rows])
        origin = np.array([x0 + wall * pixel[0], y0])
        lines = whole[np.linspace(y0, y1, rows, endpoint=False, dtype=int)[_middle(rows)], :x1]
        return cls(picture[:, wall:], tissue[:, wall:], origin, pixel, _ends_in_padding(lines, breast))

    def turned_over(self) -> Self:
        """The same sketch with its top and bottom exchanged."""
        origin = self.origin + self.pixel * (0, len(self.picture))
        picture, tissue = self.picture[::-1], self.tissue[::-1]
        return replace(self, picture=picture, tissue=tissue, origin=origin, pixel=self.pixel * (1, -1))

    def from_upright(self, points: Values) -> Values:
        return (points - self.origin) / self.pixel - 0.5

    def to_upright(self, points: Values) -> Values:
        """Where pixels, given as x and y, have their centres in the upright picture."""
        return self.origin + (points + 0.5) * self.pixel

    @cached_property
    def under_skin(self) -> Values:
        """Each pixel's distance from the air in front of the breast."""
        behind_skin = np.logical_or.accumulate(self.body[:, ::-1], axis=1)[:, ::-1]
        return ndimage.distance_transform_edt(behind_skin)

    @cached_property
    def body(self) -> NDArray[np.bool_]:
        """The tissue without holes, and without what is thin, such as the nipple or a film's bright edge."""
        closed = ndimage.minimum_filter(ndimage.maximum_filter(self.tissue, 3), 3)
        return ndimage.maximum_filter(ndimage.minimum_filter(closed, 9, mode="constant"), 9)

    @cached_property
    def breast_size(self) -> float:
        """The square root of the body's area."""
        return float(self.body.sum() ** 0.5)

    @cached_property
    def centre(self) -> Values:
        """The x and y of the body's centre of area."""
        return np.argwhere(self.body).mean(axis=0)[::-1]

    @property
    def middle(self) -> slice:
        """The rows without those at each end, where an arm or the abdomen may reach far forward."""
        return _middle(len(self.picture))

    def gradient(self, sigma: float) -> tuple[Values, Values]:
        """How fast the smoothed picture brightens to the right and downwards."""
        down, right = np.gradient(ndimage.gaussian_filter(self.picture, sigma))
        return right, down


def _middle(rows: int) -> slice:
    return slice(rows // 7, rows - rows // 7)


def _ends_in_padding(lines: Brightness, breast: Breast) -> bool:
    """Whether tissue stops dead at a blank column, given a line of the picture for each row of a sketch.

    A true skin line is curved, so it meets the first blank column along a few lines at most.
    """
    used = np.flatnonzero(np.ptp(lines, axis=0) > 0)
    if not used.size or used[-1] == lines.shape[1] - 1:
        return False
    is_tissue = lines[:, used[-1]] > breast.air_brightness + 2 * _AIR_BRIGHTNESS * breast.contrast
    return bool(is_tissue.sum() > CUT_OFF_PIXELS)


def _from_air_to_dense(small: Brightness, breast: Breast) -> Brightness:
    """Air is measured in front of the breast, because a fogged film is brighter there than its padding."""
    front = small[:, -max(small.shape[1] // 6, 1) :]
    dark = front[front < breast.air_brightness + 0.25 * breast.contrast]
    air = float(np.median(dark)) if dark.size else breast.air_brightness
    return (small - air) / max(breast.dense_brightness - air, 1e-3)
