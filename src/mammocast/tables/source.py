"""What may be given as a table: the path of a file, a data frame, or a result that can become one."""

import sys
from os import PathLike
from pathlib import Path
from typing import Any, Protocol


class ConvertsToPolars(Protocol):
    """A result, such as `Predictions` or `Cohort`, that can be had as a data frame."""

    def to_polars(self) -> Any: ...


class DataFrame(Protocol):
    """A pandas or polars data frame, described so that naming it imports neither library."""

    @property
    def columns(self) -> Any: ...


TableSource = str | PathLike[str] | DataFrame | ConvertsToPolars


def is_frame(source: object) -> bool:
    """Whether this is a table in memory. Asking imports neither pandas nor polars."""
    return (
        is_pandas_frame(source)
        or _is_instance(source, "polars", "DataFrame")
        or _is_instance(source, "polars", "LazyFrame")
        or hasattr(source, "to_polars")
    )


def is_pandas_frame(source: object) -> bool:
    return _is_instance(source, "pandas", "DataFrame")


def path_of(source: object) -> Path | None:
    """The path of a table that is a file. None for a table in memory."""
    return Path(source) if isinstance(source, str | PathLike) else None


def _is_instance(source: object, module: str, class_name: str) -> bool:
    return isinstance(source, getattr(sys.modules.get(module), class_name, ()))
