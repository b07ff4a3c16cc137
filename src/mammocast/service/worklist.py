"""Finding studies: search, filters, order and paging, all in the database."""

import json
import sqlite3
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, model_validator

from mammocast.service.database import Database, marks
from mammocast.service.images import identity_of
from mammocast.service.inbox import Inbox, study_id
from mammocast.service.states import NEEDS_ATTENTION, Delivery, State

Show = Literal["attention", "flagged", "high_risk", "unsent", "outdated"]
Order = Literal["arrived", "exam_date", "detection_score", "risk_5y"]

_UNSENT = "SELECT number FROM results WHERE delivery = 'waiting'"
_CONDITIONS: dict[Show, str] = {
    "attention": f"state IN {tuple(map(str, NEEDS_ATTENTION))}",
    "flagged": "flagged",
    "high_risk": "high_risk",
    "unsent": f"result IN ({_UNSENT})",
    "outdated": "is_outdated_in_pacs",
}
_STUDIES = """
SELECT studies.rowid AS position, id, uid AS study_uid, studies.patient_id, accession_number, exam_date,
    arrived, (SELECT count(*) FROM images WHERE study = id AND is_held) AS images_held, state,
    folder IS NOT NULL AS has_report, delivery, studies.remark, results.remark AS delivery_remark,
    detection_score, risk_5y, flagged, high_risk, exam_row
FROM studies LEFT JOIN results ON number = result
"""


class Query(BaseModel):
    """Which studies to list. `q` is part of a patient id or accession number, or a whole study UID."""

    q: Annotated[str, Field(max_length=200)] = ""
    state: State | None = None
    show: Show | None = None
    since: date | None = None
    until: date | None = None
    order: Order = "arrived"
    limit: Annotated[int, Field(ge=1, le=10_000)] = 100
    offset: Annotated[int, Field(ge=0, le=2**31)] = 0

    @model_validator(mode="before")
    @classmethod
    def _without_empty_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """A form sends the fields that were left empty too."""
        return {name: value for name, value in fields.items() if value != ""}


@dataclass(frozen=True)
class Worklist:
    inbox: Inbox

    @property
    def _database(self) -> Database:
        return self.inbox.database

    def counts(self) -> dict[str, int]:
        """Count the studies in each state and in all, the unsent results, and those outdated in the PACS."""
        found = dict(map(tuple, self._database.rows("SELECT state, count(*) FROM studies GROUP BY state")))
        unsent = self._database.value(f"SELECT count(*) FROM ({_UNSENT})")
        outdated = self._database.value("SELECT count(*) FROM studies WHERE is_outdated_in_pacs")
        others = {"all": sum(found.values()), "unsent": unsent, "outdated": outdated}
        return {str(state): found.get(state, 0) for state in State} | others

    def find(self, query: Query) -> tuple[list[dict[str, Any]], int]:
        """One page of studies, and how many match in all. The latest or highest comes first."""
        text, order, order_values = query.q.strip(), f"{query.order} DESC", []
        conditions = {"state = ?": query.state, "exam_date >= ?": query.since, "exam_date <= ?": query.until}
        where = [condition for condition, value in conditions.items() if value]
        values = [str(value) for value in conditions.values() if value]
        where += [_CONDITIONS[query.show]] if query.show else []
        if query.order != "arrived":
            order += ", arrived DESC"
        if text:
            escaped = text.replace("!", "!!").replace("%", "!%").replace("_", "!_")
            where.append("(patient_id LIKE ? ESCAPE '!' OR accession_number LIKE ? ESCAPE '!' OR uid = ?)")
            values += [f"%{escaped}%", f"%{escaped}%", text]
            order = f"? COLLATE NOCASE IN (patient_id, accession_number) DESC, {order}"
            order_values = [text]
        matching = f"FROM studies WHERE {' AND '.join(where)}" if where else "FROM studies"
        positions = self._database.column(
            f"SELECT rowid {matching} ORDER BY {order} LIMIT ? OFFSET ?",
            *(*values, *order_values, query.limit, query.offset),
        )
        is_last_page = len(positions) < query.limit and (positions or not query.offset)
        count = f"SELECT count(*) {matching}"
        total = query.offset + len(positions) if is_last_page else self._database.value(count, *values)
        rows = self._database.rows(f"{_STUDIES} WHERE studies.rowid IN {marks(positions)}", *positions)
        by_position = {row["position"]: row for row in rows}
        return [self._described(by_position[at]) for at in positions if at in by_position], total

    def study(self, uid: str) -> dict[str, Any] | None:
        return self.with_id(study_id(uid))

    def with_id(self, study: str) -> dict[str, Any] | None:
        row = self._database.row(f"{_STUDIES} WHERE id = ?", study)
        return self._described(row) if row else None

    def version_of(self, study: str) -> str | None:
        """Changes whenever an open report of the study stops being true. None if there is no such study."""
        query = (
            "SELECT state || ' ' || coalesce(folder, '') FROM studies LEFT JOIN results ON number = result"
        )
        return self._database.value(f"{query} WHERE id = ?", study)

    def _described(self, row: sqlite3.Row) -> dict[str, Any]:
        study, exam_row = dict(row), json.loads(row["exam_row"] or "{}")
        del study["position"], study["exam_row"]
        remarks = [study["remark"], study.pop("delivery_remark")]
        if study["delivery"] == Delivery.WAITING and not self.inbox.settings.pacs:
            study["delivery"], remarks[1] = "paused", "it will be sent when the service has a PACS again"
        flags = {name: None if row[name] is None else bool(row[name]) for name in ("flagged", "high_risk")}
        return (
            study
            | flags
            | {"has_report": bool(row["has_report"]), "remark": "; ".join(filter(None, remarks))}
            | {name: exam_row.get(name) or "" for name in ("exam_id", "models", "notes")}
        )

    def images(self, study: str) -> list[dict[str, Any]]:
        """Every image that the study has, with those whose files have expired."""
        images = []
        for row in self.inbox.images_of(study):
            who = identity_of(row)
            ids = {"id": row["name"].removesuffix(".dcm"), "instance_uid": row["instance_uid"]}
            whose = {
                name: getattr(who, name)
                for name in ("patient_id", "accession_number", "exam_date", "age_years")
            }
            facts = {name: row[name] for name in ("laterality", "view", "kind", "reason", "exam_group")}
            images.append(ids | whose | facts | {"is_held": bool(row["is_held"])})
        return images

    def history(self, study: str) -> list[dict[str, Any]]:
        """The results of the study and of those that are one exam with it, the latest first."""
        current = self._database.value("SELECT result FROM studies WHERE id = ?", study)
        query = (
            "SELECT number, made, delivery, folder NOT NULL AS has_report, exam_row FROM results "
            "WHERE study IN (?, (SELECT study FROM results WHERE number = ?)) ORDER BY number DESC"
        )
        return [
            dict(row) | {"is_current": row["number"] == current} | json.loads(row["exam_row"])
            for row in self._database.rows(query, study, current)
        ]
