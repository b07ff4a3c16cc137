"""Laying out an evaluation's tables as text cells, in parts that fit the width of a printed page."""

import math
import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import NamedTuple

from mammocast.evaluation.results import Metric, Table

_MOST_COLUMNS, _MOST_COUNT_COLUMNS = 8, 16
_DARKEST_SHADE = 0.6
_COUNT_AND_SHARE = re.compile(r"([\d,]+) (\([\d.]+%\))")


class Cell(NamedTuple):
    """One cell of a table in the report.

    `notes` are the letters of its footnotes. `shade` is the opacity of its background.
    """

    text: str
    interval: str = ""
    notes: Sequence[str] = ()
    is_number: bool = False
    shade: float = 0


class Part(NamedTuple):
    """Some of a table's columns. Every part starts with the column that names the rows."""

    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]


class Layout(NamedTuple):
    parts: Sequence[Part]
    footnotes: dict[str, str]


def laid_out(table: Table) -> Layout:
    letters: dict[str, str] = {}
    counts = [cell for row in table.rows for cell in row if isinstance(cell, int)]
    peak = max([1, *counts])

    def cell(content: Metric | str | int) -> Cell:
        if isinstance(content, Metric):
            marks = [letters.setdefault(note, _letter(len(letters))) for note in content.notes]
            return Cell(*content.text_parts, marks, is_number=True)
        if isinstance(content, str):
            share = _COUNT_AND_SHARE.fullmatch(content)
            return Cell(share[1], share[2], is_number=True) if share else Cell(content)
        shade = _DARKEST_SHADE * math.sqrt(content / peak) if table.shaded else 0
        return Cell(f"{content:,}", is_number=True, shade=shade)

    # A column that no row fills, such as P where nothing is compared, is not shown.
    filled = {0} | {at for row in table.rows for at, content in enumerate(row) if content != ""}
    rows = [[cell(content) for at, content in enumerate(row) if at in filled] for row in table.rows]
    headings = [heading for at, heading in enumerate(table.header) if at in filled]
    header = [
        Cell(heading, is_number=any(row[position].is_number for row in rows if len(row) > max(position, 1)))
        for position, heading in enumerate(headings)
    ]
    # Parts are made equally wide, so that the last does not hold a single column.
    most = (_MOST_COUNT_COLUMNS if table.shaded else _MOST_COLUMNS) - 1
    others = max(len(header) - 1, 1)
    width = math.ceil(others / math.ceil(others / most))
    parts = [
        Part(
            [header[0], *header[start : start + width]],
            [[row[0], *row[start : start + width]] for row in rows],
        )
        for start in range(1, others + 1, width)
    ]
    return Layout(parts, {letter: note for note, letter in letters.items()})


def _letter(number: int) -> str:
    """Footnotes have letters, since a raised digit would read as part of a number once it is pasted."""
    repeats, position = divmod(number, len(ascii_lowercase))
    return ascii_lowercase[position] * (repeats + 1)
