"""A separate table of BI-RADS assessments, joined to a list of exams."""

from dataclasses import replace

from mammocast.cohort.birads import birads_categories, most_suspicious
from mammocast.cohort.exam_list import ExamList, ListedExam, any_known, screening_flags
from mammocast.cohort.splits import splits_in
from mammocast.exams.exam import Identity
from mammocast.tables.cells import dates, flags
from mammocast.tables.dialect import Dialect
from mammocast.tables.errors import column_mapping
from mammocast.tables.ids import identifiers, with_ids_as_in
from mammocast.tables.matching import IDENTITY_COLUMNS, ExamIndex
from mammocast.tables.source import TableSource
from mammocast.tables.table import TableError, read_table


def join_assessments(
    listed: ExamList, source: TableSource, dialect: Dialect, *, loose_ids: bool
) -> tuple[ExamList, list[ListedExam]]:
    """The list with each exam's assessment, and the table's other exams.

    Those get no label, but a later one can confirm a negative or be the next round.
    """
    known = (*IDENTITY_COLUMNS, "birads", "recalled", "exam_type", "split_group")
    table = read_table(source, (), known, dialect.columns, name="BI-RADS")
    exams, path = listed.exams, table.path
    if "birads" not in table and "recalled" not in table:
        raise TableError(
            f"{path} has no column birads or recalled. Its columns are: {', '.join(table.columns)[:300]}. "
            f"Map one with {column_mapping('birads')}."
        )
    for column in IDENTITY_COLUMNS[:3]:
        ids = {getattr(exam.identity, column) for exam in exams} - {""}
        table = with_ids_as_in(table, column, ids, loose=loose_ids)
    index = ExamIndex(table, dialect.date_order)
    birads, screening, recalled = birads_categories(table), screening_flags(table), flags(table, "recalled")
    exam_ids, accessions = table.text("exam_id"), table.text("accession_number")

    joined, used, doubtful = [], set(), 0
    for exam in exams:
        rows = index.exam_rows(exam.identity)
        own = exam.identity.accession_number
        own_ids = {exam.identity.exam_id, *exam.identity.study_uids} - {""}
        if own and not any(exam_ids[row] in own_ids for row in rows):
            # A match by date may be to another exam of that day, such as the work-up after a screen.
            rows = [row for row in rows if accessions[row] in ("", own)]
        used.update(rows)
        names = {(exam_ids[row] in own_ids or exam_ids[row], accessions[row], screening[row]) for row in rows}
        if len(names) > 1 and len({(birads[row], recalled[row], screening[row]) for row in rows}) > 1:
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
                recalled=any_known((exam.recalled, *(recalled[row] for row in rows))),
            )
        )
    if not used:
        raise TableError(
            f"No row of {path} names one of the exams. Give it their exam_id, their accession_number, "
            "or patient_id and exam_date."
        )

    days = dates(table, "exam_date", dialect.date_order, allow_placeholders=True)
    named = zip(identifiers(table, "patient_id"), days, strict=True)
    unlisted = [
        ListedExam(Identity(patient, "", exam_date=day), birads[row], screening[row], recalled=recalled[row])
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
    splits = splits_in(table, [exam.identity for exam in exams], dialect.date_order)
    assessed = replace(
        listed,
        exams=joined,
        splits=(*listed.splits, *splits),
        columns=listed.columns.union(table.columns),
        notes=(*listed.notes, *notes),
    )
    return assessed, unlisted
