"""Calendar arithmetic for label windows. Every window is counted forward from its earlier date."""

import calendar
from datetime import date
from functools import lru_cache


@lru_cache(maxsize=2**16)
def months_after(day: date, months: int) -> date:
    """The same day of the later month, or its last: three months after 30 November is 28 February."""
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def is_months_later(earlier: date, later: date, fewest: int, most: int) -> bool:
    """Whether `later` lies from `fewest` to `most` months after `earlier`, both ends included."""
    return months_after(earlier, fewest) <= later <= months_after(earlier, most)


def whole_years(earlier: date, later: date) -> int:
    """A year is complete on the anniversary."""
    years = later.year - earlier.year
    return years - (later < months_after(earlier, 12 * years))
