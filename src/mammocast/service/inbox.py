"""The images that have arrived, and which studies are due to be scored."""

import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mammocast.errors import MammocastError
from mammocast.exams.exam import Identity
from mammocast.exams.source import Source
from mammocast.files import sha256_of, short_hash, sync
from mammocast.service.database import Database
from mammocast.service.settings import Settings

WAITING = "revision > settled_revision"
_MAX_IMAGES_A_STUDY = 1000
_ATTEMPTS = 3
_RETRY_SECONDS = 5
_ABANDONED_SECONDS = 6 * 3600


class NoRoomError(MammocastError):
    """The sender should try again later."""


class DueStudy(NamedTuple):
    id: str
    uid: str
    revision: int
    sources: list[Source]


def study_id(uid: str) -> str:
    """A hash, so that no UID can choose a path."""
    return short_hash(uid)


@dataclass(frozen=True)
class Inbox:
    database: Database
    settings: Settings

    @property
    def incoming(self) -> Path:
        """For files that have not been acknowledged."""
        return self.settings.data / "incoming"

    def _folder(self, study: str = "") -> Path:
        return self.settings.data / "images" / study

    def tidy_after_start(self) -> None:
        shutil.rmtree(self.incoming, ignore_errors=True)
        for folder in (self.incoming, self._folder()):
            folder.mkdir(exist_ok=True)
        for folder in self._folder().iterdir():
            names = {
                row[0] for row in self.database.rows("SELECT name FROM images WHERE study = ?", folder.name)
            }
            for path in folder.iterdir():
                if path.name not in names:
                    path.unlink()
            if not names:
                folder.rmdir()
        tempfile.tempdir = str(self.incoming)  # where pynetdicom writes what it receives

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.settings.data).free

    def require_room(self) -> None:
        """What stays free lets the queue be scored, and so be emptied."""
        if self.free_bytes() < self.settings.limits.free_bytes:
            raise NoRoomError("the disk is full")

    def waiting_count(self) -> int:
        return self.database.value(f"SELECT count(*) FROM studies WHERE {WAITING}")

    def add(self, path: Path, who: Identity, instance_uid: str, name: str) -> None:
        """Move the file in. When this returns it is safely on disk. It replaces an image of that name."""
        self.require_room()
        study, digest, now = study_id(who.exam_id), sha256_of(path), time.time()
        sync(path)
        with self.database.change() as change:
            known = dict(
                change.execute("SELECT name, sha256 FROM images WHERE study = ?", [study]).fetchall()
            )
            if known.get(name) == digest:
                return
            is_waiting = self.database.value(f"SELECT {WAITING} FROM studies WHERE id = ?", study)
            if not is_waiting and self.waiting_count() >= self.settings.limits.waiting_studies:
                raise NoRoomError("the queue is full")
            if name not in known and len(known) >= _MAX_IMAGES_A_STUDY:
                raise NoRoomError(f"a study may have {_MAX_IMAGES_A_STUDY:,} images")
            self._folder(study).mkdir(exist_ok=True)
            path.replace(self._folder(study) / name)
            sync(self._folder(study))
            sync(self._folder())
            change.execute("REPLACE INTO images VALUES (?, ?, ?, ?)", (study, name, instance_uid, digest))
            change.execute(
                "INSERT INTO studies (id, uid, patient_id, accession_number, arrived, due) "
                "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET patient_id = excluded.patient_id, "
                "accession_number = excluded.accession_number, arrived = excluded.arrived, "
                "due = excluded.due, revision = revision + 1, attempts = 0",
                (
                    study,
                    who.exam_id,
                    who.patient_id,
                    who.accession_number,
                    now,
                    now + self.settings.quiet_seconds,
                ),
            )

    def hurry(self, uid: str) -> None:
        """The sender has said that the study is whole."""
        with self.database.change() as change:
            change.execute("UPDATE studies SET due = ? WHERE id = ?", (time.time(), study_id(uid)))

    def score_again(self, study: str) -> bool:
        """False if its images are gone."""
        with self.database.change() as change:
            return bool(
                change.execute(
                    "UPDATE studies SET revision = revision + 1, attempts = 0, due = ? "
                    "WHERE id = ? AND id IN (SELECT study FROM images)",
                    (time.time(), study),
                ).rowcount
            )

    def next_due(self) -> DueStudy | None:
        query = f"SELECT id, uid, revision FROM studies WHERE {WAITING} AND due <= ? ORDER BY due LIMIT 1"
        for study, uid, revision in self.database.rows(query, time.time()):
            images = self.database.rows("SELECT instance_uid, name FROM images WHERE study = ?", study)
            return DueStudy(
                study, uid, revision, [Source(label, self._folder(study) / name) for label, name in images]
            )
        return None

    def settle(self, study: DueStudy, remark: str = "", *, has_failed: bool = False) -> None:
        """An image that came meanwhile leaves the study waiting."""
        with self.database.change() as change:
            change.execute(
                "UPDATE studies SET settled_revision = ?, settled = ?, remark = ?, has_failed = ? "
                "WHERE id = ?",
                (study.revision, time.time(), remark, has_failed, study.id),
            )

    def try_later(self, study: DueStudy, remark: str) -> None:
        """Behind the others, and only a few times."""
        with self.database.change() as change:
            attempts = self.database.value("SELECT attempts + 1 FROM studies WHERE id = ?", study.id)
            change.execute(
                "UPDATE studies SET attempts = ?, due = max(due, ?), remark = ? WHERE id = ?",
                (attempts, time.time() + _RETRY_SECONDS * attempts, remark, study.id),
            )
        if attempts >= _ATTEMPTS:
            self.settle(study, remark, has_failed=True)

    def delete_old_images(self) -> list[str]:
        """Returns those studies' UIDs. A study that failed keeps its images, to be scored again."""
        query = (
            "SELECT id, uid FROM studies WHERE id IN (SELECT study FROM images) "
            f"AND NOT {WAITING} AND NOT has_failed AND settled < ?"
        )
        with self.database.change() as change:
            old = dict(change.execute(query, [time.time() - self.settings.keep_seconds]).fetchall())
            change.executemany("DELETE FROM images WHERE study = ?", [[study] for study in old])
            change.commit()  # first, so that no row ever names a file that is gone
            for study in old:
                shutil.rmtree(self._folder(study), ignore_errors=True)
        for path in self.incoming.glob("*.dcm"):  # of associations that broke off
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()
        return list(old.values())
