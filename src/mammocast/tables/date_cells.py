"""Reading a column as dates, in the spellings that people and spreadsheets use."""

import re
from collections.abc import Collection, Iterable
from datetime import date, timedelta

from mammocast.errors import option
from mammocast.tables.dialect import DateOrder
from mammocast.tables.missing import is_missing
from mammocast.tables.table import Table

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", re.I)
_TIME_OF_DAY = re.compile(r"[T ,:]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d:?\d\d)?$", re.I)
_YEAR_FIRST = re.compile(r"(\d{4})(\d\d)(\d\d)(?:\.0)?|(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/. ])[-/. ]*(\d{1,2})[-/. ]+(\d{4}|\d\d)")
_DAY_NUMBER = re.compile(r"([1-6]\d{4})([.,]\d+)?")
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
# SAS and Stata count days from 1960, and R from 1970. By their counts, this day number is still to come.
_ONLY_IN_SPREADSHEETS = 30_000
# Outside these, a date is a database's placeholder for none, such as 1900-01-01 or 9999-12-31.
_FIRST_DAY, _LAST_DAY = date(1901, 1, 2), date(2998, 12, 31)
_ENOUGH_TO_SHOW_A_SWAP = 3


def dates(
    table: Table,
    column: str,
    order: DateOrder | None = None,
    *,
    required: bool = False,
    allow_placeholders: bool = False,
) -> list[date | None]:
    """Read a column of dates.

    Where day and month could be either way round, `order` decides. Without it, other dates of the column do,
    or else those of the table that are punctuated alike.

    A placeholder such as 1900-01-01 is an error, since as a date of diagnosis it may or may not mean a
    cancer. With `allow_placeholders` it is a missing date.
    """
    cells = set(table.text(column))
    if year_last := list(_year_last(cells)):
        _refuse_half_converted(table, column, year_last)
        if order is None:
            marks = {match[2] for match in year_last}
            shown = _orders_shown(year_last) or _orders_shown(
                match for match in _year_last(set().union(*table.columns.values())) if match[2] in marks
            )
            order = shown.pop() if len(shown) == 1 else None
    day_numbers = (int(match[1]) for match in map(_DAY_NUMBER.fullmatch, cells) if match)
    is_from_spreadsheet = max(day_numbers, default=0) >= _ONLY_IN_SPREADSHEETS

    def parse(cell: str) -> date | None:
        if is_missing(cell):
            return None
        if match := _DAY_NUMBER.fullmatch(cell):
            if not is_from_spreadsheet:
                raise ValueError("a day number, which programs count differently; write it as 2024-01-31")
            return _SPREADSHEET_DAY_ZERO + timedelta(days=int(match[1]))
        if not _FIRST_DAY <= (day := _date(_TIME_OF_DAY.sub("", cell), order)) <= _LAST_DAY:
            if allow_placeholders:
                return None
            raise ValueError("this looks like a placeholder; leave the cell empty if there is no date")
        return day

    return table.parse(column, parse, required=required)


def _year_last(cells: Iterable[str]) -> Iterable[re.Match[str]]:
    likely = (cell for cell in cells if _YEAR_LAST.match(cell))
    return filter(None, (_YEAR_LAST.fullmatch(_TIME_OF_DAY.sub("", cell)) for cell in likely))


def _orders_shown(matches: Iterable[re.Match[str]]) -> set[DateOrder]:
    shown = set()
    for match in matches:
        first, second, has_full_year = int(match[1]), int(match[3]), len(match[4]) == 4
        # 15/03/12 shows nothing, since its year could be first. 10-25-13 could be an id, and so on.
        if second <= 12 < first <= 31 and has_full_year:
            shown.add(DateOrder.DAY_FIRST)
        if first <= 12 < second <= 31 and (has_full_year or match[2] == "/"):
            shown.add(DateOrder.MONTH_FIRST)
    return shown


def _refuse_half_converted(table: Table, column: str, year_last: Collection[re.Match[str]]) -> None:
    """A spreadsheet of another country swaps day and month where it can, and leaves the rest as text."""
    cells = table.text(column)
    converted = {cell: match for cell in set(cells) if (match := re.match(r"\d{4}-(\d\d)-(\d\d)", cell))}
    if (
        len(converted) >= _ENOUGH_TO_SHOW_A_SWAP
        and all(int(match[2]) <= 12 for match in converted.values())
        and all(max(int(match[1]), int(match[3])) > 12 for match in year_last)
    ):
        row = min(map(cells.index, converted))
        raise table.error(
            row,
            f"{column} is {cells[row]!r}, but dates after the 12th of a month are written another way. A "
            "spreadsheet has probably swapped day and month in the others. Export the column again.",
        )


def _date(text: str, order: DateOrder | None) -> date:
    if match := _YEAR_FIRST.fullmatch(text):
        return date(*(int(part) for part in match.groups() if part))
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), _year(match[4])
        if order is None and (first != second or len(match[4]) == 2):
            raise ValueError(
                f"day and month could be either way round; give {option('date_order')} day-first or "
                "month-first, or write dates as 2024-01-31"
            )
        day, month = (second, first) if order == DateOrder.MONTH_FIRST else (first, second)
        if month > 12:
            raise ValueError(f"it is no {order} date; write all dates one way, such as 2024-01-31")
        return date(year, month, day)
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _WEEKDAY.sub("", text).casefold())
    word = " ".join(re.findall(r"[^\W\d]+|[^-\w\s.,/]", text))  # "before" or "?" makes it no date
    months = [number for number, name in enumerate(_MONTH_NAMES, 1) if name.startswith(word)]
    digits = sorted(re.findall(r"\d+", text), key=len)  # stable, so in 31-Jan-24 the year stays last
    if len(word) >= 3 and months and len(digits) == 2 and len(digits[1]) in (2, 4):
        return date(_year(digits[1]), months[0], int(digits[0]))
    raise ValueError("expected a whole date, such as 2024-01-31")


def _year(digits: str) -> int:
    """Tables record the past, so two digits mean the latest such year that has begun."""
    this_year = date.today().year
    return int(digits) if len(digits) == 4 else this_year - (this_year - int(digits)) % 100
