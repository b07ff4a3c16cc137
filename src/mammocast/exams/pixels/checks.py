"""Refusing pictures that no model should score. Each check raises `UnusableImageError` with its reason."""

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.breast import Breast, Brightness, looks_negative, resized
from mammocast.exams.pixels.classifier import Content, network_input, probabilities
from mammocast.exams.pixels.codes import PictureCode

_MIN_COARSE_VARIANCE_SHARE = 0.05
_MAX_WHITE_SHARE = 0.4
# Probabilities of a plain breast. A refused cancer costs more than a scored oddity, so both are low.
_IMPLANT_BELOW, _OTHER_BELOW = 0.025, 0.01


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
    if chances[Content.BREAST] < _IMPLANT_BELOW and chances[Content.IMPLANT] > chances[Content.OTHER]:
        raise UnusableImageError(
            PictureCode.IMPLANT, "breast implant, seen in the picture though no tag says so"
        )
    tissue = small[breast.mask]
    if (tissue > 0.998 * tissue.max()).mean() > _MAX_WHITE_SHARE:
        raise UnusableImageError(
            PictureCode.CLIPPED, "the picture shows a plain white shape, with no tissue in it"
        )
    if chances[Content.BREAST] < _OTHER_BELOW:
        raise UnusableImageError(PictureCode.NOT_A_MAMMOGRAM, "the picture does not look like a mammogram")
