"""Sending results to the PACS: one at a time and only while current, so none follows its successor."""

import logging
import time
from dataclasses import dataclass

from mammocast.exams.result_files import DICOM_FOLDER
from mammocast.pacs.sending import DeliveryError, deliver
from mammocast.service.audit import Audit
from mammocast.service.results import Results
from mammocast.service.states import Delivery, State

_LONGEST_WAIT_SECONDS = 600
# A PACS that refuses one class of object refuses it for every study, until someone changes its settings.
_LONGEST_WAIT_AFTER_REFUSAL_SECONDS = 86_400
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outbox:
    results: Results
    audit: Audit

    def send_next(self) -> bool:
        """Returns False if nothing is due. A study that waits to be scored again holds its result back."""
        database, pacs = self.results.database, self.results.settings.pacs
        query = (
            "SELECT number, folder, stored, uid FROM results INDEXED BY results_undelivered "
            "CROSS JOIN studies ON result = number WHERE delivery = 'waiting' AND results.due <= ? "
            "AND state != ? ORDER BY results.due LIMIT 1"
        )
        if not (pacs and (result := database.row(query, time.time(), State.WAITING))):
            return False
        stored, failure = result["stored"].split(), ""
        files = [path for path in self.results.files(result, DICOM_FOLDER) if path.name not in stored]
        try:
            deliver(files, pacs)
        except DeliveryError as error:
            stored, failure = stored + [path.name for path in error.stored], str(error)
        except Exception as error:  # whatever it is, the other results must not wait behind this one
            failure = f"sending raised {type(error).__name__}"
        if failure:
            _log.warning("A result will be sent again: %s", failure)
        with database.exclusive():
            if self._mark(result["number"], failure, stored):  # unless the patient was erased meanwhile
                event, objects = ("delivery failed", 0) if failure else ("delivered", len(files))
                self.audit.record(event, study=result["uid"], to=pacs.url, objects=objects, remark=failure)
        return True

    def _mark(self, number: int, failure: str, stored: list[str]) -> bool:
        """Record an attempt to deliver a result.

        After a failure each wait is twice the last, and there is no last attempt.
        """
        if failure:
            changes = (
                "due = ? + min(1 << min(attempts, 20), ?), attempts = attempts + 1, remark = ?, stored = ?"
            )
            longest = _LONGEST_WAIT_AFTER_REFUSAL_SECONDS if stored else _LONGEST_WAIT_SECONDS
            values: tuple[object, ...] = time.time(), longest, failure, " ".join(stored)
        else:
            changes, values = "delivery = ?, remark = ''", (Delivery.SENT,)
        statement = f"UPDATE results SET {changes} WHERE number = ?"
        return bool(self.results.database.run(statement, *values, number).rowcount)

    def send_again(self, study: str) -> bool:
        """Returns False if the study has no DICOM objects."""
        with self.results.database.change():
            if not ((result := self.results.current(study)) and self.results.files(result, DICOM_FOLDER)):
                return False
            statement = "UPDATE results SET delivery = ?, attempts = 0, due = 0, stored = '' WHERE number = ?"
            self.results.database.run(statement, Delivery.WAITING, result["number"])
        return True
