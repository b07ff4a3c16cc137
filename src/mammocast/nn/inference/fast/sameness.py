"""Which pixels of a feature map must be equal, because all that they see is background."""

from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mammocast.nn.inference.fast.loops import Indices

Mask = NDArray[np.bool_]

_PADDING_CLASS = -1


class Distinct(NamedTuple):
    """One pixel of each kind, and for every pixel the number of its kind."""

    ys: Indices
    xs: Indices
    kinds: Indices


@dataclass(frozen=True)
class Sameness:
    """Two pixels that are not `varied` are equal if their rows share a class, and their columns do.

    Classes tell background pixels apart by how much of the padding round the picture they see.
    """

    varied: Mask
    row_classes: Indices
    column_classes: Indices

    @classmethod
    def outside(cls, varied: Mask) -> "Sameness":
        return cls(varied, *(np.zeros(length, np.int32) for length in varied.shape))

    def through(self, side: int, stride: int, before: int, after: int) -> "Sameness":
        """After any operation on square windows, with this much padding before and after each axis."""
        if side == stride == 1 and not before + after:
            return self
        rows, columns = self.varied.shape
        varied = np.zeros((before + rows + after, before + columns + after), bool)
        varied[before:, before:][:rows, :columns] = self.varied
        varied = reduce(np.logical_or, (varied[at:][: len(varied) - side + 1 : stride] for at in range(side)))
        starts = np.s_[: varied.shape[1] - side + 1 : stride]
        varied = reduce(np.logical_or, (varied[:, at:][:, starts] for at in range(side)))
        classes = (_classes_through(one.tobytes(), side, stride, before, after) for one in self._classes)
        return Sameness(varied, *classes)

    def with_other(self, other: "Sameness") -> "Sameness":
        """After any operation that joins two maps pixel by pixel."""
        pairs = zip(self._classes, other._classes, strict=True)
        return Sameness(self.varied | other.varied, *(_numbered(np.column_stack(pair)) for pair in pairs))

    def at(self, ys: Indices, xs: Indices) -> "Sameness":
        return Sameness(self.varied[np.ix_(ys, xs)], self.row_classes[ys], self.column_classes[xs])

    def distinct(self) -> Distinct:
        width = self.column_classes.max() + 1
        classes = self.row_classes[:, None] * width + self.column_classes
        varied, background = np.flatnonzero(self.varied), np.flatnonzero(~self.varied)
        examples = np.full((self.row_classes.max() + 1) * width, -1)
        examples[classes.ravel()[background]] = background
        is_present = examples >= 0
        kinds = (np.cumsum(is_present, dtype=np.int32) - 1)[classes]
        places = np.concatenate([examples[is_present], varied]).astype(np.int32)
        kinds.ravel()[varied] = np.arange(is_present.sum(), len(places), dtype=np.int32)
        ys, xs = np.divmod(places, np.int32(kinds.shape[1]))
        return Distinct(ys, xs, kinds)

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
