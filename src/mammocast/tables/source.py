"""What may be given as a table: the path of a file, a data frame, or a result that can become one."""

import sys
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from mammocast.errors import MammocastError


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


def as_sources(inputs: TableSource | Iterable[TableSource]) -> list[TableSource]:
    """One input or several as a list, with each path as a `Path` that exists."""
    is_several = isinstance(inputs, Iterable) and not (path_of(inputs) or is_frame(inputs))
    given: list[Any] = list(inputs) if is_several else [inputs]  # type: ignore[arg-type]
    for path in filter(None, map(path_of, given)):
        if not path.exists():
            raise MammocastError(f"{path} does not exist. Check the path.")
    return [path_of(source) or source for source in given]


def _is_instance(source: object, module: str, class_name: str) -> bool:
    return isinstance(source, getattr(sys.modules.get(module), class_name, ()))
