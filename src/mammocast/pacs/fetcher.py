"""Asking a PACS gently: one request at a time, with pauses, and with patience when it is down."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from mammocast.errors import MammocastError, option
from mammocast.exams.source import Source
from mammocast.notes import Note
from mammocast.pacs.address import Pacs
from mammocast.pacs.connection import Connection, OutageError, PacsError, RequestError
from mammocast.pacs.dicomweb import WebConnection
from mammocast.pacs.dimse import DimseConnection
from mammocast.pacs.mammograms import fetch_mammograms
from mammocast.pacs.studies import Study, look_up, matching

_ATTEMPTS = 3
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 30
# No study has this UID. Asking for it shows whether the PACS answers queries.
_PROBE = Study("", None, "", "2.25.1")
_log = logging.getLogger(__name__)


class Fetcher:
    """Threads may share it, and then take turns. Its methods raise `PacsError` or `RequestError`."""

    def __init__(
        self,
        pacs: Pacs,
        move_port: int | None = None,
        studies_per_hour: float | None = None,
        patience_seconds: float = 0,
    ) -> None:
        self._url, self._patience_seconds = pacs.url, patience_seconds
        self._seconds_a_study, self._next_study_at = 3600 / studies_per_hour if studies_per_hour else 0, 0.0
        self._turn, self._is_closed = threading.Lock(), threading.Event()
        is_web = pacs.scheme.startswith("http")
        if is_web and move_port is not None:
            raise MammocastError(f"{option('move_port')} is for C-MOVE, and the PACS's address is DICOMweb.")
        self._connection: Connection = WebConnection(pacs) if is_web else DimseConnection(pacs, move_port)

    def require_answer(self) -> None:
        """Fail at once if the PACS cannot be queried, since that is more often a mistake than an outage."""
        try:
            matching(self._connection, _PROBE)
        except (OutageError, RequestError) as error:
            raise PacsError(f"{self._url} cannot be queried: {error}. Check the address.") from None

    def look_up(self, row: Study) -> list[Study] | Note:
        with self._turn:
            return self._patiently(lambda: look_up(self._connection, row))

    def studies_of(self, patient_id: str) -> list[Study]:
        with self._turn:
            return self._patiently(lambda: matching(self._connection, Study(patient_id, None, "", "")))

    def fetch(self, study: Study, folder: Path) -> list[Source]:
        """Write the study's mammograms into `folder`."""
        with self._turn:
            self._wait(self._next_study_at - time.monotonic())
            self._next_study_at = time.monotonic() + self._seconds_a_study
            return self._patiently(lambda: fetch_mammograms(self._connection, study.uid, folder))

    def close(self) -> None:
        """A request that is under way in another thread is broken off, since it might wait for minutes."""
        self._is_closed.set()
        if self._turn.locked():
            self._connection.line.cut()
        with self._turn:
            self._connection.close()

    def _patiently[T](self, request: Callable[[], T]) -> T:
        """Try three times, and before each new attempt wait until the PACS answers again."""
        for _ in range(_ATTEMPTS):
            try:
                return request()
            except (OutageError, RequestError) as error:
                fault = error
                self._wait_for_answer()
        raise RequestError(str(fault))

    def _wait_for_answer(self) -> None:
        wait, deadline = _FIRST_WAIT_SECONDS, time.monotonic() + self._patience_seconds
        while True:
            self._wait(wait)
            try:
                matching(self._connection, _PROBE)
                return
            except (OutageError, RequestError) as error:
                if time.monotonic() >= deadline:
                    raise OutageError(str(error)) from None
                _log.info("Waiting, since %s", error)
            wait = min(2 * wait, _LONGEST_WAIT_SECONDS)

    def _wait(self, seconds: float) -> None:
        if self._is_closed.wait(max(seconds, 0)):
            raise OutageError("the run has ended")
