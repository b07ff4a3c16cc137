"""Finding text that is burnt onto the breast, and filling it in from the tissue round it.

Calcifications and clips are as bright and as sharp as letters, so brightness only says where to look. What
is removed must also have the shapes of print, which `letters.py` judges, and edges as sharp as print's.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.breast import Breast, Brightness
from mammocast.exams.pixels.codes import PictureCode
from mammocast.exams.pixels.greyscale import Stored
from mammocast.exams.pixels.letters import TOUCHING, Mask, drawn_marks, lines_of_letters

Region = tuple[slice, slice]

_SAMPLED_ROWS = 400
# In shares of the contrast between air and dense tissue.
_MIN_STEP = 0.12
_NEAR_WHITE = 0.1
_MIN_EDGES = 6
_MAX_SOFTNESS = 0.22
# A mark has no line of text to vouch for it, so its edge must be sharper than that of metal in an X-ray.
_MAX_MARK_SOFTNESS, _MAX_HALO = 0.15, 0.05
_MIN_INKLIKE_SHARE, _MAX_INKLIKE_SHARE_AROUND = 0.15, 0.05
_MIN_RISE_OVER_GRAIN = 8
_MAX_REGIONS = 12
_MAX_HIDDEN_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class BurntText:
    """The pixels that text covers, within one region of the upright picture."""

    region: Region
    mask: Mask

    def erase(self, upright: Stored) -> None:
        """Fill the text in place from its edges inwards, each pixel with the mean of its known neighbours."""
        part = upright[self.region]
        values, known = np.where(self.mask, 0, part).astype(np.float32), ~self.mask
        while not known.all():
            share = ndimage.uniform_filter(known.astype(np.float32), 3)
            rim = ~known & (share > 0.05)
            values[rim] = ndimage.uniform_filter(values, 3)[rim] / share[rim]
            known |= rim
        part[self.mask] = np.rint(values[self.mask])


def find_text(picture: Brightness, breast: Breast) -> tuple[BurntText, ...]:
    """Find the text on the breast in an upright picture. Labels in the air are left alone.

    Raises:
        UnusableImageError: If the text hides too much to be filled in.
    """
    contrast = breast.contrast
    found = []
    for region, ink, is_exact in _places_to_look(picture, breast, contrast):
        part = np.ascontiguousarray(picture[region])
        inked = part == ink if is_exact else _bright_strokes(part, ink, contrast, len(picture))
        text = lines_of_letters(inked)
        if text.any():
            # Exact ink is only the core of a smoothed letter, so its edge is softer.
            is_sharp = _edge_softness(part, text, contrast) <= (2 if is_exact else 1) * _MAX_SOFTNESS
        elif ink > breast.air_brightness + _MIN_STEP * contrast:  # Fat can be as black as air.
            text = drawn_marks(inked, part == ink, len(picture))
            is_sharp = bool(text.any()) and _is_sharp_mark(part, text, contrast, is_exact)
        else:
            continue
        if not (is_sharp and (text := _standing_out(part, text, ink, contrast)).any()):
            continue
        # Letters have soft edges where they were smoothed or compressed.
        covered = ndimage.maximum_filter(text, 3 if _edge_softness(part, text, contrast) < 0.03 else 5)
        behind = part[ndimage.maximum_filter(covered, 3) & ~covered]
        if behind.size and _is_on_plate(part, behind):
            raise UnusableImageError(PictureCode.COVERED, "a burnt-in label hides part of the breast")
        if behind.size and np.percentile(behind, 75) > breast.air_brightness + 0.04 * contrast:
            found.append(BurntText(region, covered))
    hidden = np.zeros(picture.shape if found else 0, bool)
    for text_found in found:
        hidden[text_found.region] |= text_found.mask
    if found and hidden.mean() > _MAX_HIDDEN_SHARE * breast.mask.mean():
        raise UnusableImageError(PictureCode.COVERED, "burnt-in text hides much of the breast")
    return tuple(found)


def _places_to_look(
    picture: Brightness, breast: Breast, contrast: float
) -> Iterator[tuple[Region, float, bool]]:
    """Regions with many sharp edges of one ink: an exact value that is too common there, or near white."""
    rows = len(picture)
    cell_rows, cell_columns = np.divide(picture.shape, breast.mask.shape)
    top, left, bottom, right = np.rint(np.multiply(breast.bounds, [cell_rows, cell_columns] * 2)).astype(int)
    step = max(rows // _SAMPLED_ROWS, 1)
    sample = picture[top:bottom:step, left:right]
    ys, xs = np.nonzero(np.abs(sample[:, 2:] - sample[:, :-2]) > _MIN_STEP * contrast)
    sides = np.stack([sample[ys, xs], sample[ys, xs + 2]])
    cells = ((top + ys * step) / cell_rows).astype(int), ((left + xs + 1) / cell_columns).astype(int)
    core = ndimage.minimum_filter(breast.mask, 9, mode="constant")
    is_inside = core[cells]
    if is_inside.sum() < _MIN_EDGES:
        return
    values, counts = np.unique(sides[:, is_inside], return_counts=True)
    excess = counts - 3 * ndimage.median_filter(counts, 9, mode="mirror")
    inks = [(float(values[at]), True) for at in np.argsort(-excess)[:2] if excess[at] >= _MIN_EDGES]
    if values[-1] >= breast.dense_brightness - _NEAR_WHITE * contrast:
        inks.append((float(values[-1]), False))

    for ink, is_exact in inks:
        is_ink = (np.abs(sides - ink) <= (0 if is_exact else _NEAR_WHITE * contrast)).any(axis=0)
        edges = np.zeros_like(breast.mask)
        edges[cells[0][is_ink], cells[1][is_ink]] = True
        groups, count = ndimage.label(ndimage.maximum_filter(edges, (15, 21)))
        sizes = np.bincount(groups[cells][is_ink & is_inside], minlength=count + 1)[1:]
        boxes = ndimage.find_objects(groups)
        for group in np.argsort(-sizes)[:_MAX_REGIONS]:
            if sizes[group] >= _MIN_EDGES:
                down, across = boxes[group]
                yield (_scaled(down, cell_rows), _scaled(across, cell_columns)), ink, is_exact


def _scaled(cells: slice, pixels_per_cell: float) -> slice:
    return slice(round(cells.start * pixels_per_cell), round(cells.stop * pixels_per_cell))


def _bright_strokes(part: Brightness, ink: float, contrast: float, picture_rows: int) -> Mask:
    """Thin shapes that reach the ink, cut where they rise about halfway from their background to it."""
    background = ndimage.grey_opening(part, max(picture_rows // 80, 7))
    strokes: Mask = part - background > np.maximum(0.45 * (ink - background), _MIN_STEP * contrast)
    shapes, count = ndimage.label(strokes, TOUCHING)
    is_inked = np.zeros(count + 1, bool)
    is_inked[shapes[strokes & (part - background > 0.75 * (ink - background))]] = True
    return is_inked[shapes]


def _standing_out(part: Brightness, text: Mask, ink: float, contrast: float) -> Mask:
    """The words that consist of ink, and whose surroundings are clearly unlike it.

    The grain of dense tissue or of a lesion makes sharp shapes too, above all where it is saturated. They are
    the peaks of something bright: they rise little above the grain, and few of their pixels reach the ink.
    """
    words, count = ndimage.label(ndimage.maximum_filter(text, 9))
    around = (words > 0) & ~ndimage.maximum_filter(text, 5)
    is_inklike = np.abs(part - ink) < _MIN_STEP * contrast
    grain = np.abs(part - ndimage.uniform_filter(part, 3))

    def means(values: Brightness | Mask, pixels: Mask) -> NDArray[np.float64]:
        sums, sizes = (np.bincount(words[pixels], weights, count + 1) for weights in (values[pixels], None))
        return sums / np.maximum(sizes, 1)

    rise = means(part, text) - means(part, around)
    stands_out: Mask = (
        (means(is_inklike, text) >= _MIN_INKLIKE_SHARE)
        & ((rise < 0) | (means(is_inklike, around) <= _MAX_INKLIKE_SHARE_AROUND))  # Fat is nearly black.
        & (np.abs(rise) >= _MIN_RISE_OVER_GRAIN * means(grain, around))
    )
    return text & stands_out[words]


def _is_sharp_mark(part: Brightness, mark: Mask, contrast: float, is_exact: bool) -> bool:
    """Smoothing spreads exact ink by one pixel and no further, while metal has a wider halo."""
    if is_exact:
        return _edge_softness(part, ndimage.maximum_filter(mark, 3), contrast) <= _MAX_HALO
    return _edge_softness(part, mark, contrast) <= _MAX_MARK_SOFTNESS


def _edge_softness(part: Brightness, text: Mask, contrast: float) -> float:
    """The share of the strokes' contrast that is left one pixel outside them, which is small for print."""
    near = ndimage.maximum_filter(text, 3)
    beyond = ndimage.maximum_filter(near, 3) & ~near
    if not beyond.any():
        return 1
    rise, left = (part[pixels].mean() - part[beyond].mean() for pixels in (text, near & ~text))
    return float(left / rise) if abs(rise) > _MIN_STEP * contrast else 1


def _is_on_plate(part: Brightness, behind: Brightness) -> bool:
    """Whether the letters stand on a box of one value that has tissue round it."""
    value = np.median(behind)
    if (behind == value).mean() < 0.7:
        return False
    rim = np.concatenate([part[0], part[-1], part[:, 0], part[:, -1]])
    return bool((rim == value).mean() < 0.4)
