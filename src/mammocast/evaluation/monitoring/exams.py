"""The exams to be monitored, as columns, from a table of results or from its rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammocast.errors import MammocastError
from mammocast.models.tasks import TASKS, Task
from mammocast.stats.arrays import Floats
from mammocast.tables.cells import flags, numbers
from mammocast.tables.date_cells import dates
from mammocast.tables.dialect import Dialect
from mammocast.tables.missing import is_missing
from mammocast.tables.source import TableSource
from mammocast.tables.table import read_table

GROUP_COLUMNS = ("device", "station", "software_version")
# The number that stands for each task.
SCORE_COLUMNS: dict[Task, str] = {"detection": "detection_score", "risk": TASKS["risk"].columns[-1]}
_FLAG_COLUMNS = tuple(task.flag_column for task in TASKS.values())
_TEXT_COLUMNS = (*GROUP_COLUMNS, "models")
_ID_COLUMNS = ("patient_id", "exam_id")
# Anonymisers write dates such as 1900-01-01, which is long before digital mammography.
_FIRST_TRUE_DAY = np.datetime64("1980-01-01")
_PLACEHOLDER = re.compile(r"(0\d{3}|1[0-8]\d\d|190[01])-")


@dataclass(frozen=True, eq=False)
class Labels:
    """A text column, as its distinct `names` and each exam's position among them."""

    names: list[str]
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, cells: Sequence[str]) -> Labels:
        positions = {name: position for position, name in enumerate(sorted(set(cells)))}
        return cls([*positions], np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells)))

    @property
    def are_stated(self) -> NDArray[np.bool_]:
        """For each exam, whether its cell is filled."""
        return np.array([*map(bool, self.names)], bool)[self.codes]

    def among(self, exams: NDArray[np.intp]) -> list[str]:
        """The names that any of these exams has."""
        return [self.names[code] for code in np.unique(self.codes[exams])]


@dataclass(frozen=True, eq=False)
class MonitoredExams:
    """The exams that have a date. In `values`, flags are 0 or 1, and NaN stands for an empty cell."""

    days: NDArray[np.datetime64]
    labels: dict[str, Labels]
    values: dict[str, Floats]
    undated: int

    @classmethod
    def from_table(cls, source: TableSource, dialect: Dialect) -> MonitoredExams:
        wanted = (*_ID_COLUMNS, *SCORE_COLUMNS.values(), *_FLAG_COLUMNS, *_TEXT_COLUMNS)
        table = read_table(source, ["exam_date"], wanted, dialect.columns, keep_others=False, name="results")
        if not any(column in table for column in SCORE_COLUMNS.values()):
            raise MammocastError(
                f"{table.path} has neither {' nor '.join(SCORE_COLUMNS.values())}. Give predict's results."
            )
        columns: dict[str, Sequence[Any]] = {name: table.text(name) for name in _ID_COLUMNS}
        columns |= {
            name: table.parse(name, lambda cell: cell * (not is_missing(cell))) for name in _TEXT_COLUMNS
        }
        columns |= {name: numbers(table, name) for name in SCORE_COLUMNS.values()}
        columns |= {name: flags(table, name) for name in _FLAG_COLUMNS}
        days = ["" if _PLACEHOLDER.match(cell) else cell for cell in table.text("exam_date")]
        dated = replace(table, columns=table.columns | {"exam_date": days})
        columns["exam_date"] = dates(dated, "exam_date", dialect.date_order)
        return cls._from_columns(columns)

    @classmethod
    def from_rows(cls, rows: Iterable[Mapping[str, Any]]) -> MonitoredExams:
        """Build from rows of `exam_scores.csv` whose cells are typed already. Dates may be ISO text."""
        names = ("exam_date", *_ID_COLUMNS, *SCORE_COLUMNS.values(), *_FLAG_COLUMNS, *_TEXT_COLUMNS)
        columns: dict[str, list[Any]] = {name: [] for name in names}
        for row in rows:
            for name, cells in columns.items():
                cells.append(row.get(name))
        return cls._from_columns(columns)

    @classmethod
    def _from_columns(cls, columns: Mapping[str, Sequence[Any]]) -> MonitoredExams:
        days = np.array([_as_day(day) for day in columns["exam_date"]], "datetime64[D]")
        # An exam that is listed twice, as in overlapping exports, would narrow the limits.
        keys = zip(*(columns[name] for name in (*_ID_COLUMNS, "exam_date")), strict=True)
        rows = np.array(
            sorted({key if key[1] else row: row for row, key in enumerate(keys)}.values()), np.intp
        )
        dated = rows[days[rows] >= _FIRST_TRUE_DAY]
        return cls(
            days=days[dated],
            labels={
                name: Labels.of([columns[name][row] or "" for row in dated.tolist()])
                for name in _TEXT_COLUMNS
            },
            values={
                name: np.array(columns[name], np.float64)[dated]
                for name in (*SCORE_COLUMNS.values(), *_FLAG_COLUMNS)
            },
            undated=len(rows) - len(dated),
        )

    def is_unscored(self, task: Task) -> Floats:
        """1 where the task's model gave no number, 0 where it gave one, and NaN where it was not run."""
        is_empty, models = np.isnan(self.values[SCORE_COLUMNS[task]]), self.labels["models"]
        was_run = np.zeros(len(models.names), bool)
        was_run[models.codes[~is_empty]] = True
        was_run |= np.array([f"{task}:" in name for name in models.names], bool)
        return np.where(was_run[models.codes], is_empty, np.nan)


def _as_day(day: date | str | None) -> str:
    return str(day or "NaT")
