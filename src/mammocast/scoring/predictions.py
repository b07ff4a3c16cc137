"""What `predict` returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain
from typing import TYPE_CHECKING, Literal, get_args

from mammocast.errors import MammocastError
from mammocast.exams.exam import Skipped
from mammocast.exams.result_files import SKIPPED
from mammocast.exams.results import Box, Equipment, ExamResult
from mammocast.models.card import ModelCard
from mammocast.models.tasks import TASKS
from mammocast.reports.pages import environment
from mammocast.reports.tables import RESULT_TABLES, SKIPPED_COLUMNS, Row, exam_columns, exam_row, skipped_row
from mammocast.tables.frames_out import as_pandas, typed_frame

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

TableName = Literal["exam_scores", "image_scores", "findings", "further_findings", "skipped"]

_COLUMN_TYPES: dict[type, tuple[str, ...]] = {
    str: ("marked_side", "marked_quadrant"),
    float: (
        *(column for task in TASKS.values() for column in task.columns),
        "score",
        *Box._fields,
        "size_mm",
        "nipple_distance_mm",
    ),
    bool: (*(task.flag_column for task in TASKS.values()), "marked", "in_both_views"),
    int: ("views_scored", "age_years", "frame", "lesion"),
    date: ("exam_date",),
}
_EXAMS_SHOWN = 10
_NOT_SHOWN = ("exam_id", "study_uids", "note_codes", "models", *Equipment._fields)


@dataclass(frozen=True)
class Predictions:
    """The results of scoring a cohort. Every input file is in one exam's `images`, or in `skipped`.

    Attributes:
        exams: A result for each exam, ordered by patient and exam id.
        skipped: The files that no model used, each with its reason.
        cards: The cards of the models that were run.
        warnings: What the user should know of the run as a whole.
        reused: How many exams kept the result that an earlier run had left in the output folder.
    """

    exams: Sequence[ExamResult]
    skipped: Sequence[Skipped]
    cards: tuple[ModelCard, ...]
    warnings: tuple[str, ...]
    reused: int = 0

    def to_polars(self, table: TableName = "exam_scores") -> pl.DataFrame:
        """Give one of the result tables as a polars frame, with the columns of the file of that name.

        Args:
            table: "exam_scores", "image_scores", "findings", "further_findings" or "skipped".

        Returns:
            A frame in which ids are text, days are dates, flags are Boolean, and what is missing is null.

        Example:
            ```python
            flagged = predictions.to_polars().filter("flagged")
            ```
        """
        if (name := f"{table}.csv") == SKIPPED:
            return _as_frame(SKIPPED_COLUMNS, map(skipped_row, self.skipped))
        if name not in RESULT_TABLES:
            raise MammocastError(
                f"There is no table {table!r}. Choose among {', '.join(get_args(TableName))}."
            )
        columns, rows_of = RESULT_TABLES[name]
        return _as_frame(columns(self.cards), chain.from_iterable(map(rows_of, self.exams)))

    def to_pandas(self, table: TableName = "exam_scores") -> pd.DataFrame:
        """Give one of the result tables as a pandas frame. It takes the same names as `to_polars`."""
        return as_pandas(self.to_polars(table))

    def __repr__(self) -> str:
        """A summary. Jupyter asks for it beside the table, and every exam's fields would take gigabytes."""
        models = ", ".join(card.name for card in self.cards)
        return f"<Predictions by {models}: {len(self.exams):,} exams, {len(self.skipped):,} skipped files>"

    def _repr_html_(self) -> str:
        """What Jupyter shows: the first exams, without the columns that are empty for all of them."""
        rows = [exam_row(exam) for exam in self.exams[:_EXAMS_SHOWN]]
        filled = (name for name in exam_columns(self.cards) if any(row.get(name) is not None for row in rows))
        return (
            environment()
            .get_template("notebook/predictions.html")
            .render(predictions=self, rows=rows, columns=[name for name in filled if name not in _NOT_SHOWN])
        )


def _as_frame(columns: Sequence[str], rows: Iterable[Row]) -> pl.DataFrame:
    types = {column: _type_of(column) for column in columns}
    return typed_frame(types, ([row.get(column) for column in columns] for row in rows))


def _type_of(column: str) -> type:
    """A further model's column has the type of the column whose name it extends. The first match counts."""
    return next((kind for kind, names in _COLUMN_TYPES.items() if column.startswith(names)), str)
