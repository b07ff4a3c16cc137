"""Convolution at the distinct pixels only, in pieces that stay in the cache."""

import math
import threading
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.weak import WeakTensorKeyDictionary

from mammocast.nn.inference.fast import channel_loops, loops
from mammocast.nn.inference.fast.activations import LINEAR
from mammocast.nn.inference.fast.lanes import LANES, SUMS
from mammocast.nn.inference.fast.loops import PATCH, TILE, A, B, Floats, Indices
from mammocast.nn.inference.fast.memory import CACHE_LINE_FLOATS, aligned, borrowed
from mammocast.nn.inference.fast.sameness import Sameness

_PIXELS_AT_ONCE = 8 * SUMS
# Wide layers take more tiles at once, or their time would go on reading the weights.
_CHANNELS_FOR_MORE_TILES = 32


class Table(NamedTuple):
    """Maps as `vectors[numbers[picture, y, x]]`. Vector 0 is zeros, and stands for padding.

    The vectors are filled up with zeros to a whole number of the processor's registers.
    """

    vectors: Floats
    numbers: Indices

    @classmethod
    def of(cls, pixels: Floats) -> Table:
        """Make a table of pixels that are laid out as (picture, row, column, channel)."""
        *shape, channels = pixels.shape
        vectors = new_vectors(math.prod(shape), channels)
        vectors[1:, channels:] = 0
        vectors[1:].reshape(*shape, -1)[..., :channels] = pixels
        return cls(vectors, np.arange(1, len(vectors), dtype=np.int32).reshape(shape))


class Grey(NamedTuple):
    """Pictures with one channel, (picture, row, column), which a convolution reads where they are."""

    pixels: Floats

    def run(self, _sameness: Sameness) -> Table:
        return Table.of(self.pixels[..., None])

    def padded(self, margin: int) -> Floats:
        pictures, rows, columns = self.pixels.shape
        padded = borrowed(pictures, rows + 2 * margin, columns + 2 * margin)
        padded[:, :margin] = padded[:, margin + rows :] = 0
        padded[..., :margin] = padded[..., margin + columns :] = 0
        padded[:, margin : margin + rows, margin : margin + columns] = self.pixels
        return padded


class Rescaling(NamedTuple):
    """A factor and a bias for each channel, with the activation after them."""

    source: Table
    scale: Floats
    bias: Floats
    activation: int = LINEAR

    def run(self, _sameness: Sameness) -> Table:
        source = self.source.vectors
        vectors = new_vectors(len(source) - 1, source.shape[1])
        channel_loops.rescale(source, _filled_up(self.scale), _filled_up(self.bias), self.activation, vectors)
        return Table(vectors, self.source.numbers)


