"""Replacing a window or VOI table that hides the tissue, such as one left over from another bit depth."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.breast import find_breast, looks_negative
from mammocast.exams.pixels.greyscale import Greyscale, Stored

_SAMPLE_PIXELS = 200
# Makers' own windows clip a little dense tissue, and rather more of the fat under the skin.
# A tumour is the first thing to turn white, so a straight ramp gets less room than a curve with a shoulder.
_MAX_WHITE_SHARE, _MAX_WHITE_SHARE_OF_CURVE = 0.02, 0.05
_MAX_BLACK_SHARE = 0.2
_MIN_CONTRAST = 0.1
_INDISTINGUISHABLE = 0.005


def usable_greyscale(greyscale: Greyscale, stored: Stored) -> Greyscale:
    """The first of these to show the tissue: the file's rules, its window alone, or the full range."""
    if not greyscale.voi_table and not greyscale.window:
        return greyscale
    step = max(max(stored.shape) // _SAMPLE_PIXELS, 1)
    sample = np.ascontiguousarray(stored[::step, ::step])
    full_range = replace(greyscale, voi_table=None, window=None)
    plain = full_range.display(sample)
    air, bright = np.percentile(plain, [2, 99])
    # What is saturated in the stored values is no fault of the window.
    tissue = (plain > air + 0.15 * (bright - air)) & (plain < 1 - _INDISTINGUISHABLE)
    if looks_negative(plain) or not _hides(greyscale, sample, tissue):
        return greyscale
    try:  # Labels and a film's border may be clipped, so look again at the breast alone.
        tissue &= find_breast(plain).mask
    except UnusableImageError:
        return greyscale
    choices = [greyscale, replace(greyscale, voi_table=None)] if greyscale.window else [greyscale]
    return next((choice for choice in choices if not _hides(choice, sample, tissue)), full_range)


def _hides(greyscale: Greyscale, sample: Stored, tissue: NDArray[np.bool_]) -> bool:
    shown = greyscale.display(sample)
    values = shown[tissue]
    is_curve = greyscale.voi_table or greyscale.window_function == "SIGMOID"
    max_white_share = _MAX_WHITE_SHARE_OF_CURVE if is_curve else _MAX_WHITE_SHARE
    return bool(values.size) and bool(
        (values > shown.max() - _INDISTINGUISHABLE).mean() > max_white_share
        or (values < shown.min() + _INDISTINGUISHABLE).mean() > _MAX_BLACK_SHARE
        or np.percentile(values, 99) - shown.min() < _MIN_CONTRAST
    )
