"""The exams that the rows of a table name."""

from collections.abc import Sequence
from pathlib import Path

from mammocast.exams.codes import ExamCode
from mammocast.exams.exam import Identity
from mammocast.tables.cells import dates
from mammocast.tables.dialect import DateOrder
from mammocast.tables.ids import STUDY_UIDS, identifiers, study_uids
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.table import Table

# All that `row_identities` reads.
NAMING_COLUMNS = (*IDENTITY_COLUMNS, STUDY_UIDS, "note_codes")


def row_identities(table: Table, date_order: DateOrder | None) -> list[Identity]:
    """Each row's identifiers. Those that the table lacks are empty."""
    rows = zip(
        *(identifiers(table, name) for name in IDENTITY_COLUMNS[:3]),
        dates(table, "exam_date", date_order, allow_placeholders=True),
        study_uids(table),
        table.text("note_codes"),
        strict=True,
    )
    return [
        Identity(
            patient,
            exam,
            accession,
            day,
            study_uids=uids,
            has_shared_patient_id=ExamCode.SHARED_PATIENT_ID in codes,
        )
        for patient, exam, accession, day, uids, codes in rows
    ]


def identity_table(exams: Sequence[Identity]) -> Table:
    """Exams as the rows of a table, so that they can be joined to outcomes as any table is."""
    columns = {name: [str(getattr(exam, name) or "") for exam in exams] for name in IDENTITY_COLUMNS}
    columns[STUDY_UIDS] = [" | ".join(exam.study_uids) for exam in exams]
    columns["note_codes"] = [ExamCode.SHARED_PATIENT_ID * exam.has_shared_patient_id for exam in exams]
    return Table(Path("the exams"), columns, list(range(1, len(exams) + 1)), is_file=False)
