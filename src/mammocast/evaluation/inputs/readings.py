"""Readers' readings: a row for each reading or marked lesion, or a column of scores for each reader."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mammocast.cohort.birads import NEGATIVE, birads_categories
from mammocast.cohort.outcome_columns import QUADRANT_SPELLINGS, Place
from mammocast.evaluation.inputs.scores import birads_ranks, score_values
from mammocast.exams.image_table import LATERALITIES
from mammocast.tables.cells import choices, flags, is_missing
from mammocast.tables.links import Link, Numbers
from mammocast.tables.table import Table, TableError

_VALUE_COLUMNS = ("birads", "recall", "score")
READING_COLUMNS = ("reader_id", *_VALUE_COLUMNS)
_ONE_READING = "A reader has two readings of it; keep one, or choose a session with --where."


@dataclass(frozen=True, eq=False)
class Readings:
    """Exams by readers, NaN where there is no reading.

    `ratings` are scores or else ranked BI-RADS. `forced_birads` needs every category to be from 1 to 5.
    `marks` holds, for each reader, the places that she marked with her score for each.
    """

    link: Link
    readers: list[str]
    ratings: Numbers | None
    recalls: Numbers | None = None
    forced_birads: Numbers | None = None
    marks: list[list[tuple[Place, float]]] = field(default_factory=list)
    notes: tuple[str, ...] = ()

    @property
    def is_read(self) -> np.typing.NDArray[np.bool_]:
        given = [~np.isnan(values) for values in (self.ratings, self.recalls) if values is not None]
        return np.asarray(np.any(given, axis=(0, 2)))


def readings_by_column(link: Link, columns: Sequence[str]) -> Readings:
    scores = [link.numbers(column, score_values(link.table, column), _ONE_READING) for column in columns]
    return Readings(link, list(columns), np.column_stack(scores))


def readings_by_row(link: Link, *, recalled: str | None, with_places: bool) -> Readings:
    """`recalled` is the value of `recall` that means a recall. An exam takes its most suspicious lesion."""
    table = link.table
    if not any(column in table for column in _VALUE_COLUMNS):
        raise TableError(f"{table.path} has no column birads, recall or score. Map one with --column.")
    ids = table.text("reader_id", required=True)
    readers = sorted({ids[row] for row in link.rows.tolist()}, key=lambda name: (len(name), name))
    reader_of = np.array([readers.index(ids[row]) for row in link.rows.tolist()])
    sides = choices(table, "laterality", LATERALITIES) if with_places else [None] * len(table)
    quadrants = choices(table, "quadrant", QUADRANT_SPELLINGS) if with_places else [None] * len(table)
    places = [Place(exam, (side := sides[row]) and side.value, quadrants[row]) for row, exam in link.pairs()]
    lesion_keys = list(zip(reader_of.tolist(), places, strict=True))
    lesion_of = {key: number for number, key in enumerate(dict.fromkeys(lesion_keys))}
    lesions = Link(table, link.rows, np.array([lesion_of[key] for key in lesion_keys]), len(lesion_of))

    def spread(column: str, values: Numbers) -> Numbers | None:
        lesions.numbers(column, values, _ONE_READING)
        matrix = np.full((link.exam_count, len(readers)), np.nan)
        np.fmax.at(matrix, (link.exams, reader_of), values[link.rows])
        return None if np.isnan(matrix).all() else matrix

    notes = []
    categories, scores = birads_categories(table), score_values(table, "score")
    birads, recalls = np.array(categories, float), row_recalls(table, recalled)
    if not np.isnan(recalls).all() and np.isnan(_stated_recalls(table, recalled)).all():
        notes.append("A reading is a recall unless it is BI-RADS 1 or 2.")
    if np.isnan(scores).all():
        scores = birads_ranks(categories)
    elif (unscored := np.isnan(scores) & (recalls == 0))[link.rows].any():
        scores[unscored] = min(0, np.nanmin(scores))
        notes.append("Readings with no recall and no score take the lowest score, as in the paper.")
    is_forced = not np.isin(birads[link.rows], (0, 6)).any()

    marks: list[list[tuple[Place, float]]] = [[] for _ in readers]
    for row, (reader, place) in zip(link.rows.tolist(), lesion_keys, strict=True):
        if recalls[row] == 1:
            marks[reader].append((place, float(np.nan_to_num(scores[row]))))
    readings = Readings(
        link,
        readers,
        spread("the rating", scores),
        spread("the recall", recalls),
        spread("birads", birads) if is_forced else None,
        marks if any(sides) else [],
        tuple(notes),
    )
    if readings.ratings is None and readings.recalls is None:
        raise TableError(f"birads, recall and score are empty in {table.path}. Fill one of them in.")
    return readings


def row_recalls(table: Table, recalled: str | None) -> Numbers:
    """Each row's recall as 1, 0 or NaN: from the column `recall`, or else any BI-RADS but 1 and 2."""
    if not np.isnan(stated := _stated_recalls(table, recalled)).all():
        return stated
    birads = np.array(birads_categories(table), float)
    return np.where(np.isnan(birads), np.nan, ~np.isin(birads, NEGATIVE))


def _stated_recalls(table: Table, recalled: str | None) -> Numbers:
    if recalled is None:
        try:
            return np.array(flags(table, "recall"), float)
        except TableError as error:
            raise TableError(f"{error} If yours are coded, name a recall's code with --recalled.") from None
    cells = ["" if is_missing(cell) else cell.casefold() for cell in table.text("recall")]
    codes = sorted(set(cells) - {""})
    if len(codes) > 2 or recalled.casefold() not in codes:
        raise TableError(
            f"--recalled {recalled} must be one of two codes in the column recall of {table.path}, "
            f"which holds: {', '.join(codes)[:100] or 'nothing'}."
        )
    return np.array([cell == recalled.casefold() if cell else np.nan for cell in cells], float)
