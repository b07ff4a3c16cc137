"""The tables that lie in a training cohort's folder, and the splits that they give."""

from collections.abc import Sequence

from mammocast.cohort.identities import NAMING_COLUMNS
from mammocast.cohort.splits import SPLIT_COLUMN, Split, splits_in
from mammocast.exams.exam import Identity
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource, path_of
from mammocast.tables.table import Table, read_table

IMAGES, BOXES, OUTCOMES, RISK_FACTORS = "images.csv", "boxes.csv", "outcomes.csv", "risk_factors.csv"


def table_in(source: TableSource) -> TableSource:
    """A folder stands for its `images.csv`, if it has one."""
    path = path_of(source)
    return path / IMAGES if path and (path / IMAGES).is_file() else source


def splits_beside(table: Table, exams: Sequence[Identity], dialect: Dialect) -> list[tuple[str, Split]]:
    """The patients' splits in the `outcomes.csv` that lies beside an image table."""
    if not (path := table.beside(OUTCOMES)):
        return []
    outcomes = read_table(path, (), (*NAMING_COLUMNS, SPLIT_COLUMN), dialect.columns)
    return list(splits_in(outcomes, exams, dialect.date_order))
