"""Reading a table's columns as numbers, dates, flags and choices, however people spell them."""

import re
from collections.abc import Mapping
from typing import Any, Literal, overload

from mammocast.tables.date_cells import dates
from mammocast.tables.missing import is_missing
from mammocast.tables.number_cells import numbers, with_decimal_points
from mammocast.tables.table import Table

__all__ = ["choices", "dates", "flags", "is_missing", "numbers", "with_decimal_points"]


_FLAGS = {
    **dict.fromkeys(("1", "yes", "y", "true", "t"), True),
    **dict.fromkeys(("0", "no", "n", "false", "f"), False),
}
# Spaces, and punctuation that only joins words. A sign such as "?", "<" or "+" changes the meaning.
_JOINERS = re.compile(r"(?<=[^\W\d])[\s_./-]+(?=\w)|(?<=\d)[\s_-]+(?=[^\W\d])|(?<=[^\W\d])\.$")


@overload
def choices[T](
    table: Table, column: str, options: Mapping[str, T], *, required: Literal[True]
) -> list[T]: ...
@overload
def choices[T](
    table: Table, column: str, options: Mapping[str, T], *, required: bool = False
) -> list[T | None]: ...
def choices[T](table: Table, column: str, options: Mapping[str, T], *, required: bool = False) -> list[Any]:
    """Match a cell to a key of `options`, ignoring case and how words are joined."""
    by_key = {_choice_key(spelling): value for spelling, value in options.items()}

    def parse(cell: str) -> T | None:
        if (key := _choice_key(cell)) in by_key:
            return by_key[key]
        if is_missing(cell):
            return None
        raise ValueError(f"expected one of {', '.join(options)}")

    return table.parse(column, parse, required=required)


def flags(table: Table, column: str, *, required: bool = False) -> list[bool | None]:
    return choices(table, column, _FLAGS, required=required)


def _choice_key(cell: str) -> str:
    """The spelling by which choices are compared: "In-situ" is "in situ", and "1.0" is "1"."""
    whole = re.fullmatch(r"(?i)\+?(\d+)([.,]0{1,2}|\.0+)?(e[-+]?0+)?", cell)
    return whole[1] if whole else _JOINERS.sub("", cell).casefold()
