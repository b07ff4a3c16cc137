"""Identifiers that a spreadsheet has damaged, which would otherwise pass for other patients."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from typing import Protocol

from mammocast.tables.table import Table, TableError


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


def identifiers(table: Table, column: str) -> list[str]:
    def is_given(cell: str) -> bool:
        if re.fullmatch(r"\d[.,]\d+E\+?\d+|\dE\+\d+", cell, re.I):
            raise ValueError("a spreadsheet has rounded this identifier; export the column again as text")
        # R writes NA for an empty cell, and all such rows would become one exam or one patient.
        return cell not in ("NA", "N/A", "#N/A", "NULL", "nan")

    return [
        cell if given else ""
        for cell, given in zip(table.text(column), table.parse(column, is_given), strict=True)
    ]


def loose_spelling(identifier: str) -> str:
    """What is left of an id after a spreadsheet or a typist: no leading zeros, ".0", spaces or capitals."""
    return re.sub(r"^0+(?=.)|(?<=\d)[.,]0$|\s", "", identifier).casefold()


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
                "Export the column as text, or give --loose-ids to match them.",
            )
        if len(matches) > 1:
            raise TableError(
                f"{column} {cell!r} in {table.path} could be {' or '.join(map(repr, matches))} of the exams. "
                "Write it in full."
            )
    return replace(table, columns=table.columns | {column: [near.get(cell, [cell])[0] for cell in cells]})
