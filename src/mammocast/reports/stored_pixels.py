"""An image's stored pixels for the report, without loss: around its findings, or all of them.

A browser cuts pictures to 8 bits, and a page that is opened from disk may not read their pixels at all. So
the values travel in a format of our own, which `viewer/stored_pixels.js` decodes.
"""

import base64
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mammocast.exams.pixels.frame import Frame
from mammocast.exams.pixels.greyscale import Stored, Values
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.results import Box

_MAX_TILE_SIDE_PIXELS, _UNMARKED_SIDE_PIXELS = 1024, 320
# Tissue never packs smaller than this, so tiles that cannot fit need not be packed to find that out.
_FEWEST_BYTES_A_PIXEL = 0.2
# Margins round a finding, in shares of the picture's height. The first is about 8 mm.
_MARGINS = (0.035, 0.018, 0.005)
_CURVE_STEPS = 64

# The left, top, right and bottom of a rectangle of whole pixels.
Area = tuple[int, int, int, int]
# Stored values, and the brightness at each. Between them it is a straight line.
Curve = tuple[list[int], list[float]]


@dataclass(frozen=True, slots=True)
class Tile:
    """A rectangle of one frame's stored values. `area` is in the hung image's pixels."""

    frame: int
    area: Area
    curve: Curve = field(repr=False)
    packed: bytes = field(repr=False)

    def content(self) -> dict[str, Any]:
        levels, brightness = self.curve
        return {"levels": levels, "brightness": brightness, "packed": base64.b64encode(self.packed).decode()}


def whole_frame(frame: Frame, orientation: Orientation) -> list[Tile]:
    rows, columns = orientation.upright_shape
    side = _MAX_TILE_SIDE_PIXELS
    areas = [
        (left, top, min(left + side, columns), min(top + side, rows))
        for top in range(0, rows, side)
        for left in range(0, columns, side)
    ]
    return _tiles(frame, orientation, areas, _curve(frame, orientation))


def around_boxes(
    frame: Frame, orientation: Orientation, boxes: Sequence[tuple[Box, bool]], room_bytes: float
) -> list[Tile]:
    """Tiles that cover these boxes of the hung image, with the widest margin that fits into `room_bytes`.

    Each box comes with whether it is marked. If no margin fits, the others keep only their middle, since
    every image of a cohort has one.
    """
    if not boxes:
        return []
    (rows, columns), curve = orientation.upright_shape, _curve(frame, orientation)

    def areas(margin: float, unmarked_side: int) -> list[Area]:
        sides = ((box, _MAX_TILE_SIDE_PIXELS if is_marked else unmarked_side) for box, is_marked in boxes)
        return _merged(_area_around(box, margin * rows, side, rows, columns) for box, side in sides)

    for margin in _MARGINS:
        wanted = areas(margin, _MAX_TILE_SIDE_PIXELS)
        if sum(map(_size, wanted)) * _FEWEST_BYTES_A_PIXEL <= room_bytes:
            tiles = _tiles(frame, orientation, wanted, curve)
            if sum(len(tile.packed) for tile in tiles) <= room_bytes:
                return tiles
    return _tiles(frame, orientation, areas(_MARGINS[-1], _UNMARKED_SIDE_PIXELS), curve)


def _area_around(box: Box, margin: float, max_side: int, rows: int, columns: int) -> Area:
    def span(start: float, end: float, length: int) -> tuple[int, int]:
        middle, reach = (start + end) / 2, min((end - start) / 2 + margin, max_side / 2)
        return max(math.floor(middle - reach), 0), min(math.ceil(middle + reach), length)

    (left, right), (top, bottom) = span(box.x0, box.x1, columns), span(box.y0, box.y1, rows)
    return left, top, right, bottom


def _merged(areas: Iterable[Area]) -> list[Area]:
    """Join the areas that overlap so far that one rectangle round both is smaller than the two."""
    kept: list[Area] = []
    for area in filter(_size, areas):
        for at, other in enumerate(kept):
            both = (
                min(area[0], other[0]),
                min(area[1], other[1]),
                max(area[2], other[2]),
                max(area[3], other[3]),
            )
            if _size(both) <= _size(area) + _size(other):
                kept[at] = both
                break
        else:
            kept.append(area)
    return kept


def _size(area: Area) -> int:
    left, top, right, bottom = area
    return max(right - left, 0) * max(bottom - top, 0)


def _tiles(frame: Frame, orientation: Orientation, areas: Iterable[Area], curve: Curve) -> list[Tile]:
    stored, lowest = orientation.upright(frame.stored), curve[0][0]
    return [
        Tile(frame.number, (left, top, right, bottom), curve, _packed(stored[top:bottom, left:right], lowest))
        for left, top, right, bottom in areas
    ]


def _packed(stored: Stored, lowest: int) -> bytes:
    """Deflate each value's difference from the mean of its neighbours to the left and above.

    On mammograms this comes within a few percent of JPEG-LS. The differences wrap round at 16 bits, and are
    numbered 0, -1, 1, -2 and so on. All of their low bytes come first, and then the high ones.
    """
    values = np.pad(stored.astype(np.int32) - lowest, ((1, 0), (1, 0)))
    differences = (values[1:, 1:] - ((values[1:, :-1] + values[:-1, 1:]) >> 1)).astype(np.int16, order="C")
    numbered = ((differences << 1) ^ (differences >> 15)).astype("<i2")
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return compressor.compress(numbered.view(np.uint8).reshape(-1, 2).T.tobytes()) + compressor.flush()


def _curve(frame: Frame, orientation: Orientation) -> Curve:
    """The display rules, continued past black and white so that a wider window shows what they clip."""
    stored = orientation.cropped(frame.stored)
    levels = np.arange(int(stored.min()), int(stored.max()) + 1, dtype=np.float64)
    brightness = frame.greyscale.brightness(levels, stored)
    knots = {0, len(levels) - 1}
    if len(changes := np.flatnonzero(np.diff(brightness))):
        first, last = int(changes[0]), int(changes[-1]) + 1
        knots.update(_bends(brightness), (first, last))
        beyond = levels - levels.clip(levels[first], levels[last])
        brightness = brightness + beyond * (brightness[last] - brightness[first]) / (last - first)
    chosen = sorted(knots)
    return levels[chosen].astype(int).tolist(), brightness[chosen].round(7).tolist()


def _bends(brightness: Values) -> Iterator[int]:
    """Positions at equal steps of brightness, and on both sides of each jump."""
    steps = np.diff(np.rint(brightness * _CURVE_STEPS))
    yield from (np.flatnonzero(steps) + 1).tolist()
    yield from np.flatnonzero(np.abs(steps) > 1).tolist()
