"""Deleting the images, reports and DICOM objects whose time is up, and the files that a kill left behind."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from mammocast.service.audit import Audit
from mammocast.service.database import marks
from mammocast.service.inbox import Inbox
from mammocast.service.results import Results
from mammocast.service.states import FINISHED, Delivery

_RESULT_FOLDER = re.compile(r"[0-9a-f]{32}")
# So that a long backlog does not keep senders waiting.
_AT_A_TIME = 100


@dataclass(frozen=True)
class Retention:
    """Rows are always changed before files are deleted, so that no row names a file that is gone."""

    inbox: Inbox
    results: Results
    audit: Audit

    def delete_expired(self) -> bool:
        """Returns False if nothing had expired."""
        return any([self._delete_images(), self._delete_reports()])

    def _delete_images(self) -> bool:
        database = self.inbox.database
        query = (
            "SELECT id, uid FROM studies NOT INDEXED WHERE rowid IN (SELECT studies.rowid FROM images "
            "INDEXED BY images_held CROSS JOIN studies ON id = study WHERE is_held) "
            f"AND state IN {marks(FINISHED)} AND settled <= ? LIMIT ?"
        )
        with database.exclusive():
            studies = database.rows(
                query, *FINISHED, time.time() - self.inbox.settings.keep_seconds, _AT_A_TIME
            )
            for study, uid in studies:
                database.run("UPDATE images SET is_held = 0 WHERE study = ?", study)
                self.inbox.delete_files(self.inbox.images_of(study))
                self.audit.record("images deleted", study=uid)
        return bool(studies)

    def _delete_reports(self) -> bool:
        """DICOM objects that are still to be sent stay until they have been."""
        database, seconds = self.results.database, self.results.settings.keep_report_seconds
        if seconds is None:
            return False
        query = (
            "SELECT number, folder, uid FROM results INDEXED BY results_with_files CROSS JOIN studies "
            "ON id = study WHERE folder IS NOT NULL AND made <= ? AND delivery != ? LIMIT ?"
        )
        with database.exclusive():
            results = database.rows(query, time.time() - seconds, Delivery.WAITING, _AT_A_TIME)
            for number, folder, uid in results:
                database.run("UPDATE results SET folder = NULL WHERE number = ?", number)
                self.results.delete_folders([folder])
                self.audit.record("report deleted", study=uid)
        return bool(results)

    def delete_leftovers(self) -> None:
        """Delete the files that no row names. Call it before any work starts."""
        database, settings = self.inbox.database, self.inbox.settings
        shutil.rmtree(settings.incoming_folder, ignore_errors=True)
        for folder in (settings.incoming_folder, settings.images_folder, settings.results_folder):
            folder.mkdir(exist_ok=True)
        for folder in filter(Path.is_dir, settings.images_folder.iterdir()):
            names = set(database.column("SELECT name FROM images WHERE study = ? AND is_held", folder.name))
            for path in folder.iterdir():
                if path.name not in names:
                    path.unlink()
            if not names:
                folder.rmdir()
        used = set(database.column("SELECT folder FROM results WHERE folder IS NOT NULL"))
        found = (path.name for path in settings.results_folder.iterdir())
        self.results.delete_folders(
            name for name in found if name not in used and _RESULT_FOLDER.fullmatch(name)
        )
