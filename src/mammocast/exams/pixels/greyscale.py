"""From stored values to brightness: padding, modality transform, window or table, polarity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from mammocast.exams.dicom.tags import frame_scopes, items, number, text, whole_number

Stored = NDArray[np.integer[Any]]
Values = NDArray[np.float64]

_ROWS_AT_ONCE = 64


@dataclass(frozen=True, slots=True, eq=False)
class LookupTable:
    entries: NDArray[np.uint16]
    first_input: int
    bits: int

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, LookupTable)
            and (self.first_input, self.bits) == (other.first_input, other.bits)
            and np.array_equal(self.entries, other.entries)
        )

    def __hash__(self) -> int:
        return hash((self.first_input, self.bits, self.entries.tobytes()))

    @property
    def white(self) -> int:
        """The table's value for white.

        Some tables declare 16 bits and hold 12, so their entries say how deep they are.
        """
        return 2 ** max(int(self.entries.max()).bit_length(), 1) - 1

    def apply(self, values: Values) -> Values:
        index = np.clip(values - self.first_input, 0, len(self.entries) - 1).astype(np.intp)
        return self.entries[index].astype(np.float64)


@dataclass(frozen=True, slots=True)
class Window:
    centre: float
    width: float

    def apply(self, values: Values, function: str) -> Values:
        """PS3.3 C.11.2.1.2 and C.11.2.1.3, to a range of 0 to 1."""
        if function == "SIGMOID":
            return 0.5 + 0.5 * np.tanh(2 * (values - self.centre) / self.width)
        if function == "LINEAR_EXACT":
            return np.clip((values - self.centre) / self.width + 0.5, 0, 1)
        if self.width <= 1:
            return (values > self.centre - 0.5).astype(np.float64)
        return np.clip((values - (self.centre - 0.5)) / (self.width - 1) + 0.5, 0, 1)


@dataclass(frozen=True, slots=True)
class Greyscale:
    """One frame's display rules. The default stretches a picture from its darkest to its brightest."""

    slope: float = 1
    intercept: float = 0
    modality_table: LookupTable | None = None
    voi_table: LookupTable | None = None
    window: Window | None = None
    window_function: str = ""
    padding: tuple[float, float] | None = None
    inverted: bool = False
    polarity_tags_conflict: bool = False
    bits_stored: int = 16

    def modality_values(self, stored_values: Values) -> Values:
        if self.modality_table:
            return self.modality_table.apply(stored_values)
        return stored_values * self.slope + self.intercept

    def display(self, stored: Stored) -> NDArray[np.float32]:
        """Brightness from 0 (air) to 1 (dense), as a workstation shows it."""
        return map_values(stored, lambda levels: self.brightness(levels, stored).astype(np.float32))

    def brightness(self, levels: Values, stored: Stored) -> Values:
        """The brightness of each of these stored values, in a frame whose pixels are `stored`."""
        values = self.modality_values(levels)
        low, high = self.padding or (1, 0)
        is_padding = (low <= levels) & (levels <= high)
        if self.voi_table:
            brightness = self.voi_table.apply(values) / self.voi_table.white
        elif self.window:
            brightness = self.window.apply(values, self.window_function)
        else:
            shown = values
            if is_padding.any():
                tissue = stored[(stored < low) | (stored > high)]
                shown = self.modality_values(tissue.astype(np.float64)) if tissue.size else values
            brightness = np.clip((values - shown.min()) / (np.ptp(shown) or 1), 0, 1)
        return np.where(is_padding, 0, 1 - brightness if self.inverted else brightness)


def map_values(stored: Stored, function: Callable[[Values], NDArray[Any]]) -> NDArray[Any]:
    """Apply `function` to each level from the image's least to its greatest, not to each pixel."""
    low, high = int(stored.min()), int(stored.max())
    table = function(np.arange(low, high + 1, dtype=np.float64))
    mapped = np.empty(stored.shape, table.dtype)
    for top in range(0, len(stored), _ROWS_AT_ONCE):  # the indices then stay in the cache
        band = slice(top, top + _ROWS_AT_ONCE)
        table.take(np.subtract(stored[band], low, dtype=np.intp), out=mapped[band], mode="clip")
    return mapped


def read_greyscale(header: Dataset, frame_index: int = 0) -> Greyscale:
    """The first VOI table, else the first window. Further ones are alternatives."""
    rescale = next(
        (
            scope
            for scope in frame_scopes(header, "PixelValueTransformationSequence", frame_index)
            if "RescaleSlope" in scope
        ),
        header,
    )
    voi = next(
        (
            scope
            for scope in frame_scopes(header, "FrameVOILUTSequence", frame_index)
            if "WindowWidth" in scope or "VOILUTSequence" in scope
        ),
        header,
    )
    centre, width = number(voi, "WindowCenter"), number(voi, "WindowWidth")
    padding = [number(header, tag) for tag in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    limits = [limit for limit in padding if limit is not None]
    is_monochrome1 = text(header, "PhotometricInterpretation") == "MONOCHROME1"
    # The two tags describe one inversion, not two.
    shape = text(header, "PresentationLUTShape")
    inverted = shape == "INVERSE" if shape else is_monochrome1
    return Greyscale(
        slope=number(rescale, "RescaleSlope") or 1,
        intercept=number(rescale, "RescaleIntercept") or 0,
        modality_table=_first_table(header, "ModalityLUTSequence", header),
        voi_table=_first_table(voi, "VOILUTSequence", header),
        window=Window(centre, width) if centre is not None and width and width > 0 else None,
        window_function=text(voi, "VOILUTFunction").upper(),
        padding=(min(limits), max(limits)) if limits else None,
        inverted=inverted,
        polarity_tags_conflict=inverted != is_monochrome1,
        bits_stored=whole_number(header, "BitsStored") or 16,
    )


def _first_table(scope: Dataset, keyword: str, header: Dataset) -> LookupTable | None:
    for item in items(scope, keyword)[:1]:
        if (data := item.get("LUTData")) is None:
            return None
        count, first_input, bits = item.LUTDescriptor
        count = count % 65536 or 65536
        if isinstance(data, bytes):
            byte_order = "<" if header.original_encoding[1] else ">"
            data = np.frombuffer(data, np.uint8 if len(data) == count else f"{byte_order}u2")
        return LookupTable(np.atleast_1d(data).astype(np.uint16)[:count], first_input, bits)
    return None
