"""Finding the detector's field in a picture that was padded after the exposure.

Models scale a picture by its size, so padding shrinks the breast that they see. Padding whose value differs
from the air's has exact edges. Padding that looks like air has none, and the field is then estimated.
"""

from collections.abc import Iterator

import numpy as np

from mammocast.exams.pixels.breast import Breast
from mammocast.exams.pixels.greyscale import Stored
from mammocast.exams.results import Box

# Detectors leave a few blank lines at their own edges.
_MIN_BAND_SHARE = 0.03
_MAX_PADDING_VALUE_SHARE = 0.02
_SAMPLED_LINES = 128
_MASK_OVERHANG_PIXELS = 4
# Heights and widths in millimetres: the two usual fields, and the nearly square one of scanning detectors.
_SMALL_FIELD, _LARGE_FIELD, _SCANNED_FIELD = (233.0, 179.2), (290.0, 235.0), (260.0, 240.0)
_MIN_FIELD_HEIGHT_MM, _MAX_FIELD_HEIGHT_MM = 200, 320
_MIN_FIELD_WIDTH_MM = 165
# Anonymised files often lack a pixel spacing, and a scanning detector is then known by its rows and columns.
_SCANNED_ASPECT = 5355 / 4915
_SMALL_BREAST_HEIGHT_SHARE = 0.55
# A field's height over its width.
_MIN_ASPECT, _USUAL_ASPECT, _MAX_ASPECT = 1.17, 1.28, 1.42
_USUAL_BREAST_HEIGHT_SHARE = 0.8


def inside_frame(stored: Stored) -> Box | None:
    """The part inside bands of a value that the picture itself hardly holds, or None if there are none."""
    rows, columns = stored.shape
    top, left, bottom, right = 0, 0, rows, columns
    for corner in (0, -1, 0, -1):  # Each side may have its own value, and a frame may lie in another.
        part = stored[top:bottom, left:right]
        value = part[corner, corner]
        above, before, below, after = _bands(part, value)
        inner = part[above : len(part) - below, before : part.shape[1] - after]
        is_wide = max((above + below) / rows, (before + after) / columns) >= _MIN_BAND_SHARE
        if (
            is_wide
            and inner.size
            and (inner[::7, ::7] == value).mean() < _MAX_PADDING_VALUE_SHARE
            and _has_air(inner)
        ):
            top, left, bottom, right = top + above, left + before, bottom - below, right - after
    return None if (bottom - top, right - left) == stored.shape else Box(left, top, right, bottom)


