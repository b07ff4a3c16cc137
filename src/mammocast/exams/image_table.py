"""Image tables: one row for each file, with its patient, side, view and labels."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from mammocast.exams.codes import FileCode
from mammocast.exams.dicom.view import parse_orientation, parse_view
from mammocast.exams.exam import GivenFacts, Image, Kind, Laterality, Skipped, View
from mammocast.exams.reading import describe
from mammocast.exams.source import Source
from mammocast.notes import Note
from mammocast.tables.cells import choices, dates, is_missing, numbers
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.ids import identifiers
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.source import TableSource
from mammocast.tables.table import Table, read_table

LATERALITIES = {spelling: side for side in Laterality for spelling in (side.value, side.word)}
_DESCRIPTIONS = ("kind", "device", "birth_date", "pixel_spacing_mm", "patient_orientation")
_LABELS = ("pathology", "density", "dataset", "split_group")


@dataclass(frozen=True, slots=True)
class ImageRow:
    source: Source
    stated: GivenFacts
    other_view: str  # the view's name, if it is neither CC nor MLO

    def describe(self) -> Image | Skipped:
        if self.other_view:
            reason = Note(FileCode.OTHER_VIEW, f"view {self.other_view} is neither CC nor MLO")
            return Skipped(self.source, reason, self.stated.identity, self.stated.laterality)
        return describe(self.source, self.stated)


@dataclass(frozen=True)
class ImageTable:
    """A user's table of images.

    `rows` are in the order of `table`, whose label columns only training reads.
    """

    table: Table
    rows: list[ImageRow]


def file_beside(table: Table, file_path: str) -> Path:
    """Paths are relative to the table, or for a data frame to the working folder, and may use backslashes."""
    return table.path.parent / file_path.replace("\\", "/")


def read_image_table(
    source: TableSource, dialect: Dialect = PLAIN, also_expected: Collection[str] = ()
) -> ImageTable:
    """Read a table that lists images with their patients, sides and views.

    `also_expected` names further columns that the caller will read from the result's `table`.
    """
    table = read_table(
        source,
        required=("patient_id", "exam_id", "laterality", "view", "file_path"),
        optional=(*IDENTITY_COLUMNS, *_DESCRIPTIONS, *_LABELS, *also_expected),
        renames=dialect.columns,
        name="images",
    )
    patients, exams = (identifiers(table, name, required=True) for name in ("patient_id", "exam_id"))
    files = table.text("file_path", required=True)
    sides = choices(table, "laterality", LATERALITIES)
    kinds = choices(table, "kind", {kind.value: kind for kind in Kind})
    views = table.parse("view", lambda cell: None if is_missing(cell) else parse_view(cell))
    days, births = (
        dates(table, name, dialect.date_order, allow_placeholders=True)
        for name in ("exam_date", "birth_date")
    )
    spacings = numbers(table, "pixel_spacing_mm", low=0.005, high=2, unit="mm")
    orientations = table.parse(
        "patient_orientation", lambda cell: () if is_missing(cell) else parse_orientation(cell)
    )
    devices, accessions = table.text("device"), identifiers(table, "accession_number")

    rows = []
    first_use: dict[Path, int] = {}
    for index, file_path in enumerate(files):
        side_in_view, view = views[index] or (None, "")
        if side_in_view and sides[index] and side_in_view != sides[index]:
            raise table.error(index, "laterality and view name different breasts. Correct one.")
        is_standard = view in tuple(View)
        stated = GivenFacts(
            patient_id=patients[index],
            exam_id=exams[index],
            laterality=sides[index] or side_in_view,
            view=View(view) if is_standard else None,
            kind=kinds[index],
            device=devices[index],
            accession_number=accessions[index],
            exam_date=days[index],
            birth_date=births[index],
            pixel_spacing_mm=spacings[index],
            patient_orientation=orientations[index] or (),
        )
        rows.append(
            ImageRow(Source(file_path, file_beside(table, file_path)), stated, "" if is_standard else view)
        )
        first = first_use.setdefault(rows[index].source.path, index)
        if rows[first].stated != stated:
            raise table.error(index, f"row {table.row_numbers[first]} says other things of the same file.")
    return ImageTable(table, rows)
