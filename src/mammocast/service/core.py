"""A running service's parts, and the work that it does in the background."""

import logging
import threading
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Histogram

from mammocast.service.audit import Audit
from mammocast.service.drift import DriftWatch
from mammocast.service.erasure import Erasure
from mammocast.service.inbox import Inbox, NoRoomError
from mammocast.service.metrics import QueueMetrics
from mammocast.service.migration import open_queue
from mammocast.service.outbox import Outbox
from mammocast.service.people import People
from mammocast.service.results import Results
from mammocast.service.retention import Retention
from mammocast.service.risk_factors import RiskFactorStore
from mammocast.service.scoring import Scoring
from mammocast.service.settings import Settings
from mammocast.service.worker import Worker
from mammocast.service.worklist import Worklist

_POLL_SECONDS, _TIDY_SECONDS, _SECONDS_AFTER_FAULT = 0.05, 5, 5
_log = logging.getLogger(__name__)


class Service:
    """The service's parts, and the threads that drive them.

    `checks` are further functions for /health. Each returns what is wrong, or nothing.
    """

    def __init__(self, settings: Settings, worker: Worker) -> None:
        self.settings, self.worker, self.metrics = settings, worker, CollectorRegistry()
        self.database = open_queue(settings)
        self.people = People(settings.data, settings.token)
        events = Counter("mammocast_events", "Events of the audit log", ["event"], registry=self.metrics)
        self.audit = Audit(settings.data, lambda event: events.labels(event).inc())
        self.inbox, self.results = Inbox(self.database, settings), Results(self.database, settings)
        self.worklist, self.risk_factors = Worklist(self.inbox), RiskFactorStore(self.inbox)
        self.outbox = Outbox(self.results, self.audit)
        self.retention = Retention(self.inbox, self.results, self.audit)
        self.erasure = Erasure(self.inbox, self.results, self.audit)
        seconds = Histogram(
            "mammocast_scoring_seconds",
            "The time that scoring one study took",
            buckets=[2**power for power in range(11)],
            registry=self.metrics,
        )
        self.scoring = Scoring(self.inbox, self.results, worker, self.audit, seconds)
        self.metrics.register(QueueMetrics(self.worklist))
        self.drift = DriftWatch(self.database, settings.baseline)
        self.metrics.register(self.drift)
        self.checks: list[Callable[[], str]] = []
        self._held_up: dict[int, str] = {}
        self._stopping = threading.Event()
        self.retention.delete_leftovers()

    @property
    def studies_at_once(self) -> int:
        return self.settings.studies_at_once or self.worker.capacity

    def faults(self) -> list[str]:
        """What keeps images from being accepted, or the work from going on."""
        faults = [f"{name} is held up" for name in sorted(set(self._held_up.copy().values()))]
        try:
            self.inbox.require_room_for_study()
        except NoRoomError as error:
            faults.append(str(error))
        return faults + [fault for check in self.checks if (fault := check())]

    def start(self) -> None:
        for _ in range(self.studies_at_once):
            self._keep_doing("scoring", self.scoring.score_next, _POLL_SECONDS)
        self._keep_doing("delivery", self.outbox.send_next, _POLL_SECONDS)
        self._keep_doing("tidying", self.retention.delete_expired, _TIDY_SECONDS)
        self._keep_doing("monitoring", self.drift.update, _TIDY_SECONDS)
        self._keep_doing("erasure", self.erasure.finish, _TIDY_SECONDS)

    def stop(self) -> None:
        """What is under way is dropped, as in a kill, and done at the next start."""
        self._stopping.set()
        self.worker.stop()

    def _keep_doing(self, name: str, chore: Callable[[], object], idle_seconds: float) -> None:
        """Repeat a chore in a thread, at once while it returns True and otherwise after a rest."""

        def repeat() -> None:
            rest = 0.0
            while not self._stopping.wait(rest):
                try:
                    rest = 0.001 if chore() else idle_seconds  # even a busy chore lets others take the lock
                    self._held_up.pop(threading.get_ident(), None)
                except Exception as error:  # such as a full disk: the work stays in the queue
                    _log.error("%s is held up: %r", name.capitalize(), error)
                    self._held_up[threading.get_ident()], rest = name, _SECONDS_AFTER_FAULT

        threading.Thread(target=repeat, name=name, daemon=True).start()