def _has_air(stored: Stored) -> bool:
    """Whether an even background is left. If it is not, the bands were the air round the subject."""
    sample = stored[:: len(stored) // 32 + 1, :: stored.shape[1] // 32 + 1].astype(np.float32)
    low, high = np.percentile(sample, [1, 99])
    near = 0.1 * (high - low)
    return bool(max((sample <= low + near).mean(), (sample >= high - near).mean()) > 0.08)


def _bands(stored: Stored, value: int) -> tuple[int, int, int, int]:
    """How many lines hold only `value` at the top, the left, the bottom and the right."""

    def blank_ends(lines: Stored) -> tuple[int, int]:
        sample = lines[:, :: max(lines.shape[1] // _SAMPLED_LINES, 1)]
        if (sample[0] != value).any() and (sample[-1] != value).any():
            return 0, 0
        used = np.flatnonzero((sample != value).any(axis=1))
        return (int(used[0]), len(lines) - 1 - int(used[-1])) if used.size else (0, 0)

    (top, bottom), (left, right) = blank_ends(stored), blank_ends(stored.T)
    return top, left, bottom, right


def estimated_field(
    stored: Stored, breast: Breast, pixel_mm: float | None, *, is_whole_field: bool
) -> Box | None:
    """The likeliest field in an upright picture that is padded with air, or None if it is not padded.

    `is_whole_field` says that the picture should have a detector's shape, which films and crops need not.
    """
    rows, columns = stored.shape
    scale = np.tile(np.divide(stored.shape, breast.mask.shape), 2)
    top, left, bottom, right = np.rint(breast.bounds * scale).astype(int).tolist()
    if pixel_mm and (bottom - top) * pixel_mm > _MAX_FIELD_HEIGHT_MM:
        pixel_mm = None  # No breast is that tall, so the spacing is that of another size.
    wall = _chest_wall(stored, left)
    width = columns - wall
    is_oversize = bool(pixel_mm and rows * pixel_mm > _MAX_FIELD_HEIGHT_MM)
    looks_small = bottom - top < _SMALL_BREAST_HEIGHT_SHARE * rows
    # Films and picture files come in many shapes, and public sets stretch them to squares.
    is_wide = is_too_wide(stored.shape, breast, pixel_mm) and (
        is_whole_field or rows / columns < 0.95 or (looks_small and rows != columns)
    )
    # Some machines crop the field to the breast's depth, which leaves it narrower than any detector.
    is_cropped = bool(
        pixel_mm and rows * pixel_mm > _MIN_FIELD_HEIGHT_MM and columns * pixel_mm < _MIN_FIELD_WIDTH_MM
    )
    is_tall = (
        is_whole_field
        and not is_cropped
        and _has_spare_air(breast)
        and rows / columns > _MAX_ASPECT
        and bottom - top < 0.75 * rows
    )
    if not (wall or is_oversize or is_wide or is_tall):
        return None

    def sizes() -> Iterator[tuple[float, float]]:
        """The likeliest first: padding on one side, centring or an even border, and then usual fields."""
        if wall:
            layouts = (rows, width), (rows, width - wall), (rows - 2 * wall, width - wall)
            yield from sorted(layouts, key=lambda size: abs(size[0] / max(size[1], 1) - _USUAL_ASPECT))
        if rows / width > _MAX_ASPECT and is_whole_field:
            yield (width - wall) * _USUAL_ASPECT, width - wall
        if not is_oversize and (pixel_mm or not looks_small):
            yield rows, min(rows / _USUAL_ASPECT, width)
        if pixel_mm:
            yield from ((high / pixel_mm, wide / pixel_mm) for high, wide in (_SMALL_FIELD, _LARGE_FIELD))

    # The mask reaches a little past the skin, and past the field's edge where the breast touches it.
    spare = round(_MASK_OVERHANG_PIXELS * scale[0])

    def is_plausible(high: float, wide: float) -> bool:
        holds_breast = bottom - top - 2 * spare <= high <= rows + 1 and right - wall <= wide <= width + 1
        return (
            holds_breast
            and _MIN_ASPECT <= high / wide <= _MAX_ASPECT
            and high * (pixel_mm or 0) <= _MAX_FIELD_HEIGHT_MM
        )

    usual = (bottom - top) / _USUAL_BREAST_HEIGHT_SHARE
    fallback = usual if is_oversize or looks_small else rows
    high, wide = next(
        (size for size in sizes() if is_plausible(*size)),
        (fallback, max(fallback / _USUAL_ASPECT, right - wall)),
    )
    high, wide = min(round(high), rows), min(round(wide), width)
    first = int(np.clip((rows - high) // 2, bottom - spare - high, top + spare))
    return Box(wall, first, wall + wide, first + high)


def is_too_wide(shape: tuple[int, ...], breast: Breast, pixel_mm: float | None) -> bool:
    """Whether an upright picture has spare air, and is wider for its height than any detector."""
    aspect = shape[0] / shape[1]
    is_scanned = (
        np.allclose(np.multiply(shape, pixel_mm), _SCANNED_FIELD, 0.05) if pixel_mm else False
    ) or abs(aspect - _SCANNED_ASPECT) < 0.003
    return _has_spare_air(breast) and aspect < _MIN_ASPECT and not is_scanned


def _has_spare_air(breast: Breast) -> bool:
    *_, right = breast.bounds
    return right < 0.88 * int(breast.mask.shape[1])


def _chest_wall(stored: Stored, breast_left: int) -> int:
    """The width of the blank band behind the chest wall, where no detector leaves one."""
    if breast_left < _MIN_BAND_SHARE * stored.shape[1] / 2:
        return 0
    _, band, _, _ = _bands(stored, stored[0, 0])
    return band if band >= _MIN_BAND_SHARE * stored.shape[1] else 0
