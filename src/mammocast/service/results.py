"""The results that the service keeps: each study's current one, and those that it superseded."""

import json
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mammocast.exams.result_files import DICOM_FOLDER, EXAM_SCORES
from mammocast.files import sync
from mammocast.models.card import ModelCard
from mammocast.reports.tables import RESULT_TABLES
from mammocast.service.codes import ServiceCode
from mammocast.service.database import Database
from mammocast.service.settings import Settings
from mammocast.service.states import Delivery, State, show_result
from mammocast.service.verdicts import NewResult, StoredResult, Tables


def tables_of(result: sqlite3.Row) -> Tables:
    return {EXAM_SCORES: [json.loads(result["exam_row"])]} | json.loads(result["tables"])


def table_columns(tables: Tables) -> dict[str, Any]:
    """The columns of `results` that hold a result's tables. `tables_of` reads them back."""
    (exam_row,), others = tables[EXAM_SCORES], {name: tables[name] for name in tables if name != EXAM_SCORES}
    texts = {"exam_row": json.dumps(exam_row, default=str), "tables": json.dumps(others, default=str)}
    return {"patient_id": exam_row["patient_id"]} | texts


@dataclass(frozen=True)
class Results:
    database: Database
    settings: Settings

    def current(self, study: str) -> sqlite3.Row | None:
        query = "SELECT * FROM results WHERE number = (SELECT result FROM studies WHERE id = ?)"
        return self.database.row(query, study)

    def numbered(self, number: int) -> sqlite3.Row | None:
        return self.database.row("SELECT * FROM results WHERE number = ?", number)

    def latest(self, study: str) -> StoredResult | None:
        """The study's last result, even if it has been withdrawn."""
        query = "SELECT * FROM results WHERE study = ? ORDER BY number DESC LIMIT 1"
        if not (row := self.database.row(query, study)):
            return None
        query = (
            "SELECT edition FROM results WHERE study = ? AND edition NOT NULL ORDER BY number DESC LIMIT 1"
        )
        edition = self.database.value(query, study)
        return StoredResult(row["number"], study, edition, bool(row["edition"]), tables_of(row))

    def files(self, result: sqlite3.Row | None, part: str) -> list[Path]:
        """The result's report or DICOM objects, unless they have been deleted."""
        if not (result and result["folder"]):
            return []
        return sorted((self.settings.results_folder / result["folder"] / part).glob("*"))

    @contextmanager
    def written(self, result: NewResult) -> Iterator[str | None]:
        """Write a result's files and yield their folder, which is deleted again unless the block uses it."""
        files = result.files
        if self.settings.keep_report_seconds == 0:
            files = {DICOM_FOLDER: files[DICOM_FOLDER]} if self._is_to_be_sent(result) else {}
        if not files:
            yield None
            return
        folder = self.settings.results_folder / uuid.uuid4().hex
        try:
            for part, contents in files.items():
                (folder / part).mkdir(parents=True)
                for name, content in contents.items():
                    (folder / part / name).write_bytes(content)
            for path in (*folder.rglob("*"), folder, folder.parent):
                sync(path)
            yield folder.name
        finally:
            if not self.database.value("SELECT 1 FROM results WHERE folder = ?", folder.name):
                self.delete_folders([folder.name])

    def _is_to_be_sent(self, result: NewResult) -> bool:
        """What was scored in a silent trial is not sent, even if a PACS is set later."""
        return bool(self.settings.pacs and result.files[DICOM_FOLDER])

    def add(
        self, studies: Sequence[str], result: NewResult, folder: str | None, earlier: StoredResult | None
    ) -> str | None:
        """Make it the studies' current result. Returns a folder that is no longer needed, if there is one."""
        row = table_columns(result.tables) | {
            "study": earlier.study if earlier else studies[0],
            "folder": folder,
            "made": time.time(),
            "models": json.dumps(result.models),
            "edition": result.edition,
            "delivery": Delivery.WAITING if self._is_to_be_sent(result) else Delivery.KEPT,
        }
        unused = None
        if earlier and result.repeats(earlier):  # it has the same UIDs, and so is not sent a second time
            query = (
                "SELECT folder, number, delivery, attempts, due, remark, stored FROM results WHERE number = ?"
            )
            (same,) = map(dict, self.database.rows(query, earlier.number))
            unused = same.pop("folder") if folder else None
            row |= same
        (exam_row,) = result.tables[EXAM_SCORES]
        for table, rows in result.tables.items():
            for column in {column: None for row in rows for column in row}:
                self.database.run("INSERT OR IGNORE INTO columns VALUES (?, ?)", table, column)
        show_result(self.database, studies, self.database.insert("results", **row), exam_row)
        return unused

    def delete_folders(self, names: Iterable[str | None]) -> None:
        for name in filter(None, names):
            shutil.rmtree(self.settings.results_folder / name, ignore_errors=True)

    def columns(self, table: str, cards: Sequence[ModelCard]) -> list[str]:
        stored = self.database.column("SELECT name FROM columns WHERE table_name = ? ORDER BY rowid", table)
        return [*dict.fromkeys([*RESULT_TABLES[table].columns(cards), *stored, "models"])]

    def table_rows(self, table: str) -> Iterator[Mapping[str, Any]]:
        """The rows of every current result, each with the models that made it."""
        query = (
            "SELECT exam_row, CASE WHEN ? THEN tables END, state, studies.remark FROM studies "
            "JOIN results ON number = result GROUP BY result ORDER BY result"
        )
        for exam_json, tables, state, remark in self.database.streamed(query, table != EXAM_SCORES):
            exam_row = json.loads(exam_json)
            if tables:
                yield from (row | {"models": exam_row["models"]} for row in json.loads(tables).get(table, ()))
                continue
            if state in (State.INCOMPLETE, State.FAILED):
                note = f"the study has changed since this result: {remark}"
                for column, more in (("notes", note), ("note_codes", ServiceCode.OUTDATED_RESULT)):
                    exam_row[column] = " | ".join(filter(None, (exam_row[column], more)))
            yield exam_row
