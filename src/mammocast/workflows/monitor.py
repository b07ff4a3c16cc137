"""`monitor`: results in; drift by month, device, station and software version out."""

from pathlib import Path

from mammocast.errors import MammocastError
from mammocast.evaluation.monitoring.drift import find_drift
from mammocast.evaluation.monitoring.exams import MonitoredExams
from mammocast.evaluation.monitoring.service_folder import DATABASE, service_rows
from mammocast.exams.result_files import EXAM_SCORES
from mammocast.reports.monitoring.monitoring import Monitoring, write_monitoring
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource, path_of


def monitor(
    results: TableSource,
    out: str | Path | None = None,
    *,
    baseline: str | None = None,
    dialect: Dialect = PLAIN,
) -> Monitoring:
    """Find the months in which scores, or the shares flagged and unscored, left their control limits.

    Args:
        results: A folder from `predict`, the service's data folder, an `exam_scores.csv`, or such a frame.
        out: The folder for `report.html`, `alerts.csv` and `monthly.csv`. Without it, nothing is written.
        baseline: The months to compare with, such as "2026-01:2026-03". The default is the first three.
        dialect: Your table's column names and order of dates.

    Returns:
        Each month's measures with their limits, and the `alerts` among them.

    Example:
        ```python
        for alert in mammocast.monitor("results").alerts:
            print(alert.month, alert.group, alert.measure, alert.coincides_with)
        ```
    """
    folder = path_of(results)
    if folder and (folder / DATABASE).is_file():
        exams = MonitoredExams.from_rows(service_rows(folder))
    else:
        exams = MonitoredExams.from_table(
            folder / EXAM_SCORES if folder and folder.is_dir() else results, dialect
        )
    if not len(exams.days):
        raise MammocastError("No exam has a true exam_date, so there are no months to compare.")
    found = Monitoring(**vars(find_drift(exams, baseline)))
    if out is not None:
        write_monitoring(Path(out), found)
    return found
