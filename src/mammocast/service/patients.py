"""What the service's studies say about a patient id as a whole."""

from mammocast.exams.evidence import MAX_EXAMS_OF_A_WOMAN, is_placeholder, may_be_one_woman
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
