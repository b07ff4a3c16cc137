"""An evaluation's tables as data: the CSV files, and the same rows as data frames."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from mammocast.evaluation.results import Analysis, LeftOut, Listing, identity_cells
from mammocast.files import write_csv
from mammocast.tables.frames_out import ColumnTypes

METRICS = "metrics.csv"
LEFT_OUT = "left_out.csv"

_METRIC_COLUMNS = {
    **dict.fromkeys(("model", "subgroup", "metric"), str),
    **dict.fromkeys(("value", "low", "high"), float),
    **{"n": int, "cancers": int, "note": str},
}
_LEFT_OUT_COLUMNS = {
    **dict.fromkeys(("patient_id", "exam_id", "accession_number"), str),
    **{"exam_date": date, "laterality": str, "cancer": bool},
    **dict.fromkeys(("table", "reason", "detail", "code"), str),
}


class DataTable(NamedTuple):
    columns: ColumnTypes
    rows: Iterable[Sequence[object]]


def data_tables(analysis: Analysis) -> dict[str, DataTable]:
    """Every table that is written as a CSV file, by the file's name without its suffix."""
    metrics = ([getattr(metric, name) for name in _METRIC_COLUMNS] for metric in analysis.metrics)
    listings = (block for block in analysis.blocks() if isinstance(block, Listing))
    return {
        Path(METRICS).stem: DataTable(_METRIC_COLUMNS, metrics),
        Path(LEFT_OUT).stem: DataTable(_LEFT_OUT_COLUMNS, _left_out_rows(analysis.left_out)),
        **{listing.name: DataTable(_column_types(listing), listing.rows) for listing in listings},
    }


def write_left_out(path: Path, left_out: Iterable[LeftOut]) -> None:
    write_csv(path, list(_LEFT_OUT_COLUMNS), _left_out_rows(left_out))


def _left_out_rows(left_out: Iterable[LeftOut]) -> Iterator[tuple[object, ...]]:
    for case in left_out:
        why = case.reason, case.detail, case.reason.code
        yield *identity_cells(case.exam), case.side, case.cancer, case.table, *why


def _column_types(listing: Listing) -> ColumnTypes:
    """Take each column's type from its cells. An empty column has the type of its namesake, if it has one."""
    types = {}
    for position, name in enumerate(listing.header):
        cells = [row[position] for row in listing.rows if row[position] is not None]
        fitting = (kind for kind in (bool, int, date, str) if all(isinstance(cell, kind) for cell in cells))
        types[name] = (
            next(fitting, float) if cells else (_METRIC_COLUMNS | _LEFT_OUT_COLUMNS).get(name, float)
        )
    return types
