"""Which pixels of a feature map must be equal, because all that they see is background."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mammocast.nn.inference.fast.loops import Indices, Mask, number_pixels

_PADDING_CLASS = -1


class Distinct(NamedTuple):
    """The picture, row and column of one pixel of each kind, and for every pixel the number of its kind."""

    places: Indices
    kinds: Indices


@dataclass(frozen=True)
class Sameness:
    """Two pixels that are not `varied` are equal if their rows share a class, and their columns do.

    `varied` is (picture, row, column).
    Classes tell background pixels apart by how much of the padding round the picture they see.
    """

    varied: Mask
    row_classes: Indices
    column_classes: Indices

    @classmethod
    def outside(cls, varied: Mask) -> "Sameness":
        return cls(varied, *(np.zeros(length, np.int32) for length in varied.shape[1:]))

    def through(self, side: int, stride: int, before: int, after: int) -> "Sameness":
        """After any operation on square windows, with this much padding before and after each axis."""
        if side == stride == 1 and not before + after:
            return self
        down = _any_in_windows(self.varied, side, stride, before, after)
        # Along a row, NumPy is so much quicker without a stride that it pays to drop the surplus afterwards.
        across = _any_in_windows(down.swapaxes(1, 2), side, 1, before, after).swapaxes(1, 2)
        varied = np.ascontiguousarray(across[..., ::stride])
        classes = (_classes_through(one.tobytes(), side, stride, before, after) for one in self._classes)
        return Sameness(varied, *classes)

    def with_other(self, other: "Sameness") -> "Sameness":
        """After any operation that joins two maps pixel by pixel."""
        pairs = zip(self._classes, other._classes, strict=True)
        return Sameness(self.varied | other.varied, *(_numbered(np.column_stack(pair)) for pair in pairs))

    def at(self, ys: Indices, xs: Indices) -> "Sameness":
        return Sameness(self.varied[:, ys[:, None], xs], self.row_classes[ys], self.column_classes[xs])

    def distinct(self) -> Distinct:
        kinds = np.empty(self.varied.shape, np.int32)
        return Distinct(number_pixels(np.ascontiguousarray(self.varied), *self._classes, kinds), kinds)

    @property
    def _classes(self) -> tuple[Indices, Indices]:
        return self.row_classes, self.column_classes


def _any_in_windows(mask: Mask, side: int, stride: int, before: int, after: int) -> Mask:
    """Along the second axis. The result keeps the mask's layout in memory."""
    count = (before + mask.shape[1] + after - side) // stride + 1
    found = np.zeros_like(mask, shape=(len(mask), count, mask.shape[2]))
    for offset in range(-before, side - before):
        first = max(-(offset // stride), 0)
        lines = mask[:, first * stride + offset :: stride][:, : max(count - first, 0)]
        found[:, first : first + lines.shape[1]] |= lines
    return found


@lru_cache(maxsize=4096)
def _classes_through(classes: bytes, side: int, stride: int, before: int, after: int) -> Indices:
    padded = np.pad(np.frombuffer(classes, np.int32), (before, after), constant_values=_PADDING_CLASS)
    return _numbered(sliding_window_view(padded, side)[::stride])


def _numbered(rows: Indices) -> Indices:
    """Equal rows get equal numbers."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    return np.unique(as_bytes, return_inverse=True)[1].astype(np.int32)
