"""Results as data frames with typed columns. Neither pandas nor pyarrow has to be installed for polars."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from mammocast.errors import MammocastError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

# A column's type: str, float, int, bool or date. Any cell may be None.
ColumnTypes = Mapping[str, type]

_PANDAS_TYPES = {str: "string", float: "float64", int: "Int64", bool: "boolean", date: "datetime64[s]"}


def typed_frame(columns: ColumnTypes, rows: Iterable[Sequence[Any]]) -> pl.DataFrame:
    """A polars frame whose columns have these types even if they are empty. Empty text becomes null."""
    import polars as pl

    cells: list[list[Any]] = [[] for _ in columns]
    for row in rows:
        for column, kind, value in zip(cells, columns.values(), row, strict=True):
            column.append(None if value is None or value == "" else value if kind is date else kind(value))
    return pl.DataFrame(dict(zip(columns, cells, strict=True)), schema=dict(columns))


def as_pandas(frame: pl.DataFrame) -> pd.DataFrame:
    """Convert a frame from `typed_frame`. Whole numbers and flags keep their type where cells are missing."""
    if not find_spec("pandas"):
        raise MammocastError("pandas is not installed. Run `pip install pandas`, or use to_polars().")
    import pandas as pd

    return pd.DataFrame(
        {
            column.name: pd.Series(column.to_list(), dtype=_PANDAS_TYPES[column.dtype.to_python()])
            for column in frame
        }
    )
