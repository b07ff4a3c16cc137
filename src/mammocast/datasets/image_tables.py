"""What both kinds of training read from an image table: its exams, and its patients' splits."""

from collections.abc import Sequence
from dataclasses import replace

from mammocast.cohort.identities import NAMING_COLUMNS
from mammocast.cohort.splits import SPLIT_COLUMN, Split, splits_in
from mammocast.exams.exam import Archive, Identity
from mammocast.exams.grouping import group_exams
from mammocast.exams.image_table import ImageTable
from mammocast.progress import Progress, silent
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource, path_of
from mammocast.tables.table import Table, read_table

IMAGES, BOXES, OUTCOMES, RISK_FACTORS = "images.csv", "boxes.csv", "outcomes.csv", "risk_factors.csv"


def table_in(source: TableSource) -> TableSource:
    """A folder stands for its `images.csv`, if it has one."""
    path = path_of(source)
    return path / IMAGES if path and (path / IMAGES).is_file() else source


def exams_of(images: ImageTable, progress: Progress = silent) -> Archive:
    """Read the listed files' headers, and group them into exams as `predict` would."""
    rows = [replace(row, source=replace(row.source, path=row.source.path.absolute())) for row in images.rows]
    return group_exams(row.describe() for row in progress(rows, "reading headers", len(rows)))


def splits_beside(table: Table, exams: Sequence[Identity], dialect: Dialect) -> list[tuple[str, Split]]:
    """The patients' splits in the `outcomes.csv` that lies beside an image table."""
    if not (path := table.beside(OUTCOMES)):
        return []
    outcomes = read_table(path, (), (*NAMING_COLUMNS, SPLIT_COLUMN), dialect.columns)
    return list(splits_in(outcomes, exams, dialect.date_order))
