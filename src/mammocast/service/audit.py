"""The audit log: who did what and when, as lines of JSON. It names studies by UID, and no patient."""

import json
import logging
import mmap
import threading
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from mammocast.service.database import open_privately

_LONGEST_VALUE = 300
# These say who acted and when, and nothing about a patient, so erasure leaves them.
_NEVER_ERASED = ("time", "event", "by", "user", "method", "status")


class Caller(NamedTuple):
    """Who made a request, as the audit log names them.

    `address` is AE@ADDRESS for a DICOM sender. `user` is empty unless a person is known.
    """

    address: str = ""
    user: str = ""


_THE_SERVICE = Caller()


class Audit:
    def __init__(self, data: Path, count: Callable[[str], object] = lambda _event: None) -> None:
        """Open the audit log. `count` is called with the name of each event."""
        self._path, self._count, self._lock = data / "audit.jsonl", count, threading.Lock()

    def record(self, event: str, caller: Caller = _THE_SERVICE, **facts: object) -> None:
        self._count(event)
        line = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "event": event}
        facts = {"user": caller.user, "by": caller.address} | facts
        line |= {name: str(value)[:_LONGEST_VALUE] for name, value in facts.items() if value}
        try:
            # The file is opened for each line, so that it can be rotated by renaming.
            with self._lock, open(self._path, "a", encoding="ascii", opener=open_privately) as file:
                print(json.dumps(line), file=file)
        except OSError as error:
            logging.getLogger(__name__).error(
                "The audit log cannot be written (%s): %s", error, json.dumps(line)
            )

    def erase(self, studies: Collection[str]) -> None:
        """Blank the mentions of these study UIDs and ids, in the log and its rotated copies beside it.

        Each line keeps its length, so a log of any size is changed in place while others are appended.
        """
        for path in self._path.parent.glob(f"{self._path.stem}*"):
            if path.is_file() and path.stat().st_size:
                with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as log:
                    for study in filter(None, studies):
                        _blank_lines_about(study, log)
                    log.flush()


def _blank_lines_about(study: str, log: mmap.mmap) -> None:
    written, end = json.dumps(study)[1:-1].encode(), 0
    while (found := log.find(written, end)) >= 0:
        start, end = log.rfind(b"\n", 0, found) + 1, log.find(b"\n", found) % (len(log) + 1)
        try:
            line = json.loads(log[start:end])
        except ValueError:  # a kill cut the line short
            log[found : found + len(written)] = b" " * len(written)
            continue
        # One UID can be the beginning of another, so only a whole value counts.
        if line.get("study") == study or f"/{study}/" in f"{line.get('path')}/":
            kept = json.dumps({name: line[name] for name in _NEVER_ERASED if name in line})
            log[start:end] = kept.encode().ljust(end - start)
