"""What `inspect` returns: an archive that can also be had as data frames."""

from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING, Literal

from mammocast.errors import MammocastError
from mammocast.exams.exam import Archive
from mammocast.tables.frames_out import as_pandas, typed_frame

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

TableName = Literal["images", "skipped"]

_IMAGE_COLUMNS = {
    **dict.fromkeys(("patient_id", "exam_id", "accession_number"), str),
    "exam_date": date,
    **dict.fromkeys(("file_path", "laterality", "view", "kind", "manufacturer", "device"), str),
    **dict.fromkeys(("rows", "columns", "frames"), int),
}
_SKIPPED_COLUMNS = dict.fromkeys(("file_path", "reason", "code"), str)


class Inventory(Archive):
    """The exams that the inputs hold, and the files that would be skipped."""

    def to_polars(self, table: TableName = "images") -> pl.DataFrame:
        """Give a polars frame with a row for each file of the exams' "images", or for each "skipped" file."""
        if table == "images":
            return typed_frame(_IMAGE_COLUMNS, self._image_rows())
        if table == "skipped":
            rows = ((file.source.name, file.reason, file.reason.code) for file in self.skipped)
            return typed_frame(_SKIPPED_COLUMNS, rows)
        raise MammocastError(f"There is no table {table!r}. Choose images or skipped.")

    def to_pandas(self, table: TableName = "images") -> pd.DataFrame:
        """Give the same table as a pandas frame."""
        return as_pandas(self.to_polars(table))

    def __repr__(self) -> str:
        return f"<Inventory: {len(self.exams):,} exams, {len(self.skipped):,} skipped files>"

    def _image_rows(self) -> Iterator[tuple[object, ...]]:
        for exam in self.exams:
            who = exam.identity
            ids = who.patient_id, who.exam_id, who.accession_number, who.exam_date
            for image in exam.images:
                facts = image.laterality, image.view, image.kind, image.manufacturer, image.device
                size = image.rows, image.columns, image.frames
                yield from ((*ids, source.name, *facts, *size) for source in image.sources)
