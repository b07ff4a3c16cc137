"""Convolution at the distinct pixels only, in pieces that stay in the cache."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from mammocast.nn.inference.fast import loops
from mammocast.nn.inference.fast.loops import PATCH, TILE, A, B, Floats, Indices
from mammocast.nn.inference.fast.sameness import Sameness

_PIECE_FLOATS = 2**17
# With fewer rows a matrix product spends its time on reading the weights.
_FEWEST_PIXELS, _FEWEST_PATCHES = 768, 192


class Table(NamedTuple):
    """A map as `vectors[numbers[y, x]]`. Vector 0 is zeros, and stands for padding."""

    vectors: Floats
    numbers: Indices


class Rescaling(NamedTuple):
    """A batch norm that follows no convolution, with the ReLU after it."""

    source: Table
    scale: Floats
    bias: Floats
    relu: bool = False

    def run(self, _sameness: Sameness) -> Table:
        vectors = new_vectors(len(self.source.vectors) - 1, len(self.bias))
        loops.rescale(self.source.vectors[1:], self.scale, self.bias, _floor(self.relu), vectors[1:])
        return Table(vectors, self.source.numbers)


class Convolution(NamedTuple):
    """With what follows it: the sum with another map, and then a ReLU."""

    source: Table
    weight: Tensor
    bias: Floats
    stride: int
    padding: int
    added: Table | None = None
    relu: bool = False

    def run(self, sameness: Sameness) -> Table:
        """`sameness` is the result's."""
        is_winograd = (self.weight.shape[2], self.stride, self.padding) == (3, 1, 1)
        tile, (rows, columns) = TILE if is_winograd else 1, sameness.varied.shape
        ys, xs, kinds = (sameness.through(tile, tile, 0, tile - 1) if is_winograd else sameness).distinct()
        vectors = new_vectors(len(ys) * tile**2, len(self.weight))
        added, added_rows = vectors[:1].copy(), np.zeros(len(vectors) - 1, np.int32)
        dy, dx = np.divmod(np.arange(tile**2, dtype=np.int32), tile)
        if self.added:
            whole_tiles = np.pad(self.added.numbers, (0, tile - 1))
            added = self.added.vectors
            added_rows = whole_tiles[tile * ys[:, None] + dy, tile * xs[:, None] + dx].ravel()

        tops, lefts = (one * tile * self.stride - self.padding for one in (ys, xs))
        floor = _floor(self.relu)
        for done in (self._winograd if is_winograd else self._direct)(tops, lefts, vectors[1:]):
            loops.finish(vectors[1:][done], self.bias, added, added_rows[done], floor)
        if not is_winograd:
            return Table(vectors, kinds + 1)
        within = 1 + np.arange(tile**2, dtype=np.int32).reshape(tile, 1, tile)
        index = (kinds[:, None, :, None] * tile**2 + within).reshape(tile * len(kinds), -1)
        return Table(vectors, np.ascontiguousarray(index[:rows, :columns]))

    def _direct(self, tops: Indices, lefts: Indices, out: Floats) -> Iterator[slice]:
        _, inputs, side, _ = self.weight.shape
        matrix = self.weight.permute(0, 2, 3, 1).flatten(1).T  # no copy, since weights are channels-last
        size = _piece_size(len(tops), sum(matrix.shape), _FEWEST_PIXELS)
        windows = np.empty((size, side, side, inputs), np.float32)
        for start in range(0, len(tops), size):
            piece = slice(start, start + size)
            loops.gather_windows(*self.source, tops[piece], lefts[piece], windows)
            flat = torch.from_numpy(windows.reshape(size, -1)[: len(out[piece])])
            torch.mm(flat, matrix, out=torch.from_numpy(out[piece]))
            yield piece

    def _winograd(self, tops: Indices, lefts: Indices, out: Floats) -> Iterator[slice]:
        """F(4 x 4, 3 x 3) of Lavin and Gray (2016): 36 products in place of 144."""
        matrices = _winograd_matrices(self.weight)
        # An odd size keeps the 36 points of a patch from falling on the same lines of the cache.
        size = _piece_size(len(tops), PATCH**2 * sum(matrices.shape[1:]), _FEWEST_PATCHES) | 1
        before, after = (np.zeros((PATCH**2, size, width), np.float32) for width in matrices.shape[1:])
        for start in range(0, len(tops), size):
            loops.to_winograd(*self.source, tops[start : start + size], lefts[start : start + size], before)
            torch.bmm(torch.from_numpy(before), matrices, out=torch.from_numpy(after))
            piece = slice(start * TILE**2, (start + size) * TILE**2)
            loops.from_winograd(after, out[piece])
            yield piece


def new_vectors(count: int, channels: int) -> Floats:
    """NumPy's memory, since it asks for huge pages and torch does not."""
    vectors = np.empty((count + 1, channels), np.float32)
    vectors[0] = 0
    return vectors


def _floor(relu: bool) -> np.float32:
    return np.float32(0 if relu else -np.inf)


def _piece_size(total: int, floats_a_row: int, fewest: int) -> int:
    """Of pieces that are all about equal."""
    pieces = -(-total // max(_PIECE_FLOATS // floats_a_row, fewest))
    return -(-total // pieces)


_transformed, _transforming = WeakTensorKeyDictionary(), threading.Lock()


def _winograd_matrices(weight: Tensor) -> Tensor:
    """(point, input, output), made once for each weight."""
    with _transforming:
        if weight not in _transformed:
            points = np.array([0, A, -A, B, -B], np.float64)
            gaps = points[:, None] - points + np.eye(len(points))
            line = np.vstack([np.vander(points, 3, increasing=True) / gaps.prod(axis=1)[:, None], [0, 0, 1]])
            both_axes = torch.from_numpy(np.kron(line, line)).float()
            matrices = torch.from_numpy(np.empty((PATCH**2, *weight.shape[:2]), np.float32))
            torch.mm(both_axes, weight.permute(2, 3, 0, 1).reshape(9, -1), out=matrices.flatten(1))
            _transformed[weight] = matrices.mT
        return _transformed[weight]
