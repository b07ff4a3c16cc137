"""Boxes from GMIC's saliency map. The network itself gives none."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.exams.results import Box


def salient_regions(
    saliency: NDArray[np.float32], is_tissue: NDArray[np.bool_]
) -> Iterator[tuple[Box, float]]:
    """Yield the box, in cells, of each separate peak in the tissue, and its share of the highest's height.

    A peak's region is the connected cells that reach halfway from the tissue's median to the peak. A peak
    whose region meets a higher one's is only that one's shoulder.
    """
    heights = np.where(is_tissue, saliency, -1)
    usual, highest = np.median(saliency[is_tissue]), heights.max()
    is_peak = (heights == ndimage.maximum_filter(heights, 3)) & ((heights > usual) | (heights == highest))
    taken = np.zeros_like(is_tissue)
    for y, x in sorted(np.argwhere(is_peak).tolist(), key=lambda cell: -heights[cell[0], cell[1]]):
        regions, _ = ndimage.label(heights >= (heights[y, x] + usual) / 2)
        region = regions == regions[y, x]
        if not (region & taken).any():
            taken |= region
            ys, xs = np.nonzero(region)
            share = float(heights[y, x] / highest) if highest else 1
            yield Box(xs.min(), ys.min(), xs.max() + 1, ys.max() + 1), share
