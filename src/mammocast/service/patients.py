"""What the service's studies say about a patient id as a whole."""

import json

from mammocast.exams.evidence import MAX_EXAMS_OF_A_WOMAN, is_placeholder, may_be_one_woman
from mammocast.reports.history import Visit, visit_of_row
from mammocast.service.database import Database
from mammocast.service.images import identity_of


def is_shared(database: Database, patient_id: str) -> bool:
    """Whether several women have the id, so that no prior, risk factor or history may be found by it."""
    query = "SELECT DISTINCT identity, birth_check FROM images WHERE patient_id = ? LIMIT ?"
    rows = database.rows(query, patient_id, MAX_EXAMS_OF_A_WOMAN + 1) if patient_id else []
    identities = [*map(identity_of, rows)]
    return (
        len(rows) > MAX_EXAMS_OF_A_WOMAN
        or (
            is_placeholder(patient_id)
            and len({(who.exam_date, who.accession_number) for who in identities}) > 1
        )
        or len({row["birth_check"] for row in rows} - {""}) > 1
        or not may_be_one_woman(identities)
    )


def visits_beside(database: Database, study: str) -> list[Visit]:
    """The current results of the study's patient, its own among them. A visit's folder is its study's id."""
    query = "SELECT results.patient_id FROM studies JOIN results ON number = result WHERE id = ?"
    if not (patient_id := database.value(query, study)) or is_shared(database, patient_id):
        return []
    query = (
        "SELECT id, number, folder, exam_row FROM studies JOIN results ON number = result "
        "WHERE id IN (SELECT study FROM images WHERE patient_id = ?) ORDER BY id = ?"
    )
    # Studies that are one exam share a result. The last row of each counts, which is this study's.
    rows = {row["number"]: row for row in database.rows(query, patient_id, study)}.values()
    return [visit_of_row(json.loads(row["exam_row"]), row["folder"] and row["id"]) for row in rows]
