"""What `monitor` returns, and the folder that it writes."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mammocast.errors import MammocastError
from mammocast.evaluation.monitoring.drift import Drift, Point
from mammocast.exams.result_files import INDEX_PAGE
from mammocast.files import locked, write_csv, write_text
from mammocast.reports.monitoring.page import drift_page
from mammocast.tables.frames_out import as_pandas, typed_frame

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

ALERTS, MONTHLY = "alerts.csv", "monthly.csv"
_COLUMNS = dict(zip(Point._fields, (str, str, str, float, float, int, float, float, bool, str), strict=True))


@dataclass(frozen=True)
class Monitoring(Drift):
    """The results of `monitor`.

    Attributes:
        points: Each measure of each group in each month, with its baseline and limits.
        changes: The first exam of each station with a new model, software version or device.
        baseline: The baseline's first and last month.
        exam_count: How many exams have a date.
        undated: How many were left out for want of one.
        recent_from: The month from which an alert counts as recent.
    """

    def to_polars(self, table: Literal["alerts", "monthly"] = "alerts") -> pl.DataFrame:
        """Give `alerts.csv` or `monthly.csv` as a polars frame with typed columns."""
        if table not in ("alerts", "monthly"):
            raise MammocastError(f"There is no table {table!r}. Choose alerts or monthly.")
        return typed_frame(_COLUMNS, self.alerts if table == "alerts" else self.points)

    def to_pandas(self, table: Literal["alerts", "monthly"] = "alerts") -> pd.DataFrame:
        """Give the same table as a pandas frame."""
        return as_pandas(self.to_polars(table))

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(drift_page(self))}" style="width: 100%; height: 640px"></iframe>'


def write_monitoring(out: Path, drift: Drift) -> None:
    """An earlier drift report in `out` is replaced, but a report of any other kind is not."""
    if out.is_file() or ((out / INDEX_PAGE).exists() and not (out / MONTHLY).exists()):
        raise MammocastError(f"{out} holds something other than a drift report. Choose a new folder.")
    with locked(out):
        write_csv(out / MONTHLY, Point._fields, drift.points)
        write_csv(out / ALERTS, Point._fields, drift.alerts)
        write_text(out / INDEX_PAGE, drift_page(drift))
