"""Reading a table's columns as numbers, dates, flags and choices, however people spell them."""

import math
import re
from collections.abc import Mapping
from datetime import date, timedelta
from enum import StrEnum
from typing import TypeVar

from mammocast.cohort.tables import Table, column_key

T = TypeVar("T")

_MISSING = {"na", "n/a", "#n/a", "nan", "null", "unknown", "unk", "-", "?", ".", "nat"}
_FLAGS = {
    **dict.fromkeys(("1", "yes", "y", "true", "t"), True),
    **dict.fromkeys(("0", "no", "n", "false", "f"), False),
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME_OF_DAY = re.compile(r"[T ,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d:?\d\d)?$", re.I)
_YEAR_LAST = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4})")
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


def numbers(
    table: Table, column: str, *, low: float = -math.inf, high: float = math.inf, required: bool = False
) -> list[float | None]:
    """Decimal points or commas. "1,234" is read only if another cell shows what the comma means."""
    has_decimal_comma = any(
        "," in cell and "." not in cell and not _THOUSANDS_OR_DECIMAL.fullmatch(cell)
        for cell in set(table.text(column))
    )

    def parse(cell: str) -> float | None:
        if cell.casefold() in _MISSING:
            return None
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
            raise ValueError(f"expected a finite number from {low:g} to {high:g}")
        return value

    return table.parse(column, parse, required=required)


def choices(table: Table, column: str, options: Mapping[str, T], *, required: bool = False) -> list[T | None]:
    """Match a cell to a key of `options`, ignoring case, spaces and punctuation."""
    by_key = {column_key(spelling): value for spelling, value in options.items()}

    def parse(cell: str) -> T | None:
        key = column_key(re.sub(r"^(\d+)[.,]0+$", r"\1", cell))
        is_negative = re.match(r"-\d", cell)
        if key in by_key and not is_negative:
            return by_key[key]
        if cell.casefold() in _MISSING:
            return None
        raise ValueError(f"expected one of {', '.join(options)}")

    return table.parse(column, parse, required=required)


def flags(table: Table, column: str, *, required: bool = False) -> list[bool | None]:
    return choices(table, column, _FLAGS, required=required)


def dates(
    table: Table, column: str, order: DateOrder | None = None, *, required: bool = False
) -> list[date | None]:
    """Where day and month could be either way round, another cell of the column or `order` decides."""
    if order is None:
        pairs = [_YEAR_LAST.match(cell) for cell in set(table.text(column))]
        day_first = any(int(pair[1]) > 12 for pair in pairs if pair)
        month_first = any(int(pair[2]) > 12 for pair in pairs if pair)
        if day_first != month_first:
            order = DateOrder.DAY_FIRST if day_first else DateOrder.MONTH_FIRST
    return table.parse(
        column, lambda cell: None if cell.casefold() in _MISSING else _date(cell, order), required=required
    )


def _date(cell: str, order: DateOrder | None) -> date:
    day_text = _TIME_OF_DAY.sub("", cell)
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", day_text):
        return date(1899, 12, 30) + timedelta(days=int(float(day_text)))  # a spreadsheet's day number
    if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)", day_text):
        return date(*(int(part) for part in match.groups() if part))
    if match := _YEAR_LAST.fullmatch(day_text):
        first, second, year = map(int, match.groups())
        if order is None and first != second:
            raise ValueError(
                "day and month could be either way round; "
                "give --date-order day-first or month-first, or write dates as 2024-01-31"
            )
        return date(year, first, second) if order == DateOrder.MONTH_FIRST else date(year, second, first)
    months = [number for number, name in enumerate(_MONTHS, 1) if name in day_text.casefold()]
    digits = sorted(re.findall(r"\d+", day_text), key=len)
    if len(months) == 1 and len(digits) == 2 and len(digits[1]) == 4:
        return date(int(digits[1]), months[0], int(digits[0]))
    raise ValueError("expected a date with a four-digit year, such as 2024-01-31")
