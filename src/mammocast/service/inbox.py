"""The images that have arrived: adding, replacing and removing them."""

import shutil
import sqlite3
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError
from mammocast.exams.exam import Identity, Image, Skipped
from mammocast.exams.grouping import visit_key
from mammocast.files import sha256_of, short_hash, sync
from mammocast.service.database import Database, marks
from mammocast.service.images import identity_of, image_facts, picture_digest, pixels_digest, replaced_among
from mammocast.service.settings import Settings
from mammocast.service.states import Event, State, move

# Volumes that are stored as one file a slice have up to a few thousand files a study.
MAX_FILES_A_STUDY = 20_000
# More studies than this on one day mean that the patient id is a placeholder, and joins nothing.
_MAX_STUDIES_A_VISIT = 32
_DISK_FULL, _QUEUE_FULL = "the disk is full", "the queue is full"


class NoRoomError(MammocastError):
    """The sender should try again later."""


def study_id(uid: str) -> str:
    """A study's key and folder name. It is a hash, so that no UID can choose a path."""
    return short_hash(uid)


@dataclass(frozen=True)
class Inbox:
    database: Database
    settings: Settings

    def path_of(self, image: sqlite3.Row) -> Path:
        return self.settings.images_folder / image["study"] / image["name"]

    def images_of(self, study: str) -> list[sqlite3.Row]:
        return self.database.rows("SELECT * FROM images WHERE study = ? ORDER BY rowid", study)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.settings.data).free

    def require_disk_space(self) -> None:
        """The space that stays free lets the queue be scored, and so be emptied."""
        if self.free_bytes() < self.settings.limits.free_bytes:
            raise NoRoomError(_DISK_FULL)

    def require_room_for_study(self) -> None:
        self.require_disk_space()
        waiting = self.database.value("SELECT count(*) FROM studies WHERE state = ?", State.WAITING)
        if waiting >= self.settings.limits.waiting_studies:
            raise NoRoomError(_QUEUE_FULL)

    def add(
        self, path: Path, file: Image | Skipped, instance_uid: str, instance_number: str = ""
    ) -> str | None:
        """Move a file in, in place of the image that it corrects. When this returns it is safely on disk.

        Returns the UID of the study that the image has left, if the PACS has moved it from one.
        """
        assert file.identity
        self.require_disk_space()
        study, digest = study_id(file.identity.exam_id), sha256_of(path)
        row = image_facts(file, instance_number) | {"study": study, "name": f"{digest[:24]}.dcm"}
        row |= {
            "instance_uid": instance_uid,
            "sha256": digest,
            "pixels": pixels_digest(path),
            "is_held": True,
        }
        sync(path)
        with self.database.exclusive():
            same_uid = self._with_uid(study, instance_uid)
            copies = [image for image in same_uid if image["sha256"] == digest]
            if any(image["is_held"] for image in copies):
                return None
            row["is_repeat"] = bool(copies)
            if same_uid and all(image["slot"] != row["slot"] for image in same_uid):
                row["picture"], same_uid = picture_digest(path), self._with_pictures(same_uid)
            replaced = replaced_among(same_uid, row["slot"], row.get("picture"))
            self._require_room_in(study, is_replacement=bool(replaced))
            moved = self._in_another_study(row, path)
            (folder := self.settings.images_folder / study).mkdir(exist_ok=True)
            path.replace(folder / row["name"])
            try:
                sync(folder)
                sync(folder.parent)
                with self.database.change():
                    self.forget(moved)
                    self._record(file.identity, row, replaced)
            except OSError:
                (folder / row["name"]).unlink()
                raise
            self.delete_files([*moved, *(image for image in replaced if image["name"] != row["name"])])
            return (
                self.database.value("SELECT uid FROM studies WHERE id = ?", moved[0]["study"])
                if moved
                else None
            )

    def _in_another_study(self, row: Mapping[str, Any], path: Path) -> list[sqlite3.Row]:
        """The same image under another study UID, as after it was taken under the wrong worklist entry.

        Anonymisers may give many images one SOPInstanceUID, so the picture must be the same too.
        """
        query = "SELECT * FROM images WHERE instance_uid = ? AND study != ? LIMIT 2"
        if len(others := self.database.rows(query, row["instance_uid"], row["study"])) != 1:
            return []
        (other,) = others
        if row["pixels"] and row["pixels"] == other["pixels"]:
            return others
        picture = other["picture"] or (other["is_held"] and picture_digest(self.path_of(other)))
        return others if picture and picture == picture_digest(path) else []

    def _with_uid(self, study: str, instance_uid: str) -> list[sqlite3.Row]:
        query = "SELECT * FROM images WHERE study = ? AND instance_uid = ?"
        return self.database.rows(query, study, instance_uid)

    def _with_pictures(self, images: Sequence[sqlite3.Row]) -> list[sqlite3.Row]:
        """Decoding is slow and seldom needed, so a picture's digest is made when first asked for."""
        for image in (image for image in images if image["is_held"] and image["picture"] is None):
            statement = "UPDATE images SET picture = ? WHERE study = ? AND name = ?"
            self.database.run(statement, picture_digest(self.path_of(image)), image["study"], image["name"])
        return self._with_uid(images[0]["study"], images[0]["instance_uid"])

    def _require_room_in(self, study: str, is_replacement: bool) -> None:
        if self.database.value("SELECT state FROM studies WHERE id = ?", study) != State.WAITING:
            self.require_room_for_study()
        count = self.database.value("SELECT count(*) FROM images WHERE study = ?", study)
        if count >= MAX_FILES_A_STUDY and not is_replacement:
            raise NoRoomError(f"a study may have {MAX_FILES_A_STUDY:,} files")

    def _record(self, who: Identity, row: Mapping[str, Any], replaced: Sequence[sqlite3.Row]) -> None:
        database, study = self.database, row["study"]
        with database.change():
            statement = "INSERT OR IGNORE INTO studies (id, uid, state) VALUES (?, ?, ?)"
            database.run(statement, study, who.exam_id, State.WAITING)
            database.run("UPDATE studies SET arrived = ? WHERE id = ?", time.time(), study)
            self._delete_rows(replaced)
            database.insert("images", **row)
            self.note_visit(study, who)
            query = "SELECT patient_id, accession_number, exam_date FROM studies WHERE id = ?"
            (shown,) = database.rows(query, study)
            if is_renamed := tuple(shown) != _shown_ids(who):
                self.update_shown_ids(study)
            is_correction = shown["patient_id"] != who.patient_id or any(
                image[column] != row[column]
                for image in replaced
                for column in ("laterality", "view", "kind", "reason")
            )
            self.requeue(
                study, Event.CORRECTED if is_correction else Event.ADDED, self.settings.quiet_seconds
            )
            if is_renamed:
                self._renew_visits(study)

    def _renew_visits(self, study: str) -> None:
        """Call it after `requeue`, which must still reach the studies that this one was related to."""
        self.database.run("DELETE FROM visits WHERE study = ?", study)
        for who in self._identities(study):
            self.note_visit(study, who)

    def _identities(self, study: str) -> list[Identity]:
        query = "SELECT DISTINCT identity FROM images WHERE study = ?"
        return [*map(identity_of, self.database.rows(query, study))]

    def note_visit(self, study: str, who: Identity) -> None:
        if visit := visit_key(who):
            self.database.insert("visits", visit=short_hash(visit), study=study)

    def update_shown_ids(self, study: str) -> None:
        """The worklist shows every patient id and accession number that the study's images have."""
        if identities := self._identities(study):
            patients, accessions, days = map(set, zip(*map(_shown_ids, identities), strict=True))
            self.database.run(
                "UPDATE studies SET patient_id = ?, accession_number = ?, exam_date = ? WHERE id = ?",
                " / ".join(sorted(patients)),
                " / ".join(sorted(accessions - {""})),
                min(days - {None}, default=None),
                study,
            )

    def related(self, study: str) -> set[str]:
        """The study, and all that may be one exam with it."""
        found, unvisited = {study}, [study]
        while unvisited:
            for visit in self.database.column("SELECT visit FROM visits WHERE study = ?", unvisited.pop()):
                query = "SELECT study FROM visits WHERE visit = ? LIMIT ?"
                studies = set(self.database.column(query, visit, _MAX_STUDIES_A_VISIT + 1))
                if len(studies) <= _MAX_STUDIES_A_VISIT:
                    unvisited += studies - found
                    found |= studies
        return found

    def requeue(self, study: str, event: Event, wait: float = 0) -> None:
        """Related studies wait with it, since together they may now make other exams."""
        with self.database.change():
            move(self.database, [study], event, wait=wait)
            move(self.database, self.related(study) - {study}, Event.ASKED, wait=wait)

    def score_again(self, study: str) -> bool:
        """Returns False if the study's images have been deleted."""
        with self.database.change():
            studies = self.related(study)
            query = f"SELECT 1 FROM images WHERE study IN {marks(studies)} AND is_held LIMIT 1"
            if has_images := bool(self.database.value(query, *studies)):
                self.requeue(study, Event.ASKED)
        return has_images

    def remove(self, images: Collection[sqlite3.Row]) -> None:
        """Take images out of their studies, which are then scored without them."""
        with self.database.exclusive():
            with self.database.change():
                self.forget(images)
            self.delete_files(images)

    def forget(self, images: Collection[sqlite3.Row]) -> None:
        """The part of `remove` that changes rows. Files go afterwards, so that no row names a missing one."""
        self._delete_rows(images)
        for study in {image["study"] for image in images}:
            self.update_shown_ids(study)
            self.requeue(study, Event.CORRECTED)
            self._renew_visits(study)

    def _delete_rows(self, images: Iterable[sqlite3.Row]) -> None:
        for image in images:
            self.database.run(
                "DELETE FROM images WHERE study = ? AND name = ?", image["study"], image["name"]
            )

    def delete_files(self, images: Iterable[sqlite3.Row]) -> None:
        paths = [*map(self.path_of, images)]
        for path in paths:
            path.unlink(missing_ok=True)
        for folder in {path.parent for path in paths}:
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()


def _shown_ids(who: Identity) -> tuple[str, str, str | None]:
    return who.patient_id, who.accession_number, who.exam_date.isoformat() if who.exam_date else None
