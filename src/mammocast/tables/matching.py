"""Finding the row of a user's table that speaks of an exam."""

import re
from collections import defaultdict
from collections.abc import Hashable

from mammocast.tables.cells import dates, is_missing
from mammocast.tables.dialect import DateOrder
from mammocast.tables.errors import column_mapping
from mammocast.tables.ids import ExamIds, identifiers, study_uids
from mammocast.tables.table import Table, TableError

IDENTITY_COLUMNS = ("patient_id", "exam_id", "accession_number", "exam_date")
_UID = re.compile(r"\d+(\.\d+)+")


class ExamIndex:
    """A row names an exam by `exam_id`, by `accession_number`, or by `patient_id` and `exam_date`.

    Any of an exam's study UIDs serves as its `exam_id`. A row with a patient alone speaks of all her
    exams. A row that names another patient never matches.
    """

    def __init__(self, table: Table, date_order: DateOrder | None = None) -> None:
        if not any(column in table for column in ("patient_id", "exam_id", "accession_number")):
            raise TableError(
                f"{table.path} names no patient or exam. Give it a column patient_id, exam_id or "
                f"accession_number, or map one with {column_mapping('patient_id')}."
            )
        self._rows: dict[Hashable, list[int]] = defaultdict(list)
        written_days = table.text("exam_date")
        self._exam_ids, self._accessions = (
            identifiers(table, "exam_id"),
            identifiers(table, "accession_number"),
        )
        named = zip(
            identifiers(table, "patient_id"),
            self._exam_ids,
            self._accessions,
            dates(table, "exam_date", date_order, allow_placeholders=True),
            study_uids(table),
            strict=True,
        )
        for index, (patient, exam, accession, day, uids) in enumerate(named):
            keys: list[Hashable] = [
                (column, patient, value)
                for column, value in (("exam", exam), ("accession", accession), ("date", patient and day))
                if value
            ]
            keys += [("exam", patient, uid) for uid in uids if uid != exam]
            # A row whose date is a placeholder is meant for one exam, and must not speak for all of hers.
            if not keys and patient and written_days[index] and not is_missing(written_days[index]):
                raise table.error(
                    index, "its exam_date is a placeholder, and nothing else names the exam. Correct it."
                )
            if not keys and not patient:
                raise table.error(index, "it names no patient or exam. Fill one in, or remove the row.")
            for key in keys or [("patient", patient)]:
                self._rows[key].append(index)

    def exam_rows(self, exam: ExamIds) -> list[int]:
        """Rows that name this exam, by the most specific identifier that finds any."""

        def rows(column: str, value: object) -> list[int]:
            patients = {exam.patient_id, ""}
            return sorted(row for patient in patients for row in self._rows.get((column, patient, value), ()))

        return (
            sorted({row for name in (exam.exam_id, *exam.study_uids) for row in rows("exam", name)})
            or rows("accession", exam.accession_number)
            or [
                row
                for row in rows("date", exam.exam_date)
                if not exam.has_shared_patient_id and not self._names_another_exam(row, exam)
            ]
        )

    def patient_rows(self, exam: ExamIds) -> list[int]:
        """Rows that name only her patient id. Where several women share it, no row can be told to be hers."""
        return [] if exam.has_shared_patient_id else self._rows.get(("patient", exam.patient_id), [])

    def _names_another_exam(self, row: int, exam: ExamIds) -> bool:
        """Two exams may share a day. A hospital's own number says nothing about a study UID, though."""
        theirs, ours = self._exam_ids[row], exam.exam_id
        comparable = theirs and ours and bool(_UID.fullmatch(theirs)) == bool(_UID.fullmatch(ours))
        return bool(comparable or (self._accessions[row] and exam.accession_number))
