"""Which pixels of a feature map must be equal, because all that they see is background."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mammocast.nn.inference.fast.loops import Indices, Mask, any_in_windows, number_pixels
from mammocast.nn.inference.fast.memory import borrowed

_PADDING_CLASS = -1


class Distinct(NamedTuple):
    """The place (picture, y, x) of one pixel of each kind, and every pixel's kind, counted from 1."""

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
    # Marks of those that it came from at this size, and last its own. Pixels that are equal here are equal in
    # all of those, so joining one of them, as a residual block does, changes nothing.
    lineage: tuple[object, ...] = field(default_factory=lambda: (object(),), kw_only=True)

    @classmethod
    def outside(cls, varied: Mask) -> Sameness:
        return cls(varied, *(np.zeros(length, np.int32) for length in varied.shape[1:]))

    def through(self, side: int, stride: int, before: int, after: int) -> Sameness:
        """Which pixels are equal after an operation on square windows, padded by `before` and `after`."""
        if side == stride == 1 and not before + after:
            return self
        rows, columns = (
            _classes_through(one.tobytes(), side, stride, before, after) for one in self._classes
        )
        varied = np.empty((len(self.varied), len(rows), len(columns)), bool)
        lines = np.empty((2, before + self.varied.shape[2] + after), bool)
        any_in_windows(np.ascontiguousarray(self.varied), (side, stride, before), lines, varied)
        is_centred = stride == 1 and before == after == (side - 1) / 2
        return Sameness(varied, rows, columns, lineage=(*(self.lineage if is_centred else ()), object()))

    def with_other(self, other: Sameness) -> Sameness:
        """Which pixels are equal after an operation that joins two maps pixel by pixel."""
        if other.lineage[-1] in self.lineage:
            return self
        pairs = zip(self._classes, other._classes, strict=True)
        return Sameness(self.varied | other.varied, *(_numbered(np.column_stack(pair)) for pair in pairs))

    def at(self, ys: Indices, xs: Indices) -> Sameness:
        return Sameness(self.varied[:, ys[:, None], xs], self.row_classes[ys], self.column_classes[xs])

    @cached_property
    def distinct(self) -> Distinct:
        varied = np.ascontiguousarray(self.varied)
        of_class = np.zeros([classes.max() + 1 for classes in self._classes], np.int32)
        most = np.count_nonzero(varied) + of_class.size
        kinds, places = (borrowed(*shape).view(np.int32) for shape in (varied.shape, (most, 3)))
        return Distinct(places[: number_pixels(varied, self._classes, of_class, kinds, places)], kinds)

    @property
    def _classes(self) -> tuple[Indices, Indices]:
        return self.row_classes, self.column_classes


@lru_cache(maxsize=4096)
def _classes_through(classes: bytes, side: int, stride: int, before: int, after: int) -> Indices:
    padded = np.pad(np.frombuffer(classes, np.int32), (before, after), constant_values=_PADDING_CLASS)
    return _numbered(sliding_window_view(padded, side)[::stride])


def _numbered(rows: Indices) -> Indices:
    """Equal rows get equal numbers."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    return np.unique(as_bytes, return_inverse=True)[1].astype(np.int32)
