"""How often `monitor` raises a false alert, how soon it finds a shift, and how its time grows."""

import sys
import time
from pathlib import Path

from mammocast.evaluation.monitoring.drift import find_drift
from mammocast.evaluation.monitoring.exams import MonitoredExams

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.drift import as_rows, year

YEARS = 200


def alerts(seed: int, **changes: object) -> list:
    return find_drift(MonitoredExams.from_rows(as_rows(year(seed, **changes)))).alerts


false = sum(bool(alerts(seed)) for seed in range(1000, 1000 + YEARS))
print(f"Steady years with any alert: {false} of {YEARS}")
found = 0
for seed in range(YEARS // 2):
    month = 2 + seed % 10
    within = [f"2026-{month:02}", f"2026-{month + 1:02}"]
    raised = alerts(2000 + seed, shift=0.4 * (-1) ** (seed // 10), from_day=f"{within[0]}-01")
    found += any(alert.group == "station=ROOM2" and alert.month in within for alert in raised)
print(f"Shifts of 0.4 standard deviations found within two months: {found} of {YEARS // 2}")
for exams in (24_000, 240_000):
    rows, started = as_rows(year(0, exams)), time.process_time()
    find_drift(MonitoredExams.from_rows(rows))
    print(f"{exams:,} exams: {time.process_time() - started:.1f} s")