class Convolution(NamedTuple):
    """A convolution with what follows it: the sum with another map, and then an activation."""

    source: Table | Grey
    weight: Tensor
    bias: Floats
    stride: int
    padding: int
    added: Table | None = None
    activation: int = LINEAR

    def run(self, sameness: Sameness) -> Table:
        """Compute the result. `sameness` says which of its pixels are equal."""
        if isinstance(self.source, Table) and self._geometry == (3, 1, 1):
            return self._by_tiles(self.source, sameness)
        return self._directly(sameness)

    def _directly(self, sameness: Sameness) -> Table:
        places, kinds = sameness.distinct
        side, vectors = self.weight.shape[2], new_vectors(len(places), len(self.weight))
        if isinstance(self.source, Grey):
            source, numbers = self.source.padded(self.padding), kinds
        else:
            source, numbers = self.source
        is_grey = source.ndim == 3
        starts = np.zeros((side if is_grey else side**2, _PIXELS_AT_ONCE), np.intp)
        panels = _panels(self.weight, "grey" if is_grey else "direct")
        loops.convolve_directly(source, numbers, places, self._geometry, panels, self._after, starts, vectors)
        return Table(vectors, kinds)

    def _by_tiles(self, source: Table, sameness: Sameness) -> Table:
        places, kinds = sameness.through(TILE, TILE, 0, TILE - 1).distinct
        vectors = new_vectors(len(places) * TILE**2, len(self.weight))
        widths = source.vectors.shape[1], vectors.shape[1]
        at_once = min(SUMS * -(-min(widths) // _CHANNELS_FOR_MORE_TILES), _rounded_up(len(places), SUMS))
        # One more line keeps a tile's 36 points from falling on the same lines of the cache.
        spread, products = (borrowed(PATCH**2, at_once * width + CACHE_LINE_FLOATS) for width in widths)
        spread[:, min(len(places), at_once) * widths[0] :] = 0
        starts = np.arange(at_once, dtype=np.intp)[None] * widths[0]
        buffers = spread, products, borrowed(PATCH**2, LANES), np.empty((PATCH, PATCH), np.intp)
        loops.convolve_tiles(
            *source, places, _panels(self.weight, "tiles"), self._after, starts, buffers, vectors
        )
        numbers = np.empty(sameness.varied.shape, np.int32)
        loops.number_tiled_pixels(kinds, numbers)
        return Table(vectors, numbers)

    @property
    def _geometry(self) -> tuple[int, int, int]:
        return self.weight.shape[2], self.stride, self.padding

    @property
    def _after(self) -> tuple[Floats, Floats, Indices, int]:
        added = self.added or _nothing(len(self.bias))
        return _filled_up(self.bias), *added, self.activation


class Depthwise(NamedTuple):
    """A convolution of each channel by itself, with the activation after it."""

    source: Table
    weight: Tensor
    bias: Floats
    stride: int
    padding: int
    activation: int = LINEAR

    def run(self, sameness: Sameness) -> Table:
        places, kinds = sameness.distinct
        vectors, taps = new_vectors(len(places), len(self.weight)), _panels(self.weight, "depthwise")
        geometry = self.weight.shape[2], self.stride, self.padding
        after, offsets = (_filled_up(self.bias), self.activation), np.zeros(len(taps), np.intp)
        channel_loops.convolve_depthwise(*self.source, places, geometry, taps, after, offsets, vectors)
        return Table(vectors, kinds)


def new_vectors(count: int, channels: int) -> Floats:
    """Room for vector 0 and `count` more. A product's last block may write into spare rows after them."""
    vectors = borrowed(1 + count + SUMS, _rounded_up(channels, LANES))[: 1 + count]
    vectors[0] = 0
    return vectors


@cache
def _nothing(channels: int) -> Table:
    """A table in which every pixel is padding."""
    return Table(new_vectors(0, channels), np.empty((0, 0, 0), np.int32))


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _filled_up(values: Floats) -> Floats:
    spare = -len(values) % LANES
    return np.concatenate([values, np.zeros(spare, np.float32)]) if spare else values


_packed, _packing = WeakTensorKeyDictionary(), threading.Lock()


def _panels(weight: Tensor, method: str) -> Floats:
    """The weights in the order in which a loop reads them, made once for each weight and method."""
    with _packing:
        by_method = _packed.setdefault(weight, {})
        if method not in by_method:
            by_method[method] = _by_tap(weight) if method == "depthwise" else _by_panel(weight, method)
        return by_method[method]


def _by_tap(weight: Tensor) -> Floats:
    taps = weight.flatten(1).T
    filled = functional.pad(taps, (0, -len(weight) % LANES, 0, -len(taps) % channel_loops.TAPS_AT_ONCE))
    (packed := aligned(*filled.shape))[:] = filled.numpy()
    return packed


def _by_panel(weight: Tensor, method: str) -> Floats:
    """Arrange the weights as (point, panel, input, output in the panel).

    Only Winograd's method has more than one point.
    """
    outputs, inputs = weight.shape[:2]
    spare = 0, 0, 0, 0, 0, 0 if method == "grey" else -inputs % LANES, 0, -outputs % LANES
    filled = functional.pad(weight, spare)
    width = LANES if len(filled) % (2 * LANES) else 2 * LANES
    # (panel, output in the panel, input, tap)
    split = filled.reshape(len(filled) // width, width, filled.shape[1], -1)
    if method == "tiles":
        panels = aligned(PATCH**2, len(split), split.shape[2], width)
        torch.mm(_to_points(), split.permute(3, 0, 2, 1).flatten(1), out=torch.from_numpy(panels).flatten(1))
    else:
        panels = aligned(1, len(split), split[0, 0].numel(), width)
        panels[0] = split.permute(0, 3, 2, 1).flatten(1, 2).numpy()
    return panels


def _to_points() -> Tensor:
    """The matrix that takes a 3 x 3 filter to Winograd's 36 points."""
    points = np.array([0, A, -A, B, -B])
    gaps = points[:, None] - points + np.eye(len(points))
    line = np.vstack([np.vander(points, 3, increasing=True) / gaps.prod(axis=1)[:, None], [0, 0, 1]])
    return torch.from_numpy(np.kron(line, line)).float()
