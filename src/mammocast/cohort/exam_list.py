"""Lists of exams: a hospital's own, `exam_scores.csv`, an image table, or what DICOM headers say."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import product
from pathlib import Path
from typing import TypeVar

from mammocast.cohort.birads import birads_categories, most_suspicious
from mammocast.cohort.splits import SPLIT_SPELLINGS, Split, given_splits
from mammocast.exams.dicom.view import parse_view
from mammocast.exams.exam import Exam, Identity, Laterality, View
from mammocast.exams.image_table import LATERALITIES
from mammocast.tables.cells import choices, dates, flags, is_missing, numbers, with_decimal_points
from mammocast.tables.dialect import Dialect
from mammocast.tables.ids import identifiers
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.table import Table, column_key, read_table

T = TypeVar("T")

STANDARD_VIEWS = frozenset(product(Laterality, View))
_READ_COLUMNS = (
    *(*IDENTITY_COLUMNS, "birads", "exam_type", "split_group", "prior_breast_cancer"),
    *("views_scored", "laterality", "view"),
)
# Matched against `column_key`: results, files, free text, names, and outcomes that the registry replaces.
_NO_SUBGROUP = re.compile(
    r".*score.*|risk\dy|\dyearrisk|.*path|file(name)?|.*(note|comment|remark)s?"
    r"|(patient|first|last|family|given|full|sur)?name|dob|dateofbirth|birthdate"
    r"|cancer|pathology|examlabel|yearsto(cancer|lastfollowup)|diagnosisdate|lastfollowupdate"
)


@dataclass(slots=True, eq=False)
class ListedExam:
    """What a list does not say is None. `subgroups` are in the order of the list's `subgroup_names`."""

    identity: Identity
    birads: int | None = None
    is_screening: bool | None = None
    has_prior_cancer: bool = False
    standard_views: int | None = None
    subgroups: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExamList:
    exams: list[ListedExam]
    subgroup_names: tuple[str, ...] = ()
    splits: dict[str, Split] = field(default_factory=dict)
    columns: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()


def can_name_subgroup(column: str) -> bool:
    return not _NO_SUBGROUP.fullmatch(column_key(column))


def screening_flags(table: Table) -> list[bool | None]:
    """`exam_type` may be a procedure's description, such as "MG Screening Bilateral"."""

    def parse(cell: str) -> bool | None:
        screening, diagnostic = (bool(re.search(word, cell, re.I)) for word in ("screen", "diag"))
        if screening != diagnostic:
            return screening
        if is_missing(cell):
            return None
        raise ValueError("expected screening or diagnostic")

    return table.parse("exam_type", parse)


def list_of_exams(exams: Iterable[Exam]) -> ExamList:
    return ExamList(
        [
            ListedExam(
                exam.identity,
                standard_views=len({image.label for image in exam.images}),
                subgroups=(
                    str(exam.identity.age_years or ""),
                    " + ".join(sorted({image.device for image in exam.images} - {""})),
                ),
            )
            for exam in exams
        ],
        ("age_years", "device"),
    )


def read_exam_list(path: Path, dialect: Dialect) -> ExamList:
    """Rows of one exam (its images, breasts or findings, or mere repeats) are merged."""
    table = read_table(path, ("patient_id", "exam_date"), _READ_COLUMNS, dialect.columns)
    patients, exam_ids, accessions = (identifiers(table, name) for name in IDENTITY_COLUMNS[:3])
    days = dates(table, "exam_date", dialect.date_order)
    birads, screening = birads_categories(table), screening_flags(table)
    prior_cancer, count_views = flags(table, "prior_breast_cancer"), _view_counter(table)
    groups = _rows_of_each_exam(patients, exam_ids, accessions, days)

    others = [name for name in table.columns if name not in _READ_COLUMNS and can_name_subgroup(name)]
    repeated = [rows for rows in groups if len(rows) > 1]
    varying = [
        name
        for name in others
        if any(len({table.columns[name][row] for row in rows} - {""}) > 1 for rows in repeated)
    ]
    carried = {name: with_decimal_points(table, name) for name in others if name not in varying}

    def agreed(column: str, values: Sequence[T], rows: list[int]) -> T | None:
        given = [row for row in rows if values[row] not in (None, "")]
        for row in given[1:]:
            if values[row] != values[given[0]]:
                raise table.error(
                    row,
                    f"row {table.row_numbers[given[0]]} gives the same exam another {column}. Correct one.",
                )
        return values[given[0]] if given else None

    exams = [
        ListedExam(
            Identity(
                patients[rows[0]],
                _first(exam_ids, rows),
                agreed("accession_number", accessions, rows) or "",
                agreed("exam_date", days, rows),
            ),
            most_suspicious(birads[row] for row in rows),
            agreed("exam_type", screening, rows),
            any(prior_cancer[row] for row in rows),
            count_views(rows),
            tuple(_first(cells, rows) for cells in carried.values()),
        )
        for rows in groups
    ]
    notes = []
    if repeated:
        notes.append(f"The {len(table):,} rows of {path.name} are {len(exams):,} exams; repeats were merged.")
    if varying:
        notes.append(f"Not carried over, since they vary within an exam: {', '.join(varying)}.")
    splits = zip(patients, choices(table, "split_group", SPLIT_SPELLINGS), strict=True)
    return ExamList(
        exams,
        tuple(carried),
        given_splits(row for row in splits if row[0]),
        frozenset(table.columns),
        tuple(notes),
    )


def _first(cells: Sequence[str], rows: list[int]) -> str:
    return next((cells[row] for row in rows if cells[row]), "")


def _rows_of_each_exam(
    patients: list[str], exam_ids: list[str], accessions: list[str], days: list[date | None]
) -> list[list[int]]:
    id_of_accession = {
        (patient, accession): exam_id
        for patient, exam_id, accession in zip(patients, exam_ids, accessions, strict=True)
        if exam_id and accession
    }
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for row, (patient, accession) in enumerate(zip(patients, accessions, strict=True)):
        exam_id = exam_ids[row] or id_of_accession.get((patient, accession))
        named = exam_id or (("accession", accession) if accession else patient and days[row])
        groups[patient, named or row].append(row)
    return list(groups.values())


def _view_counter(table: Table) -> Callable[[list[int]], int | None]:
    """How many of the four standard views some rows hold, if the table shows it."""
    if "views_scored" in table:
        counts = numbers(table, "views_scored", low=0, high=len(STANDARD_VIEWS))
        return lambda rows: max((int(n) for row in rows if (n := counts[row]) is not None), default=None)
    if "view" not in table:
        return lambda _: None
    views = [view or (None, "") for view in table.parse("view", parse_view)]
    sides = choices(table, "laterality", LATERALITIES)
    seen = [(side or view[0], view[1]) for side, view in zip(sides, views, strict=True)]

    def count(rows: list[int]) -> int | None:
        labels = {seen[row] for row in rows}
        # An image table may leave a side or a view to the file's header.
        return len(labels.intersection(STANDARD_VIEWS)) if all(map(all, labels)) else None

    return count
