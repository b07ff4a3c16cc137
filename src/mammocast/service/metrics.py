"""The numbers that Prometheus reads. None of them is about a single patient."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from mammocast.service.states import State
from mammocast.service.worklist import Worklist


@dataclass(eq=False)
class QueueMetrics(Collector):
    worklist: Worklist

    def collect(self) -> Iterator[Metric]:
        counts = self.worklist.counts()
        yield GaugeMetricFamily("mammocast_studies", "All studies", counts["all"])
        for state in State:
            name = f"mammocast_studies_{state.replace(' ', '_')}"
            yield GaugeMetricFamily(name, f"Studies in the state {state}", counts[state])
        yield GaugeMetricFamily("mammocast_results_undelivered", "Results still to be sent", counts["unsent"])
        meaning = "Studies whose result in the PACS no longer applies, and has no successor"
        yield GaugeMetricFamily("mammocast_results_outdated", meaning, counts["outdated"])
        free_bytes = self.worklist.inbox.free_bytes()
        yield GaugeMetricFamily("mammocast_disk_free_bytes", "Free space in the data folder", free_bytes)
