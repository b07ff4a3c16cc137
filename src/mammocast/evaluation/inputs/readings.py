"""Readers' readings: a row for each reading or marked lesion, or a column of scores for each reader."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mammocast.cohort.birads import NEGATIVE, birads_categories
from mammocast.cohort.outcome_columns import QUADRANT_SPELLINGS, Place
from mammocast.errors import MammocastError, option
from mammocast.evaluation.inputs.scores import birads_ranks, is_birads, score_values
from mammocast.evaluation.options import Options
from mammocast.exams.image_table import LATERALITIES
from mammocast.stats.arrays import Flags
from mammocast.tables.cells import choices, flags, is_missing
from mammocast.tables.errors import column_mapping
from mammocast.tables.links import Link, Numbers
from mammocast.tables.table import Table, TableError, column_key

_VALUE_COLUMNS = ("birads", "recall", "score")
READING_COLUMNS = ("reader_id", "role", *_VALUE_COLUMNS)
FIRST, SECOND, ARBITER = range(3)
# These are matched against `column_key`. A role may also be a rank, such as "third-year resident".
_ROLES = {
    role: re.compile(rf"(r|read(er|ing)?)?({words})(read(er|ing)?)?")
    for role, words in {
        FIRST: "first|1|1st|single",
        SECOND: "second|2|2nd",
        ARBITER: "third|3|3rd|.*(arbit|consensus|adjudicat).*",
    }.items()
}


@dataclass(frozen=True, eq=False)
class Readings:
    """Matrices of exams by readers, with NaN where there is no reading. Arbiters' readings are not in them.

    `ratings` are scores or else ranked BI-RADS. `forced_birads` needs every category to be from 1 to 5.
    `marks` holds, for each reader, the places that she marked with her score for each. `recall_from` is
    the rating from which a reading counts as a recall, if the user gave one.
    """

    link: Link
    readers: list[str]
    ratings: Numbers | None
    recalls: Numbers | None = None
    forced_birads: Numbers | None = None
    marks: list[list[tuple[Place, float]]] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    recall_from: float | None = None

    @property
    def was_read(self) -> Flags:
        """Which readers read each exam."""
        given = [~np.isnan(values) for values in (self.ratings, self.recalls) if values is not None]
        return np.asarray(np.any(given, axis=0))

    @property
    def is_read(self) -> Flags:
        return np.asarray(self.was_read.any(axis=1))


def role_of(cell: str) -> int | None:
    """A reader's part in a double reading, or None if the cell names no such part."""
    key = column_key(cell.removesuffix(".0"))
    return next((role for role, spellings in _ROLES.items() if spellings.fullmatch(key)), None)


def readings_by_column(link: Link, columns: Sequence[str], options: Options) -> Readings:
    ratings = np.column_stack(
        [link.numbers(name, score_values(link.table, name), _one_reading()) for name in columns]
    )
    if options.recall_from is None:
        return Readings(link, list(columns), ratings)
    recalls, cut, note = _recalls_from(ratings, options.recall_from, are_birads=all(map(is_birads, columns)))
    return Readings(link, list(columns), ratings, recalls, notes=(note,), recall_from=cut)


def readings_by_row(whole_link: Link, options: Options, *, with_places: bool) -> Readings:
    """Read a table with a row for each reading or marked lesion. An exam takes its most suspicious lesion."""
    table, recalled, notes = whole_link.table, options.recalled, []
    if not any(column in table for column in _VALUE_COLUMNS):
        raise TableError(
            f"{table.path} has no column birads, recall or score. Map one with {column_mapping('recall')}."
        )
    is_arbiter = np.array([role == ARBITER for role in table.parse("role", role_of)])[whole_link.rows]
    link = whole_link if is_arbiter.all() else whole_link.only(~is_arbiter)
    if arbitrations := len(whole_link.rows) - len(link.rows):
        notes.append(
            f"{arbitrations:,} arbitrations are left out, since an arbiter sees only the disputed exams."
        )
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
        lesions.numbers(column, values, _one_reading())
        matrix = np.full((link.exam_count, len(readers)), np.nan)
        np.fmax.at(matrix, (link.exams, reader_of), values[link.rows])
        return None if np.isnan(matrix).all() else matrix

    categories, scores = birads_categories(table), score_values(table, "score")
    birads, recalls = np.array(categories, float), row_recalls(table, recalled)
    if (
        options.recall_from is None
        and not np.isnan(recalls).all()
        and np.isnan(_stated_recalls(table, recalled)).all()
    ):
        notes.append("A reading is a recall unless it is BI-RADS 1 or 2.")
    if are_birads := bool(np.isnan(scores).all()):
        scores = birads_ranks(categories)
    elif (unscored := np.isnan(scores) & (recalls == 0))[link.rows].any():
        scores[unscored] = min(0, np.nanmin(scores))
        notes.append("Readings with no recall and no score take the lowest score, as in the paper.")
    cut = None
    if options.recall_from is not None:
        recalls, cut, note = _recalls_from(scores, options.recall_from, are_birads=are_birads)
        notes.append(note)
    is_forced = not np.isin(birads[link.rows], (0, 6)).any()

    marks: list[list[tuple[Place, float]]] = [[] for _ in readers]
    for row, (reader, place) in zip(link.rows.tolist(), lesion_keys, strict=True):
        if recalls[row] == 1:
            marks[reader].append((place, float(np.nan_to_num(scores[row]))))
    readings = Readings(
        whole_link,
        readers,
        spread("the rating", scores),
        spread("the recall", recalls),
        spread("birads", birads) if is_forced else None,
        marks if any(sides) else [],
        tuple(notes),
        cut,
    )
    if readings.ratings is None and readings.recalls is None:
        raise TableError(f"birads, recall and score are empty in {table.path}. Fill one of them in.")
    return readings


def _one_reading() -> str:
    return f"A reader has two readings of it; keep one, or choose a session with {option('where')}."


def _recalls_from(ratings: Numbers, recall_from: float, *, are_birads: bool) -> tuple[Numbers, float, str]:
    """The recalls at the user's cut-off, the cut-off on the ratings' scale, and a note for the report."""
    given = ratings[~np.isnan(ratings)]
    cut = birads_ranks([int(recall_from)])[0] if are_birads and recall_from in range(7) else recall_from
    if not len(given) or not given.min() < cut <= given.max():
        found = (
            f"run from {given.min():g} to {given.max():g}" if len(given) and not are_birads else "allow none"
        )
        raise MammocastError(
            f"{option('recall_from')} {recall_from:g} does not divide the readers' ratings, which {found}. "
            "Give a cut-off on the scale of their scores or BI-RADS."
        )
    note = f"A reading is a recall from {'BI-RADS' if are_birads else 'a score of'} {recall_from:g}."
    return np.where(np.isnan(ratings), np.nan, ratings >= cut), float(cut), note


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
            raise TableError(
                f"{error} If yours are coded, name a recall's code with {option('recalled')}."
            ) from None
    cells = ["" if is_missing(cell) else cell.casefold() for cell in table.text("recall")]
    codes = sorted(set(cells) - {""})
    if len(codes) > 2 or recalled.casefold() not in codes:
        raise TableError(
            f"{option('recalled')} {recalled} must be one of two codes in the column recall of {table.path}, "
            f"which holds: {', '.join(codes)[:100] or 'nothing'}."
        )
    return np.array([cell == recalled.casefold() if cell else np.nan for cell in cells], float)
