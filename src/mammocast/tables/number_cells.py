"""Reading a column as numbers, with decimal points or decimal commas."""

import math
import re
from collections.abc import Iterable
from functools import cache

from mammocast.tables.missing import is_missing
from mammocast.tables.table import Table

_MARK_NAMES = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}
# For each decimal mark, a number that is written with it. Thousands must stand in groups of three.
_NOTATIONS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{other}\s'\u2019]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d*)?(?:e[-+]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}


def numbers(
    table: Table,
    column: str,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    required: bool = False,
    unit: str = "",
) -> list[float | None]:
    """Read a column of numbers from `low` to `high`. With the `unit` "mm", a cell may be "12 mm".

    "1,234" can be read in two ways. It is read only if the limits or other cells show which is meant.
    """

    def bare(cell: str) -> str:
        return cell.casefold().removesuffix(unit).removesuffix("%").strip().replace("\N{MINUS SIGN}", "-")

    cells = {cell for cell in set(table.text(column)) if cell and not is_missing(cell)}
    has_percentages = any(cell.endswith("%") for cell in cells)
    decimal_mark = cache(lambda written: _decimal_mark(table, set(map(bare, cells)), written))

    def parse(cell: str) -> float | None:
        if is_missing(cell):
            return None
        scale = 100 if cell.endswith("%") else 1
        if not (values := {mark: value / scale for mark, value in _readings(bare(cell)).items()}):
            raise ValueError("expected a number" + f", in {unit}" * bool(unit))
        if has_percentages and scale == 1 and any(values.values()):
            raise ValueError("other rows have a % sign; use one scale")
        allowed = {value for value in values.values() if math.isfinite(value) and low <= value <= high}
        if len(set(values.values())) > 1:
            written = "," if "," in cell else "."
            if mark := decimal_mark(written):
                allowed &= {values[mark]}
            if len(allowed) > 1:
                raise ValueError(
                    f"the {_MARK_NAMES[written]} may mark decimals or thousands; write the column's numbers "
                    "with decimal points and no thousands separators, in a comma-separated file"
                )
        if not allowed:
            raise ValueError(f"expected a number from {low:g} to {high:g}")
        return allowed.pop()

    return table.parse(column, parse, required=required)


def with_decimal_points(table: Table, column: str) -> list[str]:
    """A column to copy into a table of ours: as it stands, unless it is numbers with commas in them."""
    cells = table.text(column)
    distinct = {cell for cell in set(cells) if cell and not is_missing(cell)}
    if any("," in cell for cell in distinct) and all(_readings(cell.casefold()) for cell in distinct):
        mark = _decimal_mark(table, distinct, ",")
        if mark and all(mark in _readings(cell.casefold()) for cell in distinct):
            return [_plain(cell.casefold(), mark) if cell in distinct else cell for cell in cells]
    return cells


def _plain(number: str, mark: str) -> str:
    """A number with this decimal mark, written with a point and without thousands separators."""
    return re.sub(rf"[^-+\de{mark}]", "", number).replace(",", ".")


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a number."""
    if cell.isascii() and cell.isdigit():
        return dict.fromkeys(_NOTATIONS, float(cell))
    return {
        mark: float(_plain(cell, mark)) for mark, notation in _NOTATIONS.items() if notation.fullmatch(cell)
    }


def _marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those cells that can be read in only one way."""
    readings = (_readings(cell.casefold()) for cell in cells if "," in cell or "." in cell)
    return {mark for values in readings if len(values) == 1 for mark in values}


def _decimal_mark(table: Table, cells: set[str], written: str) -> str | None:
    """The decimal mark of a column with a cell such as 1,234 or 1.234. None if nothing settles it.

    `written` is that cell's mark. It is taken for thousands only beside a cell such as 1,234.5, since people
    who type into one column mix decimal points and commas.
    """
    other, shown = _OTHER_MARK[written], _marks_shown(cells)
    if shown == {other}:
        return other if any(written in cell and _marks_shown([cell]) for cell in cells) else None
    if shown:
        return written if shown == {written} else None
    if written == "." and table.separator in (",", ""):  # no such file has points between thousands
        return written
    elsewhere = _marks_shown(set().union(*table.columns.values()))
    is_plain = written == "." and not elsewhere and table.separator != ";"
    return written if elsewhere == {written} or is_plain else None
