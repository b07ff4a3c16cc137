"""Refusing a breast that is not all there or does not stand upright, which a model would score as it is."""

import numpy as np
from scipy import ndimage

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.breast import Breast, Brightness
from mammocast.exams.pixels.codes import PictureCode
from mammocast.exams.pixels.greyscale import Stored

_MIN_SIDEWAYS_RATIO = 1.3
_MIN_BLANK_ROWS_SHARE = 0.1
_MIN_CUT_DEPTH_SHARE = 0.93
_MIN_BOX_SHARE_OF_BREAST, _MIN_BOX_FILL = 0.005, 0.95
_MIN_TISSUE_ROUND_BOX = 0.6
_EDGE_PIXELS = 4
# As a share of the contrast between air and dense tissue.
_PALEST_AIR = 0.12


def require_upright(breast: Breast) -> None:
    """Refuse a wide picture whose chest wall is at the top or bottom. Nothing tells which way to turn it."""
    rows, columns = breast.mask.shape
    top, left, bottom, right = breast.bounds
    mask = breast.mask[top:bottom, left:right]
    across, down = (
        max(lengths[: len(lengths) // 10 + 1].max(), lengths[-len(lengths) // 10 :].max())
        for lengths in (mask.sum(axis=1), mask.sum(axis=0))
    )
    if columns > rows and across > _MIN_SIDEWAYS_RATIO * down:
        raise UnusableImageError(
            PictureCode.SIDEWAYS,
            "the picture lies on its side; give its patient_orientation in an image table",
        )


def require_all_rows(stored: Stored, small: Brightness, breast: Breast, *, is_upside_down: bool) -> None:
    """Refuse a breast that ends at its greatest depth, above rows of zeros, as an unfinished copy leaves it.

    `small` and `breast` are upright, and `is_upside_down` says that the stored pixels are not.
    """
    if stored[-int(len(stored) * _MIN_BLANK_ROWS_SHARE) :: 7].any():
        return
    is_tissue = breast.mask & (small > breast.air_brightness + 0.04 * breast.contrast)
    depths = is_tissue.sum(axis=1)[:: -1 if is_upside_down else 1]
    last = np.flatnonzero(depths)[-1]
    if last < len(depths) - _EDGE_PIXELS and depths[last - 2] > _MIN_CUT_DEPTH_SHARE * depths.max():
        raise UnusableImageError(PictureCode.COVERED, "the picture is blank from the middle of the breast on")


def require_no_box(small: Brightness, breast: Breast) -> None:
    """Refuse a rectangle of one value inside the breast, such as anonymisers paint over burnt-in names."""
    is_flat = ndimage.maximum_filter(small, 3) - ndimage.minimum_filter(small, 3) < 1e-5
    patches, _ = ndimage.label(is_flat)
    areas = np.bincount(patches.ravel())
    # Boxes in the air are common, and make the mask take grey air for breast.
    is_tissue = breast.mask & (small > breast.air_brightness + _PALEST_AIR * breast.contrast)
    for patch in 1 + np.flatnonzero(areas[1:] > _MIN_BOX_SHARE_OF_BREAST * breast.mask.sum()):
        pixels = patches == patch
        height, width = pixels.any(axis=1).sum(), pixels.any(axis=0).sum()
        if areas[patch] < _MIN_BOX_FILL * height * width:
            continue
        outer, inner = (
            ndimage.maximum_filter(pixels, 2 * reach + 1) for reach in (_EDGE_PIXELS, _EDGE_PIXELS - 1)
        )
        # Counted against the whole ring, so that a name painted out along the picture's edge does no harm.
        if (outer & ~inner & is_tissue).sum() > _MIN_TISSUE_ROUND_BOX * 2 * (
            height + width + 4 * _EDGE_PIXELS
        ):
            raise UnusableImageError(PictureCode.COVERED, "a painted box hides part of the breast")
