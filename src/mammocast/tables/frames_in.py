"""Turning the typed cells of a pandas or polars frame into text, without losing anything."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from mammocast.tables.source import is_pandas_frame

# A column's name, and a function that makes its cells. Columns that nobody reads are never converted.
FrameColumn = tuple[str, Callable[[], list[str]]]


def frame_columns(source: Any) -> tuple[list[FrameColumn], int]:
    """The columns of a frame, or of an object with `to_polars()`, and its number of rows."""
    if is_pandas_frame(source):
        return list(_pandas_columns(source)), len(source)
    frame = source.to_polars() if hasattr(source, "to_polars") else source
    frame = frame.lazy().collect()
    return [(column.name, partial(_polars_cells, column)) for column in frame], len(frame)


def _pandas_columns(frame: Any) -> Iterator[FrameColumn]:
    """A named index counts as columns, since `set_index("patient_id")` must not hide the patients."""
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            yield str(name), partial(_pandas_cells, frame.index.get_level_values(level))
    for name, column in frame.items():
        words = filter(None, map(str, name)) if isinstance(name, tuple) else [str(name)]
        yield "_".join(words), partial(_pandas_cells, column)


def _pandas_cells(column: Any) -> list[str]:
    # Iterating would widen single precision, and so invent digits.
    is_float = column.dtype.kind == "f"
    number_type = getattr(column.dtype, "numpy_dtype", column.dtype)
    values = column.to_numpy(dtype=number_type, na_value=np.nan) if is_float else column
    return _cells(None if absent else value for value, absent in zip(values, column.isna(), strict=True))


def _polars_cells(column: Any) -> list[str]:
    return _cells(column.to_numpy() if column.dtype.is_float() else column.to_list())


def _cells(values: Iterable[object]) -> list[str]:
    shared: dict[str, str] = {}  # most cells repeat, so a large table needs far fewer strings than cells
    return [shared.setdefault(text, text) for text in map(_cell_text, values)]


def _cell_text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return value.strip()
        case bool() | np.bool_():
            return str(int(value))
        case float() | np.floating():
            return _float_text(value)
        case Decimal():
            return f"{value:.0f}" if value == value.to_integral_value() else f"{value:f}"
        case datetime():
            return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
        case timedelta():
            return f"{_float_text(value / timedelta(days=1))} days"
        case bytes():
            return value.decode(errors="backslashreplace").strip()
        case list() | tuple():
            return " ".join(map(_cell_text, value))
    return str(value)


def _float_text(value: float | np.floating[Any]) -> str:
    """One empty cell makes pandas hold a column of ids as floats, so 7.0 must be read as 7.

    A whole number too large for its float type has lost digits. It keeps an exponent, by which it is
    refused as an identifier.
    """
    if value != value:
        return ""
    if not float(value).is_integer():
        return str(value)
    is_exact = abs(float(value)) < 2.0 ** (np.finfo(type(value)).nmant + 1)
    return str(int(value)) if is_exact else np.format_float_scientific(value)
