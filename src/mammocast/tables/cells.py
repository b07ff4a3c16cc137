"""Reading a table's columns as numbers, dates, flags and choices, however people spell them."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any, Literal, TypeVar, overload

from mammocast.tables.dialect import DateOrder
from mammocast.tables.table import Table, column_key

T = TypeVar("T")

_MISSING = {"na", "n/a", "#n/a", "nan", "null", "unknown", "unk", "-", "?", ".", "nat"}
_FLAGS = {
    **dict.fromkeys(("1", "yes", "y", "true", "t"), True),
    **dict.fromkeys(("0", "no", "n", "false", "f"), False),
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME_OF_DAY = re.compile(r"[T ,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d:?\d\d)?$", re.I)
_YEAR_LAST = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d\d)")
# Outside these, a date is a database's placeholder for none, such as 1900-01-01 or 9999-12-31.
_FIRST_DAY, _LAST_DAY = date(1901, 1, 2), date(2998, 12, 31)
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def is_missing(cell: str) -> bool:
    """Whether a cell spells out that it has no value."""
    return cell.casefold() in _MISSING


def numbers(
    table: Table, column: str, *, low: float = -math.inf, high: float = math.inf, required: bool = False
) -> list[float | None]:
    """Decimal points or commas. "1,234" is read only if another cell shows what the comma means.

    A cell may repeat the unit that ends the column's name, as "12 mm" does under `size_mm`.
    """
    unit = column.rpartition("_")[2] if "_" in column else ""

    def bare(cell: str) -> str:
        return cell.casefold().removesuffix(unit).strip()

    has_decimal_comma = any(
        "," in cell and "." not in cell and not _THOUSANDS_OR_DECIMAL.fullmatch(cell)
        for cell in map(bare, set(table.text(column)))
    )

    def parse(cell: str) -> float | None:
        if is_missing(cell):
            return None
        cell = bare(cell)
        if _THOUSANDS_OR_DECIMAL.fullmatch(cell) and not has_decimal_comma and table.separator != ";":
            raise ValueError("the comma may mark decimals or thousands; write it with a point or without")
        plain = re.sub(r"[\s']", "", cell).replace("\N{MINUS SIGN}", "-")
        if "," in plain and "." in plain:
            plain = plain.replace(min(",.", key=plain.rindex), "")
        try:
            value = float(plain.removesuffix("%").replace(",", ".")) / (100 if plain.endswith("%") else 1)
        except ValueError:
            raise ValueError("expected a number") from None
        if not (math.isfinite(value) and low <= value <= high):
            raise ValueError(
                f"expected a number from {low:g} to {high:g}" if math.isfinite(value) else "not finite"
            )
        return value

    return table.parse(column, parse, required=required)


def with_decimal_points(table: Table, column: str) -> list[str]:
    """A column to copy into a table of ours: as it stands, unless it is numbers with decimal commas."""
    cells = table.text(column)
    distinct = {cell for cell in set(cells) if cell and not is_missing(cell)}
    with_comma = [cell for cell in distinct if "," in cell]
    is_decimal = table.separator == ";" or not all(map(_THOUSANDS_OR_DECIMAL.fullmatch, with_comma))
    if with_comma and is_decimal and all(re.fullmatch(r"[-+]?\d+(,\d+)?", cell) for cell in distinct):
        return [cell.replace(",", ".") for cell in cells]
    return cells


@overload
def choices(table: Table, column: str, options: Mapping[str, T], *, required: Literal[True]) -> list[T]: ...
@overload
def choices(
    table: Table, column: str, options: Mapping[str, T], *, required: bool = False
) -> list[T | None]: ...
def choices(table: Table, column: str, options: Mapping[str, T], *, required: bool = False) -> list[Any]:
    """Match a cell to a key of `options`, ignoring case, spaces and punctuation."""
    by_key = {column_key(spelling): value for spelling, value in options.items()}

    def parse(cell: str) -> T | None:
        key = column_key(re.sub(r"(?i)^(\d+)([.,]0+)?(e[-+]?0+)?$", r"\1", cell))
        is_negative = re.match(r"-\d", cell)
        if key in by_key and not is_negative:
            return by_key[key]
        if is_missing(cell):
            return None
        raise ValueError(f"expected one of {', '.join(options)}")

    return table.parse(column, parse, required=required)


def flags(table: Table, column: str, *, required: bool = False) -> list[bool | None]:
    return choices(table, column, _FLAGS, required=required)


def dates(
    table: Table, column: str, order: DateOrder | None = None, *, required: bool = False
) -> list[date | None]:
    """Where day and month could be either way round, `order` decides, or else other dates of the table."""
    cells = set(table.text(column))
    if order is None and any(map(_YEAR_LAST.match, cells)):
        shown = _orders_shown(cells) or _orders_shown(set().union(*table.columns.values()))
        order = shown.pop() if len(shown) == 1 else None

    def parse(cell: str) -> date | None:
        if is_missing(cell):
            return None
        if not _FIRST_DAY <= (day := _date(cell, order)) <= _LAST_DAY:
            raise ValueError("this looks like a placeholder; leave the cell empty if there is no date")
        return day

    return table.parse(column, parse, required=required)


def _orders_shown(cells: Iterable[str]) -> set[DateOrder]:
    shown = set()
    for cell in cells:
        if _YEAR_LAST.match(cell) and (match := _YEAR_LAST.fullmatch(_TIME_OF_DAY.sub("", cell))):
            first, second, has_full_year = int(match[1]), int(match[2]), len(match[3]) == 4
            # 15/03/12 shows nothing, since its year could be first. 10-25-13 could be an id, and so on.
            if second <= 12 < first <= 31 and has_full_year:
                shown.add(DateOrder.DAY_FIRST)
            if first <= 12 < second <= 31 and (has_full_year or "/" in cell):
                shown.add(DateOrder.MONTH_FIRST)
    return shown


def _date(cell: str, order: DateOrder | None) -> date:
    day_text = _TIME_OF_DAY.sub("", cell)
    if re.fullmatch(r"[1-6]\d{4}([.,]\d+)?", day_text):
        return date(1899, 12, 30) + timedelta(days=int(day_text[:5]))  # a spreadsheet's day number
    if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(?:\.0)?|(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)", day_text):
        return date(*(int(part) for part in match.groups() if part))
    if match := _YEAR_LAST.fullmatch(day_text):
        first, second, year = int(match[1]), int(match[2]), _year(match[3])
        if order is None and (first != second or len(match[3]) == 2):
            raise ValueError(
                "day and month could be either way round; "
                "give --date-order day-first or month-first, or write dates as 2024-01-31"
            )
        day, month = (second, first) if order == DateOrder.MONTH_FIRST else (first, second)
        if month > 12:
            raise ValueError(f"it is no {order} date; write all dates one way, such as 2024-01-31")
        return date(year, month, day)
    months = [number for number, name in enumerate(_MONTHS, 1) if name in day_text.casefold()]
    digits = sorted(re.findall(r"\d+", day_text), key=len)  # stable, so in 31-Jan-24 the year stays last
    if len(months) == 1 and len(digits) == 2 and len(digits[1]) in (2, 4):
        return date(_year(digits[1]), months[0], int(digits[0]))
    raise ValueError("expected a whole date, such as 2024-01-31")


def _year(digits: str) -> int:
    """Tables record the past, so two digits mean the latest such year that has begun."""
    this_year = date.today().year
    return int(digits) if len(digits) == 4 else this_year - (this_year - int(digits)) % 100
