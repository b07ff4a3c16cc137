"""Identifiers that a spreadsheet has damaged, which would otherwise pass for other patients."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from typing import Protocol

from mammocast.errors import option
from mammocast.tables.missing import is_missing
from mammocast.tables.table import Table, TableError

STUDY_UIDS = "study_uids"
_ROUNDED = re.compile(r"\d[.,]\d*E\+?\d+|\d+E\+\d+", re.I)
# Python's word for a missing value, and what a spreadsheet shows for a failed formula or a narrow column.
_NO_IDENTIFIER = re.compile(r"none|#+|#[A-Z]+(/0)?[!?]", re.I)


class ExamIds(Protocol):
    """The identifiers by which a table's row can name an exam."""

    @property
    def patient_id(self) -> str: ...
    @property
    def exam_id(self) -> str: ...
    @property
    def accession_number(self) -> str: ...
    @property
    def exam_date(self) -> date | None: ...
    @property
    def study_uids(self) -> tuple[str, ...]: ...
    @property
    def has_shared_patient_id(self) -> bool: ...


def study_uids(table: Table) -> list[tuple[str, ...]]:
    """Each row's other names for its exam, which `predict` writes for an exam stored as several studies."""
    parsed = table.parse(STUDY_UIDS, lambda cell: tuple(filter(None, map(str.strip, cell.split("|")))))
    return [uids or () for uids in parsed]


def identifiers(table: Table, column: str, *, required: bool = False) -> list[str]:
    """A column of ids. A word for "missing", such as R's NA, is empty: it would merge all who have it."""

    def is_given(cell: str) -> bool:
        if _ROUNDED.fullmatch(cell):
            raise ValueError(
                "this identifier was rounded when it was held as a number; export the column again as text"
            )
        is_absent = is_missing(cell) or _NO_IDENTIFIER.fullmatch(cell)
        if is_absent and required:
            raise ValueError("that is no identifier; fill one in, or remove the row")
        return not is_absent

    cells = table.text(column, required=required)
    return [cell if given else "" for cell, given in zip(cells, table.parse(column, is_given), strict=True)]


def loose_spelling(identifier: str) -> str:
    """What is left of an id after a spreadsheet or a typist: no leading zeros, ".0", spaces or capitals."""
    composed = unicodedata.normalize("NFKC", identifier)  # systems store accents and wide digits differently
    return re.sub(r"^0+(?=.)|(?<=\d)[.,]0$|\s", "", composed).casefold()


def with_ids_as_in(table: Table, column: str, known: Collection[str], *, loose: bool) -> Table:
    """Stop at ids that nearly match one in `known` or, if `loose`, respell them as it."""
    cells = identifiers(table, column)
    if column not in table:
        return table
    strangers = set(cells).difference(known, [""])
    alike = defaultdict(list)
    for identifier in known if strangers else ():
        alike[loose_spelling(identifier)].append(identifier)
    near = {cell: sorted(alike[key]) for cell in sorted(strangers) if (key := loose_spelling(cell)) in alike}
    for cell, matches in near.items():
        if not loose:
            raise table.error(
                cells.index(cell),
                f"{column} is {cell!r} where the exams have {matches[0]!r}, and {len(near):,} ids in all "
                "differ only in leading zeros, case or spacing. A spreadsheet drops leading zeros. "
                f"Export the column as text, or give {option('loose_ids')} to match them.",
            )
        if len(matches) > 1:
            raise TableError(
                f"{column} {cell!r} in {table.path} could be {' or '.join(map(repr, matches))} of the exams. "
                "Write it in full."
            )
    return replace(table, columns=table.columns | {column: [near.get(cell, [cell])[0] for cell in cells]})
