"""A running service's parts, and the work that it does in the background."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, Histogram

from mammocast.errors import MammocastError
from mammocast.pacs.sending import DeliveryError, deliver
from mammocast.service.audit import Audit
from mammocast.service.database import Database
from mammocast.service.inbox import WAITING, Inbox, study_id
from mammocast.service.results import Results
from mammocast.service.settings import Settings
from mammocast.service.worker import Worker, WorkerError
from mammocast.workflows.studies import score_study

_log = logging.getLogger(__name__)
_POLL_SECONDS, _TIDY_SECONDS, _SECONDS_AFTER_FAULT = 0.05, 5, 5
_STUDIES = f"""
SELECT id, uid AS study_uid, patient_id, accession_number, arrived,
    (SELECT count(*) FROM images WHERE images.study = id) AS images_held,
    CASE WHEN {WAITING} THEN 'waiting' WHEN has_failed THEN 'failed' WHEN image_count THEN 'scored'
        ELSE 'not scorable' END AS state,
    number IS NOT NULL AS has_report, delivery,
    trim(studies.remark || ' ' || coalesce(results.remark, '')) AS remark
FROM studies LEFT JOIN results ON number = result
"""


class Service:
    def __init__(self, settings: Settings, worker: Worker) -> None:
        self.settings, self.worker, self.metrics = settings, worker, CollectorRegistry()
        self.database = Database(settings.data / "queue.sqlite")
        self.audit = Audit(settings.data / "audit.jsonl", self.metrics)
        self.inbox, self.results = Inbox(self.database, settings), Results(self.database, settings)
        self.inbox.tidy_after_start()
        self.faults: set[str] = set()
        self._stopping = threading.Event()
        self._seconds = Histogram(
            "mammocast_scoring_seconds",
            "Of one study",
            buckets=[2**n for n in range(11)],
            registry=self.metrics,
        )
        for name in self.counts():
            gauge = Gauge(f"mammocast_{name}", name.replace("_", " "), registry=self.metrics)
            gauge.set_function(lambda name=name: self.counts()[name])  # type: ignore[misc]

    def counts(self) -> dict[str, int]:
        value = self.database.value
        return {
            "studies": value("SELECT count(*) FROM studies"),
            "studies_waiting": self.inbox.waiting_count(),
            "studies_failed": value(f"SELECT count(*) FROM studies WHERE has_failed AND NOT {WAITING}"),
            "results_undelivered": value("SELECT count(*) FROM results WHERE delivery = 'waiting'"),
            "disk_free_bytes": self.inbox.free_bytes(),
        }

    def studies(self, limit: int, offset: int = 0, state: str | None = None) -> list[dict[str, Any]]:
        """The latest first."""
        query = f"{_STUDIES} WHERE coalesce(? = state, 1) ORDER BY arrived DESC LIMIT ? OFFSET ?"
        return [dict(row) for row in self.database.rows(query, state, limit, offset)]

    def study(self, uid: str) -> dict[str, Any] | None:
        return next(map(dict, self.database.rows(f"{_STUDIES} WHERE id = ?", study_id(uid))), None)

    def start(self) -> None:
        chores = {"scoring": self._score_one, "delivery": self._deliver_one, "tidying": self._tidy}
        for name, chore in chores.items():
            threading.Thread(target=self._repeat, args=(name, chore), daemon=True).start()

    def stop(self) -> None:
        """What is under way is dropped, as in a kill, and done at the next start."""
        self._stopping.set()
        self.worker.stop()

    def _repeat(self, name: str, chore: Callable[[], float]) -> None:
        """A chore returns how long to rest."""
        rest = 0.0
        while not self._stopping.wait(rest):
            try:
                rest = chore()
                self.faults.discard(name)
            except Exception as error:  # such as a full disk: the work stays in the queue
                _log.error("%s is held up: %r", name.capitalize(), error)
                self.faults.add(name)
                rest = _SECONDS_AFTER_FAULT

    def _score_one(self) -> float:
        if not (study := self.inbox.next_due()):
            return _POLL_SECONDS
        started = time.monotonic()
        try:
            scored = self.worker.run(score_study, study.sources, self.results.current(study.id, "edition"))
        except WorkerError as error:
            if not self._stopping.is_set():
                self.inbox.try_later(study, str(error))
                self.audit.record("scoring failed", study=study.uid, remark=error)
                _log.warning("Study %a could not be scored: %s", study.uid, error)
        except MammocastError as error:
            self.inbox.settle(study, str(error), has_failed=True)
            self.audit.record("scoring failed", study=study.uid, remark=error)
        else:
            remark = self.results.add(study.id, scored, self.worker.cards)
            if not (remark or scored.result.images):
                remark = next((one.gap for one in scored.result.assessments if one.gap), "")
            self.inbox.settle(study, remark)
            self._seconds.observe(time.monotonic() - started)
            self.audit.record("scored", study=study.uid, images=len(scored.result.images), remark=remark)
        return 0

    def _deliver_one(self) -> float:
        if not ((pacs := self.settings.pacs) and (result := self.results.next_undelivered())):
            return _POLL_SECONDS
        try:
            deliver(result.files, pacs)
        except Exception as error:  # whatever it is, the other results must not wait behind this one
            remark = (
                str(error) if isinstance(error, DeliveryError) else f"sending raised {type(error).__name__}"
            )
            self.results.deliver_later(result.number, remark)
            self.audit.record("delivery failed", study=result.study_uid, to=pacs.url, remark=remark)
            _log.warning("The result of study %a will be sent again: %s", result.study_uid, remark)
        else:
            self.results.mark_delivered(result.number)
            self.audit.record("delivered", study=result.study_uid, to=pacs.url, objects=len(result.files))
        return 0

    def _tidy(self) -> float:
        for uid in self.inbox.delete_old_images():
            self.audit.record("images deleted", study=uid)
        return _TIDY_SECONDS
