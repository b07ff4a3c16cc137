"""Lists of exams: a hospital's own, `exam_scores.csv`, an image table, or what DICOM headers say."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from mammocast.cohort.birads import NEGATIVE, birads_categories, most_suspicious
from mammocast.cohort.identities import NAMING_COLUMNS, row_identities
from mammocast.cohort.imaged_views import ImagedViews
from mammocast.cohort.splits import Split, splits_in
from mammocast.exams.exam import Exam, Identity, Laterality
from mammocast.exams.grouping import same_exams
from mammocast.tables.cells import flags, is_missing, with_decimal_points
from mammocast.tables.dialect import Dialect
from mammocast.tables.ids import STUDY_UIDS
from mammocast.tables.source import TableSource
from mammocast.tables.table import Table, column_key, read_table

_READ_COLUMNS = (
    *(*NAMING_COLUMNS, "birads", "recalled", "exam_type", "split_group", "prior_breast_cancer"),
    *("views_scored", "left_score", "right_score", "laterality", "view"),
)
# Matched against `column_key`: results, files, free text, names, and outcomes that the registry replaces.
_NO_SUBGROUP = re.compile(
    r".*score.*|risk\dy|notecodes|studyuids|"
    r"\dyearrisk|.*path|file(name)?|.*(note|comment|remark)s?"
    r"|(patient|first|last|family|given|full|sur)?name|dob|dateofbirth|birthdate"
    r"|cancer|pathology|examlabel|(years|days)to(cancer|lastfollowup)|diagnosisdate|lastfollowupdate"
    r"|design(rules)?|detectionmode|(detection|risk)exclusion"
)
# Further results in a table that `predict` wrote. In a user's table, these names may mean something else.
_OUR_RESULTS = re.compile(r"models|(flagged|high_risk|risk_\dy)(_.+)?")


@dataclass(slots=True, eq=False)
class ListedExam:
    """One exam of a list. What the list does not say is None.

    `standard_views` counts those of the four that it has, and `sides` holds the breasts that were imaged.
    `subgroups` are in the order of the list's `subgroup_names`.
    """

    identity: Identity
    birads: int | None = None
    is_screening: bool | None = None
    has_prior_cancer: bool = False
    standard_views: int | None = None
    subgroups: tuple[str, ...] = ()
    sides: frozenset[Laterality] | None = None
    recalled: bool | None = None

    @property
    def was_recalled(self) -> bool | None:
        """Whether the exam was recalled: as the table says, or else if its BI-RADS is neither 1 nor 2."""
        return (
            self.birads not in NEGATIVE
            if self.recalled is None and self.birads is not None
            else self.recalled
        )


@dataclass(frozen=True)
class ExamList:
    """The exams that a user listed.

    `splits` holds each patient and split that a table states. `columns` are those that were found.
    """

    exams: list[ListedExam]
    subgroup_names: tuple[str, ...] = ()
    splits: tuple[tuple[str, Split], ...] = ()
    columns: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()


def can_name_subgroup(column: str) -> bool:
    """Whether a column is carried into the outcomes, to be used as a subgroup, weight or comparator."""
    return not _NO_SUBGROUP.fullmatch(column_key(column))


def screening_flags(table: Table) -> list[bool | None]:
    """Say of each row whether it is a screening exam, or None if that is not stated.

    `exam_type` may be a procedure's description, such as "MG Screening Bilateral".
    """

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
                sides=frozenset(image.laterality for image in exam.images),
                subgroups=(
                    str(exam.identity.age_years or ""),
                    " + ".join(sorted({image.device for image in exam.images} - {""})),
                ),
            )
            for exam in exams
        ],
        ("age_years", "device"),
    )


def read_exam_list(source: TableSource, dialect: Dialect) -> ExamList:
    """Read a table of exams. The rows of one exam (its studies, images, breasts or findings) are merged."""
    table = read_table(source, ("patient_id", "exam_date"), _READ_COLUMNS, dialect.columns, name="exams")
    named = row_identities(table, dialect.date_order)
    accessions, days = [who.accession_number for who in named], [who.exam_date for who in named]
    birads, screening, recalled = birads_categories(table), screening_flags(table), flags(table, "recalled")
    prior_cancer, views = flags(table, "prior_breast_cancer"), ImagedViews(table)

    def agreed[T](column: str, values: Sequence[T], rows: list[int]) -> T | None:
        given = [row for row in rows if values[row] not in (None, "")]
        for row in given[1:]:
            if values[row] != values[given[0]]:
                raise table.error(
                    row,
                    f"row {table.row_numbers[given[0]]} gives the same exam another {column}. Correct one.",
                )
        return values[given[0]] if given else None

    def identity(rows: list[int]) -> Identity:
        first = next((named[row] for row in rows if named[row].exam_id), named[rows[0]])
        accession, day = agreed("accession_number", accessions, rows), agreed("exam_date", days, rows)
        return first if len(rows) == 1 else replace(first, accession_number=accession or "", exam_date=day)

    studies = _rows_of_each_study(named)
    identities = [identity(rows) for rows in studies]
    carried, varying = _carried_columns(table, studies)
    exams = []
    # `predict` has joined the studies of its own table already, on more evidence than the table holds.
    may_be_split = STUDY_UIDS not in table and any(accessions)
    for members in same_exams(identities) if may_be_split else ([at] for at in range(len(studies))):
        rows = [row for study in members for row in studies[study]]
        exams.append(
            ListedExam(
                _joined([identities[study] for study in members]),
                most_suspicious(birads[row] for row in rows),
                any_known(agreed("exam_type", screening, studies[study]) for study in members),
                any(prior_cancer[row] for row in rows),
                views.count([studies[study] for study in members]),
                tuple(next((cells[row] for row in rows if cells[row]), "") for cells in carried.values()),
                views.sides(rows),
                any_known(recalled[row] for row in rows),
            )
        )
    notes = []
    if len(exams) < len(table):
        notes.append(f"The {len(table):,} rows of {table.path.name} were merged into {len(exams):,} exams.")
    if varying:
        notes.append(f"Not carried over, since they vary within an exam: {', '.join(varying)}.")
    return ExamList(exams, tuple(carried), tuple(splits_in(table)), frozenset(table.columns), tuple(notes))


def any_known(answers: Iterable[bool | None]) -> bool | None:
    """Whether any of the answers is yes. None if there is no answer."""
    return max((answer for answer in answers if answer is not None), default=None)


def _joined(studies: list[Identity]) -> Identity:
    """An exam that was stored as several studies is named by the first, and found by any of them."""
    if len(studies) == 1:
        return studies[0]
    names = {name for study in studies for name in (study.exam_id, *study.study_uids)} - {""}
    return replace(studies[0], study_uids=tuple(sorted(names)))


def _carried_columns(table: Table, studies: list[list[int]]) -> tuple[dict[str, list[str]], list[str]]:
    """The cells of the columns that describe a whole exam, and the names of those that vary within one."""
    others = [name for name in table.columns if name not in _READ_COLUMNS and can_name_subgroup(name)]
    if "note_codes" in table:
        others = [name for name in others if not _OUR_RESULTS.fullmatch(name)]
    repeated = [rows for rows in studies if len(rows) > 1]
    varying = [
        name
        for name in others
        if any(len({table.columns[name][row] for row in rows} - {""}) > 1 for rows in repeated)
    ]
    return {name: with_decimal_points(table, name) for name in others if name not in varying}, varying


def _rows_of_each_study(named: Sequence[Identity]) -> list[list[int]]:
    """Group rows by their exam id, or else their accession number, or else their patient and day."""
    id_of_accession = {
        (who.patient_id, who.accession_number): who.exam_id
        for who in named
        if who.exam_id and who.accession_number
    }
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for row, who in enumerate(named):
        patient, accession = who.patient_id, who.accession_number
        exam_id = who.exam_id or id_of_accession.get((patient, accession))
        name = exam_id or (("accession", accession) if accession else patient and who.exam_date)
        groups[patient, name or row].append(row)
    return list(groups.values())
