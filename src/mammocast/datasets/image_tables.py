"""The tables that lie in a training cohort's folder, and the splits that they give."""

from collections.abc import Sequence
from dataclasses import replace

from mammocast.cohort.identities import NAMING_COLUMNS
from mammocast.cohort.splits import SPLIT_COLUMN, Split, split_column, splits_in
from mammocast.exams.exam import Identity
from mammocast.exams.image_table import file_beside
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource, path_of
from mammocast.tables.table import Table, read_table

IMAGES, BOXES, OUTCOMES, RISK_FACTORS = "images.csv", "boxes.csv", "outcomes.csv", "risk_factors.csv"


def table_in(source: TableSource) -> TableSource:
    """A folder stands for its `images.csv`, if it has one."""
    path = path_of(source)
    return path / IMAGES if path and (path / IMAGES).is_file() else source


def splits_beside(table: Table, exams: Sequence[Identity], dialect: Dialect) -> list[tuple[str, Split]]:
    """The patients' splits in the tables of outcomes, risk factors and boxes beside an image table."""
    splits: list[tuple[str, Split]] = []
    for path in filter(None, map(table.beside, (OUTCOMES, RISK_FACTORS, BOXES))):
        other = read_table(path, (), (*NAMING_COLUMNS, SPLIT_COLUMN, "file_path"), dialect.columns)
        if path.name == BOXES and split_column(other):
            other = _with_patients_of_files(other, table)
        splits += splits_in(other, exams, dialect.date_order)
    return splits


def _with_patients_of_files(boxes: Table, images: Table) -> Table:
    """A box whose file is in no row of the image table stands for a patient of its own."""
    files = (file_beside(images, name) for name in images.text("file_path"))
    owners = dict(zip(files, images.text("patient_id"), strict=True))
    patients = [owners.get(file_beside(boxes, name), name) for name in boxes.text("file_path")]
    return replace(boxes, columns=boxes.columns | {"patient_id": patients})
