"""Bringing a mammogram to the form that GMIC learned from, and leaving alone one that has it already.

NYU's pictures are stored values with no window: bright tissue, air at exactly 0, and pixels of about 0.07 mm.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.exams.codes import FileCode
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image, Laterality
from mammocast.exams.pixels.frame import MAX_PIXELS
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.results import Box
from mammocast.models.codes import RefusalCode
from mammocast.notes import Note

Pixels = NDArray[Any]
Mask = NDArray[np.bool_]

NYU_SPACING_MM = 0.07
# NYU's devices have 0.07 and 0.085 mm, and somewhat less where the header allows for magnification.
_UNSCALED_SPACINGS_MM = 0.06, 0.09
_COARSEST_SPACING_MM = 2 * NYU_SPACING_MM
# Without a stated spacing. At NYU's, this many pixels are 10 cm, less than a breast with its margins.
_FEWEST_PIXELS_A_SIDE = 1400

_SAMPLE_STEP = 8
# The breast's coarse mask may overshoot the skin, but not by this many of its cells.
_SKIN_CELLS = 3
# Labels and markers may take the rest of the air.
_AIR_PERCENTILE = 90
# From the air's median to above all its noise, in multiples of the way to that percentile: 5 deviations.
_NOISE_REACH = 4
# Stored values whose darkest tissue is this bright beside the densest are meant to be seen through a window.
_RAISED_SHARE = 0.4


@dataclass(frozen=True)
class Picture:
    """An upright picture in NYU's form. `changes` says in words what it took, and is empty if nothing.

    `interior` marks the pixels that lie well within the breast.
    """

    pixels: Pixels
    interior: Mask
    orientation: Orientation
    changes: tuple[str, ...]

    def box_to_stored(self, box: Box) -> Box:
        down, across = np.divide(self.orientation.upright_shape, self.pixels.shape)
        return self.orientation.box_to_stored(Box(*np.multiply(box, (across, down) * 2).tolist()))


def too_coarse(image: Image) -> Note | None:
    """Why the image holds too little detail to be brought to NYU's form, if it does."""
    spacing = image.pixel_spacing_mm
    if spacing and round(spacing, 3) > _COARSEST_SPACING_MM:
        reason = f"pixels of {spacing:.3g} mm are too coarse for GMIC, whose limit is {_COARSEST_SPACING_MM}"
    elif not spacing and max(image.rows, image.columns) < _FEWEST_PIXELS_A_SIDE:
        reason = f"{image.rows} x {image.columns} pixels are too coarse for GMIC, which needs full resolution"
    else:
        return None
    return Note(RefusalCode.TOO_COARSE, reason)


def in_nyu_form(mammogram: Mammogram) -> Picture:
    """Each step runs only where it is needed, so a picture that has the form keeps its stored values."""
    image, turns = mammogram.image, mammogram.orientation
    # The whole stored picture, even where the mammogram shows only a part of it.
    orientation = Orientation(image.rows, image.columns, turns.transpose, turns.flip_vertically, turns.mirror)
    whole = Box(0, 0, *mammogram.picture.shape[::-1])
    shown = Box(*map(round, orientation.box_to_upright(mammogram.orientation.box_to_stored(whole))))
    shape, breast = orientation.upright_shape, mammogram.breast.mask
    is_air = _laid_over(~breast, shown, *(np.arange(0, side, _SAMPLE_STEP) for side in shape))
    pixels, changes = _with_bright_tissue(mammogram, orientation, is_air)

    air_values = _sample(pixels)[is_air] if is_air.any() else pixels.min(keepdims=True)
    level, high = np.percentile(air_values, [50, _AIR_PERCENTILE])
    if level or high or (pixels.dtype.kind != "u" and pixels.min() < 0):
        pixels = _with_air_at_zero(pixels, is_air, level, level + _NOISE_REACH * (high - level))
        changes.append("air set to 0")
    if (unframed := _without_frame(pixels, shown)) is not pixels:
        pixels = unframed
        changes.append("frame removed")
    if turns.transpose or turns.flip_vertically or turns.mirror != (image.laterality == Laterality.RIGHT):
        changes.append("turned upright")
    finest, coarsest = _UNSCALED_SPACINGS_MM
    if (spacing := image.pixel_spacing_mm) and not finest <= spacing <= coarsest:
        pixels = _resampled(pixels, spacing / NYU_SPACING_MM)
        changes.append(f"resampled from {spacing:.3g} to {NYU_SPACING_MM} mm")
    places = (
        np.linspace(0, side, count, endpoint=False) for side, count in zip(shape, pixels.shape, strict=True)
    )
    interior = _laid_over(ndimage.binary_erosion(breast, iterations=_SKIN_CELLS), shown, *places)
    return Picture(pixels, interior, orientation, tuple(changes))


