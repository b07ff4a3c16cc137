"""The exams that the rows of a table name."""

from mammocast.exams.exam import Identity
from mammocast.tables.cells import dates
from mammocast.tables.dialect import DateOrder
from mammocast.tables.ids import STUDY_UIDS, identifiers, study_uids
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.table import Table

# All that `row_identities` reads.
NAMING_COLUMNS = (*IDENTITY_COLUMNS, STUDY_UIDS, "note_codes")
# The code of the note by which `predict` says that several women have one patient id.
_SHARED_PATIENT_ID = "shared_patient_id"


def row_identities(table: Table, date_order: DateOrder | None) -> list[Identity]:
    """Each row's identifiers. Those that the table lacks are empty."""
    rows = zip(
        *(identifiers(table, name) for name in IDENTITY_COLUMNS[:3]),
        dates(table, "exam_date", date_order),
        study_uids(table),
        table.text("note_codes"),
        strict=True,
    )
    return [
        Identity(
            patient, exam, accession, day, study_uids=uids, has_shared_patient_id=_SHARED_PATIENT_ID in codes
        )
        for patient, exam, accession, day, uids, codes in rows
    ]
