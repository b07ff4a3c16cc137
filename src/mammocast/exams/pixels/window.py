"""Replacing a window or VOI table that hides the tissue, such as one left over from another bit depth."""

from dataclasses import replace
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.breast import Brightness, find_breast, looks_negative
from mammocast.exams.pixels.greyscale import Greyscale, Stored, Window

_SAMPLE_PIXELS = 200
# Makers' own windows clip a little dense tissue, and rather more of the fat under the skin.
# A tumour is the first thing to turn white, so a straight ramp gets less room than a curve with a shoulder.
_MAX_WHITE_SHARE, _MAX_WHITE_SHARE_OF_CURVE = 0.02, 0.05
_MAX_BLACK_SHARE = 0.2
# Of the breast without the rim under its skin, where a straight ramp shows an exposure.
_MAX_BLACK_SHARE_OF_INSIDE = 0.05
_RIM_PIXELS = 11
_MIN_CONTRAST = 0.1
_INDISTINGUISHABLE = 0.005
# The brightness of the darkest fat: as workstations show it, and the most at which it is not washed out.
_USUAL_FAT, _PALEST_FAT = 0.07, 0.25

Mask = NDArray[np.bool_]


def usable_greyscale(greyscale: Greyscale, stored: Stored, *, is_reconstructed: bool) -> Greyscale:
    """The first of these to show the tissue: the file's rules, its window alone, or the tissue's own range.

    In a slice or a synthetic image, which `is_reconstructed`, the maker's own window turns much fat black.
    """
    if not greyscale.voi_table and not greyscale.window:
        return greyscale
    step = max(max(stored.shape) // _SAMPLE_PIXELS, 1)
    sample = np.ascontiguousarray(stored[::step, ::step])
    full_range = replace(greyscale, voi_table=None, window=None)
    plain = full_range.display(sample)
    air, bright = np.percentile(plain, [2, 99])
    # What is saturated in the stored values is no fault of the window.
    tissue = (plain > air + 0.15 * (bright - air)) & (plain < 1 - _INDISTINGUISHABLE)
    inside = ndimage.minimum_filter(plain > air + 0.02 * (bright - air), _RIM_PIXELS, mode="nearest")

    def hides(choice: Greyscale) -> bool:
        return _is_for_deeper_pixels(choice) or _hides(
            choice, sample, tissue, None if is_reconstructed else inside
        )

    if looks_negative(plain) or not hides(greyscale):
        return greyscale
    try:  # Labels, a film's border and its fog may be clipped, so look again at the breast alone.
        breast = find_breast(plain).mask
    except UnusableImageError:
        return greyscale
    tissue &= breast
    inside &= ndimage.minimum_filter(breast, _RIM_PIXELS, mode="nearest")
    choices = [greyscale, replace(greyscale, voi_table=None)] if greyscale.window else [greyscale]
    return next(filterfalse(hides, choices), None) or _fitted(full_range, sample, plain, inside)


def _is_for_deeper_pixels(greyscale: Greyscale) -> bool:
    """Whether the window is about twice as wide as all that the file can store, which dims the picture."""
    if greyscale.voi_table or greyscale.modality_table or not greyscale.window:
        return False
    return greyscale.window.width > 1.9 * abs(greyscale.slope) * (1 << greyscale.bits_stored)


def _hides(greyscale: Greyscale, sample: Stored, tissue: Mask, inside: Mask | None) -> bool:
    shown = greyscale.display(sample)
    if not tissue.any():
        return False
    is_white, is_black = shown > shown.max() - _INDISTINGUISHABLE, shown < shown.min() + _INDISTINGUISHABLE
    is_curve = greyscale.voi_table or greyscale.window_function == "SIGMOID"
    if (
        not is_curve
        and inside is not None
        and is_black[inside].sum() > _MAX_BLACK_SHARE_OF_INSIDE * inside.sum()
    ):
        return True
    return bool(
        is_white[tissue].mean() > (_MAX_WHITE_SHARE_OF_CURVE if is_curve else _MAX_WHITE_SHARE)
        or is_black[tissue].mean() > _MAX_BLACK_SHARE
        or np.percentile(shown[tissue], 99) - shown.min() < _MIN_CONTRAST
    )


def _fitted(full_range: Greyscale, sample: Stored, plain: Brightness, inside: Mask) -> Greyscale:
    """The full range, unless the tissue is stored so far from the air that this would wash it out."""
    if not inside.any():
        return full_range
    values = full_range.modality_values(sample.astype(np.float64))
    air, white = values.flat[plain.argmin()], values.flat[plain.argmax()]
    fat = np.percentile(values[inside], 99 if full_range.inverted else 1)
    if abs(fat - air) <= _PALEST_FAT * abs(white - air) or fat == white:
        return full_range
    black = white - (white - fat) / (1 - _USUAL_FAT)
    window = Window(float(black + white) / 2, float(abs(white - black)))
    return replace(full_range, window=window, window_function="LINEAR_EXACT")
