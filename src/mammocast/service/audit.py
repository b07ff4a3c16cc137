"""The audit log: who did what and when, as lines of JSON. It names studies by UID, and no patient."""

import json
import logging
import threading
from datetime import UTC, datetime
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter

_LONGEST_VALUE = 300


class Audit:
    def __init__(self, path: Path, registry: CollectorRegistry) -> None:
        self._path, self._lock = path, threading.Lock()
        self._events = Counter("mammocast_events", "Events of the audit log", ["event"], registry=registry)

    def record(self, event: str, **facts: object) -> None:
        self._events.labels(event).inc()
        line = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "event": event}
        line |= {name: str(value)[:_LONGEST_VALUE] for name, value in facts.items() if value}
        try:
            with (
                self._lock,
                self._path.open("a", encoding="ascii") as file,
            ):  # opened anew, so it can be rotated
                print(json.dumps(line), file=file)
        except OSError as error:
            logging.getLogger(__name__).error(
                "The audit log cannot be written (%s): %s", error, json.dumps(line)
            )
