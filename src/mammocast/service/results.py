"""The results that the service keeps, each study's earlier ones too, and which are still to be sent."""

import json
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mammocast.exams.old_results import old_note_codes
from mammocast.exams.result_files import DICOM_FOLDER, SKIPPED
from mammocast.files import sync
from mammocast.models.card import ModelCard
from mammocast.reports.html import list_row
from mammocast.reports.tables import RESULT_TABLES, by_key, skipped_row
from mammocast.scoring.scorer import Scored
from mammocast.service.database import Database
from mammocast.service.settings import Settings

CURRENT = "studies JOIN results ON results.number = studies.result"
_LONGEST_WAIT_SECONDS = 600


class Undelivered(NamedTuple):
    number: int
    study_uid: str
    files: list[Path]


@dataclass(frozen=True)
class Results:
    database: Database
    settings: Settings

    @property
    def _root(self) -> Path:
        return self.settings.data / "results"

    def current(self, study: str, column: str) -> Any:
        return self.database.value(f"SELECT results.{column} FROM {CURRENT} WHERE id = ?", study)

    def folder(self, study: str) -> Path | None:
        return self._root / name if (name := self.current(study, "folder")) else None

    def add(self, study: str, scored: Scored, cards: Sequence[ModelCard]) -> str:
        """Returns why the earlier result stays, if it does."""
        result, earlier_count = scored.result, self.current(study, "image_count") or 0
        if len(result.images) < earlier_count:
            return f"the result from {earlier_count} images stays: only {len(result.images)} can now be used"
        if scored.edition and scored.edition == self.current(study, "edition"):
            return "scored again, with the same result"
        folder = self._write(scored)
        tables = {name: [*table.rows(result)] for name, table in RESULT_TABLES.items()}
        tables[SKIPPED] = [*map(skipped_row, result.skipped)]
        models = {key: f"{card.name} {card.fingerprint}" for key, card in by_key(cards).items()}
        texts = (json.dumps(one, default=str) for one in (models, list_row(result, study, cards), tables))
        # What was scored in a silent trial is never sent, even if a PACS is set later.
        delivery = "waiting" if self.settings.pacs and scored.files[DICOM_FOLDER] else "kept"
        edition = scored.edition or self.current(study, "edition")
        with self.database.change() as change:
            number = change.execute(
                "INSERT INTO results "
                "(study, folder, made, image_count, edition, delivery, models, list_row, tables) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (study, folder.name, time.time(), len(result.images), edition, delivery, *texts),
            ).lastrowid
            change.execute("UPDATE studies SET result = ? WHERE id = ?", (number, study))
        return ""

    def _write(self, scored: Scored) -> Path:
        folder = self._root / uuid.uuid4().hex
        try:
            for part, files in scored.files.items():
                (folder / part).mkdir(parents=True)
                for name, content in files.items():
                    (folder / part / name).write_bytes(content)
            for path in (*folder.rglob("*"), folder, self._root):
                sync(path)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return folder

    def table_rows(self, table: str) -> Iterator[dict[str, Any]]:
        """Of every study's current result, with the models that made it."""
        for models, tables in self.database.streamed(f"SELECT models, tables FROM {CURRENT} ORDER BY number"):
            made_by = {"models": "; ".join(f"{task}: {model}" for task, model in json.loads(models).items())}
            for row in json.loads(tables)[table]:
                if "notes" in row and "note_codes" not in row:
                    row["note_codes"] = old_note_codes(row["notes"])
                yield made_by | row

    def list_rows(self) -> Iterator[list[Any]]:
        return (json.loads(row[0]) for row in self.database.streamed(f"SELECT list_row FROM {CURRENT}"))

    def next_undelivered(self) -> Undelivered | None:
        query = (
            "SELECT number, uid, folder FROM results JOIN studies ON id = study "
            "WHERE delivery = 'waiting' AND results.due <= ? ORDER BY results.due, number LIMIT 1"
        )
        for number, uid, folder in self.database.rows(query, time.time()):
            return Undelivered(number, uid, sorted((self._root / folder / DICOM_FOLDER).glob("*.dcm")))
        return None

    def mark_delivered(self, number: int) -> None:
        with self.database.change() as change:
            change.execute("UPDATE results SET delivery = 'sent', remark = '' WHERE number = ?", [number])

    def deliver_later(self, number: int, remark: str) -> None:
        """Each wait is twice the last, and there is no last attempt."""
        with self.database.change() as change:
            change.execute(
                "UPDATE results SET due = ? + min(1 << min(attempts, 20), ?), attempts = attempts + 1, "
                "remark = ? WHERE number = ?",
                (time.time(), _LONGEST_WAIT_SECONDS, remark, number),
            )

    def send_again(self, study: str) -> bool:
        """False if there is nothing to send, or nowhere to."""
        if not (
            self.settings.pacs and (folder := self.folder(study)) and any((folder / DICOM_FOLDER).iterdir())
        ):
            return False
        with self.database.change() as change:
            query = "UPDATE results SET delivery = 'waiting', attempts = 0, due = 0 WHERE number = ?"
            change.execute(query, [self.current(study, "number")])
        return True
