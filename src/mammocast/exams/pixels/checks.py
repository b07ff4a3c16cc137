"""Refusing pictures that no model should score. Each check raises `UnusableImageError` with its reason."""

import numpy as np

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.breast import Breast, Brightness, find_breast, looks_negative, resized
from mammocast.exams.pixels.classifier import Content, network_input, probabilities
from mammocast.exams.pixels.codes import PictureCode
from mammocast.exams.pixels.texture import Texture

_MIN_COARSE_VARIANCE_SHARE = 0.05
_MAX_WHITE_SHARE = 0.4
# Probabilities of a plain breast. A refused cancer costs more than a scored oddity, so both are low.
_IMPLANT_BELOW, _OTHER_BELOW = 0.025, 0.01
_OVERFLOWING_BELOW, _WITHOUT_CHEST_WALL_BELOW = 0.001, 0.3
# A breast that overflows the detector still leaves air in a corner.
_MIN_OVERFLOWING_SHARE, _MAX_OVERFLOWING_SHARE = 0.8, 0.99
_MIN_CHEST_WALL_HEIGHT = 0.8
# As a share of the contrast between air and dense tissue.
_FOG = 0.12


def require_subject_on_black(picture: Brightness, small: Brightness) -> None:
    """Refuse negatives, and pictures with nothing large in them. `small` is the picture's thumbnail."""
    if looks_negative(small):
        raise UnusableImageError(
            PictureCode.NEGATIVE, "the picture is a negative or washed out: the air in it is white"
        )
    if resized(small, 24, 24).var() < _MIN_COARSE_VARIANCE_SHARE * picture[::7, ::7].var():
        raise UnusableImageError(PictureCode.BLANK, "blank: the picture shows only noise or marks")


def require_plain_breast(small: Brightness, breast: Breast) -> None:
    """Refuse a thumbnail whose subject is no breast, holds an implant, or has lost its tissue to white."""
    chances = probabilities(network_input(small, breast))
    is_implant = chances[Content.IMPLANT] > chances[Content.OTHER]
    texture = Texture.of(small, breast)
    least = _IMPLANT_BELOW if is_implant else _least_probability(breast, texture)
    is_doubtful = chances[Content.BREAST] < least
    is_refused = is_doubtful and not (texture.is_usual and _is_breast_without_fog(small, breast))
    if is_refused and is_implant:
        raise UnusableImageError(
            PictureCode.IMPLANT, "breast implant, seen in the picture though no tag says so"
        )
    tissue = small[breast.mask]
    if (tissue > 0.998 * tissue.max()).mean() > _MAX_WHITE_SHARE:
        raise UnusableImageError(
            PictureCode.CLIPPED, "the picture shows a plain white shape, with no tissue in it"
        )
    if is_refused or texture.is_impossible:
        raise UnusableImageError(PictureCode.NOT_A_MAMMOGRAM, "the picture does not look like a mammogram")


def _least_probability(breast: Breast, texture: Texture) -> float:
    """How sure the network must be. It goes mostly by the outline, which an overflowing breast lacks."""
    overflows = _MIN_OVERFLOWING_SHARE < breast.mask.mean() < _MAX_OVERFLOWING_SHARE
    if overflows and texture.is_usual:
        return _OVERFLOWING_BELOW
    _, left, _, right = breast.bounds
    heights = breast.mask[:, left:right].sum(axis=0)
    end = max(len(heights) // 10, 1)
    has_chest_wall = max(heights[:end].max(), heights[-end:].max()) >= _MIN_CHEST_WALL_HEIGHT * heights.max()
    return _OTHER_BELOW if has_chest_wall else _WITHOUT_CHEST_WALL_BELOW


def _is_breast_without_fog(small: Brightness, breast: Breast) -> bool:
    """Ask the network again with a darker background, since a film's grey fog can pass for the outline."""
    darker = np.clip(small - breast.air_brightness - _FOG * breast.contrast, 0, 1)
    try:
        return bool(probabilities(network_input(darker, find_breast(darker)))[Content.BREAST] > 0.5)
    except UnusableImageError:
        return False
