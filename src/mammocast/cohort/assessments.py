"""A separate table of BI-RADS assessments, joined to a list of exams."""

from dataclasses import dataclass, replace
from pathlib import Path

from mammocast.cohort.birads import birads_categories, most_suspicious
from mammocast.cohort.exam_list import ListedExam, screening_flags
from mammocast.exams.exam import Identity
from mammocast.tables.cells import dates
from mammocast.tables.dialect import Dialect
from mammocast.tables.ids import with_ids_as_in
from mammocast.tables.matching import IDENTITY_COLUMNS, ExamIndex
from mammocast.tables.table import TableError, read_table


@dataclass(frozen=True)
class Assessed:
    """`unlisted` are the table's other exams. They get no label, but a later one can confirm a negative."""

    exams: list[ListedExam]
    unlisted: list[ListedExam]
    columns: frozenset[str]
    notes: tuple[str, ...]


def join_assessments(exams: list[ListedExam], path: Path, dialect: Dialect, *, loose_ids: bool) -> Assessed:
    table = read_table(path, ("birads",), (*IDENTITY_COLUMNS, "exam_type"), dialect.columns)
    for column in IDENTITY_COLUMNS[:3]:
        known = {getattr(exam.identity, column) for exam in exams} - {""}
        table = with_ids_as_in(table, column, known, loose=loose_ids)
    index = ExamIndex(table, dialect.date_order)
    birads, screening = birads_categories(table), screening_flags(table)
    exam_ids, accessions = table.text("exam_id"), table.text("accession_number")

    joined, used, doubtful = [], set(), 0
    for exam in exams:
        rows = index.exam_rows(exam.identity)
        own = exam.identity.accession_number
        if own and not any(exam_ids[row] and exam_ids[row] == exam.identity.exam_id for row in rows):
            # A match by date may be to another exam of that day, such as the work-up after a screen.
            rows = [row for row in rows if accessions[row] in ("", own)]
        used.update(rows)
        names = {(exam_ids[row], accessions[row], screening[row]) for row in rows}
        if len(names) > 1 and len({(birads[row], screening[row]) for row in rows}) > 1:
            doubtful += 1
            rows = []
        category = most_suspicious(birads[row] for row in rows)
        if None not in (category, exam.birads) and category != exam.birads:
            raise table.error(
                rows[0], f"birads is {category}, but the list of exams says {exam.birads}. Correct one."
            )
        kinds = (exam.is_screening, *(screening[row] for row in rows))
        joined.append(
            replace(
                exam,
                birads=most_suspicious((category, exam.birads)),
                is_screening=next((kind for kind in kinds if kind is not None), None),
            )
        )
    if not used:
        raise TableError(
            f"No row of {path} names one of the exams. Give it their exam_id, their accession_number, "
            "or patient_id and exam_date."
        )

    named = zip(table.text("patient_id"), dates(table, "exam_date", dialect.date_order), strict=True)
    unlisted = [
        ListedExam(Identity(patient, "", exam_date=day), birads[row], screening[row])
        for row, (patient, day) in enumerate(named)
        if row not in used and patient and day
    ]
    notes = []
    if len(used) < len(table):
        notes.append(
            f"{len(table) - len(used):,} rows of {path.name} match no exam. The {len(unlisted):,} with a "
            "patient and a date still count as screening history."
        )
    if doubtful:
        notes.append(
            f"{doubtful:,} exams take no BI-RADS from {path.name}: several exams there match and disagree. "
            "Name exams by accession_number in both tables."
        )
    return Assessed(joined, unlisted, frozenset(table.columns), tuple(notes))
