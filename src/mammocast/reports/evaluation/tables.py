"""An evaluation's tables: as CSV files, and as text for a page or a terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mammocast.evaluation.results import LeftOut, Metric, Style, Table, identity_cells
from mammocast.files import write_csv
from mammocast.tables.matching import IDENTITY_COLUMNS

METRICS = "metrics.csv"
LEFT_OUT = "left_out.csv"
_METRIC_COLUMNS = ("model", "subgroup", "metric", "value", "low", "high", "n", "cancers", "note")
_SMALLEST_P = 0.001


class Cell(NamedTuple):
    """`notes` are the numbers of its footnotes."""

    text: str
    interval: str = ""
    notes: Sequence[int] = ()
    is_number: bool = True


def write_metrics(path: Path, metrics: Iterable[Metric]) -> None:
    write_csv(path, _METRIC_COLUMNS, ([getattr(one, name) for name in _METRIC_COLUMNS] for one in metrics))


def write_left_out(path: Path, left_out: Iterable[LeftOut]) -> None:
    write_csv(
        path,
        (*IDENTITY_COLUMNS, "laterality", "cancer", "table", "reason", "detail"),
        (
            (*identity_cells(one.exam), one.side, one.cancer, one.table, one.reason, one.detail)
            for one in left_out
        ),
    )


def _number(value: float, style: Style) -> str:
    match style:
        case "percent" | "points":
            text = f"{100 * value:.{2 if 0 < abs(value) < 0.1 and style == 'percent' else 1}f}"
        case "p":
            text = f"<{_SMALLEST_P}" if value < _SMALLEST_P else f"{value:.3f}"
        case "significant":
            text = f"{value:.4g}"
        case _:
            text = f"{value:.3f}"
    return text.replace("-", "\N{MINUS SIGN}")


def metric_text(metric: Metric) -> tuple[str, str]:
    """The value, and its interval in brackets."""
    if metric.value is None:
        return "undefined", ""
    sign = "+" if metric.style in ("difference", "points") and metric.value > 0 else ""
    unit = {"percent": "%", "points": " points"}.get(metric.style, "")
    ends = [_number(end, metric.style) for end in (metric.low, metric.high) if end is not None]
    return f"{sign}{_number(metric.value, metric.style)}{unit}", f"({' to '.join(ends)})" if ends else ""


def laid_out(table: Table) -> tuple[list[list[Cell]], list[str]]:
    """The rows as text, and the footnotes that they refer to."""
    footnotes: dict[str, int] = {}

    def cell(content: Metric | str | int) -> Cell:
        if isinstance(content, Metric):
            marks = [footnotes.setdefault(note, len(footnotes) + 1) for note in content.notes]
            return Cell(*metric_text(content), marks)
        return Cell(content, is_number=False) if isinstance(content, str) else Cell(f"{content:,}")

    return [[*map(cell, row)] for row in table.rows], list(footnotes)
