"""Erasing a patient or a study, so that nothing of it remains in the data folder."""

import json
import sqlite3
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from mammocast.service.audit import Audit
from mammocast.service.inbox import Inbox
from mammocast.service.results import Results
from mammocast.service.states import Event


class Erased(NamedTuple):
    """How much was erased. Until `is_complete`, the database's file may hold traces; the service goes on."""

    studies: int
    images: int
    results: int
    other_records: int
    is_complete: bool

    @property
    def is_anything(self) -> bool:
        return any((self.studies, self.images, self.results, self.other_records))


@dataclass(frozen=True)
class Erasure:
    inbox: Inbox
    results: Results
    audit: Audit

    def erase_patient(self, patient_id: str) -> Erased:
        """Erase a patient. From a study that also holds another patient's images, only hers are taken."""
        database = self.inbox.database
        with database.exclusive():
            images = database.rows("SELECT * FROM images WHERE patient_id = ?", patient_id)
            query = "SELECT number, study, folder FROM results WHERE patient_id = ?"
            results = database.rows(query, patient_id)
            named = database.column("SELECT id FROM studies WHERE patient_id = ?", patient_id)
            others = "SELECT 1 FROM images WHERE study = ? AND patient_id NOT IN (?, '') LIMIT 1"
            involved = {*named, *(row["study"] for row in (*images, *results))}
            studies = {study for study in involved if not database.value(others, study, patient_id)}
            # Files of her own studies that lack a patient id are hers too.
            images += [
                row for study in studies for row in self.inbox.images_of(study) if not row["patient_id"]
            ]
            ark_scores = self._ark_scores("PatientID", patient_id)
            return self._erase(studies, images, results, ark_scores, patient_id)

    def erase_study(self, study: str) -> Erased:
        """Studies that are one exam with it go too, since they share their results."""
        database = self.inbox.database
        with database.exclusive():
            query = "SELECT id FROM studies WHERE result = (SELECT result FROM studies WHERE id = ?)"
            studies = {study, *database.column(query, study)}
            images = [image for each in studies for image in self.inbox.images_of(each)]
            uid = database.value("SELECT uid FROM studies WHERE id = ?", study)
            return self._erase(studies, images, [], self._ark_scores("StudyInstanceUID", uid), None)

    def _ark_scores(self, tag: str, value: str) -> dict[int, str]:
        """The study UID of each line that Ark's routes saved with this value, by the line's number."""
        query = "SELECT number, line FROM ark_scores WHERE instr(line, ?)"
        lines = (
            (number, json.loads(line)) for number, line in self.inbox.database.rows(query, json.dumps(value))
        )
        return {number: line["StudyInstanceUID"] for number, line in lines if line[tag] == value}

    def _erase(
        self,
        studies: Collection[str],
        images: Sequence[sqlite3.Row],
        results: Sequence[sqlite3.Row],
        ark_scores: dict[int, str],
        patient_id: str | None,
    ) -> Erased:
        """Delete these rows and their files.

        After a kill, either all rows remain for another attempt, or the next start finishes the work.
        """
        database, uids = self.inbox.database, [*ark_scores.values()]
        folders = {result["number"]: result["folder"] for result in results}
        for study in studies:
            uids += database.column("SELECT uid FROM studies WHERE id = ?", study)
            folders |= dict(
                map(tuple, database.rows("SELECT number, folder FROM results WHERE study = ?", study))
            )
        self.audit.erase({*uids, *studies})
        with database.change():
            self.inbox.forget(images)
            for number in folders:
                for study in database.column("SELECT id FROM studies WHERE result = ?", number):
                    self.inbox.requeue(study, Event.CORRECTED)
                database.run("DELETE FROM results WHERE number = ?", number)
            for study in studies:
                database.run("DELETE FROM studies WHERE id = ?", study)
            for number in ark_scores:
                database.run("DELETE FROM ark_scores WHERE number = ?", number)
            factors = database.run("DELETE FROM risk_factors WHERE patient_id = ?", patient_id).rowcount
            counts = len(studies), len(images), len(folders), len(ark_scores) + factors
            if any(counts):
                database.insert("unfinished_erasures", needs_rewrite=True)
        self.inbox.delete_files(images)
        self.results.delete_folders(folders.values())
        with suppress(OSError):  # such as too little space for the copy, which /health will report
            self.finish()
        return Erased(*counts, is_complete=not database.rows("SELECT 1 FROM unfinished_erasures"))

    def finish(self) -> None:
        """Clear the database's file of what was erased. A long read by another program can delay that."""
        database = self.inbox.database
        with database.exclusive():
            if not (needs_rewrite := database.column("SELECT needs_rewrite FROM unfinished_erasures")):
                return
            if any(needs_rewrite):
                database.rewrite()
                database.run("UPDATE unfinished_erasures SET needs_rewrite = 0")
            if database.empty_log():
                database.run("DELETE FROM unfinished_erasures")