def _sample(pixels: Pixels) -> Pixels:
    return pixels[::_SAMPLE_STEP, ::_SAMPLE_STEP]


def _laid_over(mask: Mask, shown: Box, ys: NDArray[Any], xs: NDArray[Any]) -> Mask:
    """A coarse mask of the part that the mammogram shows, at these places of the whole picture."""

    def cells(places: NDArray[Any], start: float, end: float, count: int) -> NDArray[np.intp]:
        return np.floor((places - start) / (end - start) * count).clip(-1, count).astype(np.intp) + 1

    rows, columns = cells(ys, shown.y0, shown.y1, len(mask)), cells(xs, shown.x0, shown.x1, mask.shape[1])
    return np.pad(mask, 1).take(columns, axis=1).take(rows, axis=0)


def _with_bright_tissue(
    mammogram: Mammogram, orientation: Orientation, is_air: Mask
) -> tuple[Pixels, list[str]]:
    """Stored values where they will do, since a straight window would only cut off their ends."""
    greyscale, stored = mammogram.frame.greyscale, orientation.upright(mammogram.frame.stored)
    sample = _sample(stored)
    is_inverted = greyscale.inverted != (greyscale.slope < 0)
    low, high = greyscale.padding or (1, 0)
    air = np.median(sample[is_air]) if is_air.any() else 0
    has_padding = bool((low or high) and ((low <= sample) & (sample <= high)).any())

    tissue = sample[~is_air & (sample != air) & ((sample < low) | (sample > high))]
    darkest, densest = np.percentile(np.abs(tissue - air), [2, 99]) if tissue.size else (0, 1)
    has_curve = (
        bool(greyscale.voi_table or greyscale.modality_table) or greyscale.window_function == "SIGMOID"
    )
    is_raised = darkest > _RAISED_SHARE * densest and (has_curve or greyscale.window)
    is_plain = not (is_inverted or air or has_padding)
    if is_raised or (has_curve and not is_plain):
        return greyscale.display(stored), ["greyscale applied"]
    if not (is_inverted or has_padding):
        return stored, []

    values = np.multiply(stored, -1 if is_inverted else 1, dtype=np.float32)
    is_padding = (low <= stored) & (stored <= high)
    # Padding that is all of the air hides its level. That is 0 if the tissue fades to nearly 0, and is
    # otherwise taken to lie just below the darkest other value.
    least = values.min(where=~is_padding, initial=np.inf)
    np.putmask(values, is_padding, 0 if 0 < least < tissue.max(initial=0) / 100 else least - 1)
    if is_inverted:
        values -= values.min()
    return values, ["inverted"] * is_inverted + ["padding removed"] * has_padding


def _with_air_at_zero(pixels: Pixels, is_air: Mask, level: float, ceiling: float) -> Pixels:
    """Subtract the air's level. Its noise, up to `ceiling`, is cleared only outside the breast."""
    values = np.maximum(np.subtract(pixels, level, dtype=np.float32), 0)
    if ceiling > level:
        regions, count = ndimage.label(pixels <= ceiling)
        is_outside = np.bincount(_sample(regions)[is_air], minlength=count + 1) > 0
        is_outside[0] = False
        # Faint tissue near the skin must stay above 0, or GMIC's erosion would eat into the breast.
        values = np.where(is_outside[regions], 0, np.maximum(values, np.float32((ceiling - level) / 100)))
    return values


def _without_frame(pixels: Pixels, shown: Box) -> Pixels:
    """A frame that is brighter than air would be taken for tissue. Padding that is air already stays."""
    inside = np.s_[shown.y0 : shown.y1, shown.x0 : shown.x1]
    outside_count = pixels.size - pixels[inside].size
    if not outside_count or np.count_nonzero(pixels) - np.count_nonzero(pixels[inside]) < outside_count / 10:
        return pixels
    unframed = np.zeros_like(pixels)
    unframed[inside] = pixels[inside]
    return unframed


def _resampled(pixels: Pixels, scale: float) -> Pixels:
    """Lanczos keeps the fine detail, and its ripples are kept out of the air."""
    rows, columns = (max(round(side * scale), 1) for side in pixels.shape)
    if rows * columns > MAX_PIXELS:
        raise UnusableImageError(
            FileCode.OVER_LIMIT, f"at GMIC's scale it has {rows} x {columns} pixels; check its pixel spacing"
        )
    source = PIL.Image.fromarray(np.ascontiguousarray(pixels, np.float32))
    values = np.asarray(source.resize((columns, rows), PIL.Image.Resampling.LANCZOS, reducing_gap=1))
    is_tissue = np.asarray(source.resize((columns, rows), PIL.Image.Resampling.NEAREST)) > 0
    return np.where(is_tissue, np.maximum(values, np.finfo(np.float32).eps), 0)
