"""BI-RADS assessment categories."""

import re
from collections.abc import Iterable

from mammocast.tables.cells import is_missing
from mammocast.tables.table import Table

NEGATIVE = (1, 2)
KNOWN_CANCER = 6
# A recall (0) outranks the benign categories. A known cancer outranks all, since it rules an exam out.
_BY_SUSPICION = (1, 2, 3, 0, 4, 5, 6)
_CATEGORY = re.compile(
    r"(?:(?:acr|bi\W?rads|category|cat)\W*)*0?([0-6])(?:[.,]0+|\s?[abc])?(?:\W+[^\W\d]{2}\D*)?", re.I
)


def birads_category(cell: str) -> int | None:
    """Reads 2, "4a", "BI-RADS 2" and "1 - Negative". Subcategories are dropped. Other text gives None."""
    match = _CATEGORY.fullmatch(cell)
    return int(match[1]) if match else None


def birads_categories(table: Table, column: str = "birads") -> list[int | None]:
    def parse(cell: str) -> int | None:
        if (category := birads_category(cell)) is not None or is_missing(cell):
            return category
        raise ValueError("expected one BI-RADS category from 0 to 6")

    return table.parse(column, parse)


def most_suspicious(categories: Iterable[int | None]) -> int | None:
    """An exam's category, from those of its breasts or findings."""
    return max((one for one in categories if one is not None), key=_BY_SUSPICION.index, default=None)
