"""Telling whether two frames show the same picture, whatever their encoding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Sketch = NDArray[np.float32]

_CELLS = 64
_SAMPLES_A_CELL = 8
# The largest difference of any cell, as a share of the range of values. A second exposure of a breast
# differs by ten times more than the looser one.
LOSSLESS_TOLERANCE = 0.002
LOSSY_TOLERANCE = 0.02


def sketch(stored: NDArray[Any]) -> Sketch:
    """Reduce a frame to 64 x 64 cells. A mirrored or turned frame gives exactly the same cells, turned."""
    samples = stored[np.ix_(*map(_symmetric_samples, stored.shape))].astype(np.float32)
    cells: Sketch = samples.reshape(_CELLS, _SAMPLES_A_CELL, _CELLS, _SAMPLES_A_CELL).mean(axis=(1, 3))
    return cells


def show_one_picture(first: Sketch, second: Sketch, tolerance: float) -> bool:
    """Whether they are equal but for mirroring, quarter turns, bit depth and polarity."""
    if not (np.ptp(first) and np.ptp(second)):
        return np.array_equal(first, second)
    first, second = (_standardised(cells) for cells in (first, second))
    allowed = tolerance * np.ptp(first)
    return any(np.abs(first - sign * way).max() <= allowed for way in _eight_ways(second) for sign in (1, -1))


def _symmetric_samples(length: int) -> NDArray[np.intp]:
    count = _CELLS * _SAMPLES_A_CELL
    half = ((np.arange(count // 2) + 0.5) * length / count).astype(np.intp)
    return np.concatenate([half, length - 1 - half[::-1]])


def _standardised(cells: Sketch) -> Sketch:
    scaled: Sketch = (cells - cells.mean()) / cells.std()
    return scaled


def _eight_ways(cells: Sketch) -> Iterator[Sketch]:
    for turned in (cells, cells.T):
        yield from (turned, turned[::-1], turned[:, ::-1], turned[::-1, ::-1])
