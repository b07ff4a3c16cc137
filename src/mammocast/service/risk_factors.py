"""The risk factors that were sent through the API. They are rows of `predict`'s risk-factor table."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mammocast.cohort.risk_factors import RiskFactors, RiskFactorTable
from mammocast.errors import MammocastError
from mammocast.exams.exam import Identity
from mammocast.service.inbox import Inbox
from mammocast.service.states import Event

Rows = Sequence[Mapping[str, Any]]


def factors_for(exam: Identity, rows: Rows) -> RiskFactors | None:
    return _table(exam.patient_id, rows).for_exam(exam) if rows else None


def _table(patient_id: str, rows: Rows) -> RiskFactorTable:
    import polars as pl

    columns = {column: None for row in rows for column in row}
    cells = {
        column: ["" if row.get(column) is None else str(row[column]) for row in rows] for column in columns
    }
    if set(cells.get("patient_id", ())) - {"", patient_id}:
        raise MammocastError("A row has another patient_id than the address. Send each patient's apart.")
    return RiskFactorTable(pl.DataFrame(cells | {"patient_id": [patient_id] * len(rows)}))


@dataclass(frozen=True)
class RiskFactorStore:
    inbox: Inbox

    def rows_of(self, patient_id: str) -> Rows:
        query = "SELECT table_rows FROM risk_factors WHERE patient_id = ?"
        return json.loads(self.inbox.database.value(query, patient_id) or "[]")

    def put(self, patient_id: str, rows: Rows) -> int:
        """Replace a patient's rows. Returns how many of her studies will be scored again with them."""
        if rows:
            table = _table(patient_id, rows)
            if unused := table.unused_columns:
                raise MammocastError(f"These are not risk factors: {', '.join(unused)}. Leave them out.")
            table.for_exam(Identity(patient_id, ""))  # refuses rows that contradict each other
        database = self.inbox.database
        with database.change():
            if [*rows] == self.rows_of(patient_id):
                return 0
            database.insert("risk_factors", patient_id=patient_id, table_rows=json.dumps(rows))
            query = "SELECT DISTINCT study FROM images WHERE patient_id = ? AND is_held"
            for study in (studies := database.column(query, patient_id)):
                # A study that is still arriving keeps its quiet time.
                due = database.value("SELECT due FROM studies WHERE id = ? AND state = 'waiting'", study)
                self.inbox.requeue(study, Event.ASKED, max((due or 0) - time.time(), 0))
        return len(studies)
