"""What a user tells us about her tables, where the files themselves cannot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from mammocast.errors import MammocastError, option


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class Dialect:
    """How your tables name their columns and write their dates. It applies to every table of one call.

    Attributes:
        columns: Your name for each of mammocast's columns. Where tables differ, put "|" between the names.
        date_order: "day-first" or "month-first", for dates such as 01/02/2024.

    Example:
        >>> dialect = Dialect(columns={"patient_id": "MRN|PatID"}, date_order="month-first")
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DateOrder):
            raise MammocastError(
                f"{option('date_order')} is {self.date_order!r}. Choose {' or '.join(DateOrder)}."
            )
        if not isinstance(self.columns, Mapping) or not all(
            isinstance(name, str) and name.strip() for pair in self.columns.items() for name in pair
        ):
            raise MammocastError(
                f"{option('columns', '--column')} is {self.columns!r}. It must give your name for each of "
                "our columns, such as MRN for patient_id."
            )


PLAIN = Dialect()
