"""What `monitor` finds in the service's current results, kept up to date for its page and for Prometheus."""

import json
import math
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from mammocast.errors import MammocastError
from mammocast.service.database import Database

if TYPE_CHECKING:
    from mammocast.evaluation.monitoring.drift import Drift, Point

# Finding drift reads every result, so it may take only this share of the time.
_SHARE_OF_TIME = 0.02


class DriftWatch(Collector):
    """Looks for drift in the service's results from time to time.

    `fault` says why the baseline that was asked for cannot be used yet, if it cannot.
    """

    def __init__(self, database: Database, baseline: str | None) -> None:
        self._database, self._baseline, self._lock = database, baseline, threading.Lock()
        self._found: Drift | None = None
        self._version: object = None
        self._rest_until = 0.0
        self.fault = ""

    def update(self) -> None:
        """Look again if the results have changed, unless the last look was too recent."""
        with self._lock:
            if time.monotonic() < self._rest_until:
                return
            version = self._database.rows("SELECT count(result), total(result) FROM studies")
            if version != self._version:
                self._find()
                self._version = version

    def latest(self) -> Drift | None:
        self.update()
        return self._found

    @property
    def recent_alerts(self) -> list[Point]:
        """Return the alerts of the last check for drift, without waiting for a new one."""
        return self._found.recent_alerts if self._found else []

    def _find(self) -> None:
        from mammocast.evaluation.monitoring.drift import find_drift
        from mammocast.evaluation.monitoring.exams import MonitoredExams

        started = time.thread_time()
        rows = (json.loads(row) for (row,) in self._database.streamed("SELECT exam_row FROM current_exams"))
        try:
            self._found, self.fault = find_drift(MonitoredExams.from_rows(rows), self._baseline), ""
        except MammocastError as error:
            self._found, self.fault = None, str(error)
        self._rest_until = time.monotonic() + (time.thread_time() - started) / _SHARE_OF_TIME

    def collect(self) -> Iterator[Metric]:
        alerts = self.recent_alerts
        count = len(alerts) if self._found else math.nan  # a baseline that cannot be used must not look calm
        yield GaugeMetricFamily("mammocast_drift_alerts", "Drift alerts of the last two months", count)
        each = GaugeMetricFamily(
            "mammocast_drift_alert", "One such alert", labels=["month", "group", "measure"]
        )
        for alert in alerts:
            each.add_metric([alert.month, alert.group, alert.measure], 1)
        yield each
