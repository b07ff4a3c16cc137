"""What a user tells us about her tables, where the files themselves cannot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class Dialect:
    """`columns` maps our column names to hers. It applies to every table of one call."""

    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None


PLAIN = Dialect()
