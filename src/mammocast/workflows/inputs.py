"""From what a user points at to exams, by headers alone."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mammocast.cohort.dialect import PLAIN, Dialect
from mammocast.cohort.images import ImageRow, read_image_table
from mammocast.cohort.tables import OtherTableError
from mammocast.errors import MammocastError
from mammocast.exams.exam import Archive, Image, Skipped
from mammocast.exams.grouping import group_exams
from mammocast.exams.reading import TABLE_SUFFIXES, describe
from mammocast.exams.source import Source, find_sources
from mammocast.progress import Progress, silent

Inputs = str | Path | Iterable[str | Path]


def as_paths(inputs: Inputs) -> list[Path]:
    paths = [Path(one) for one in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    for path in paths:
        if not path.exists():
            raise MammocastError(f"{path} does not exist. Check the path.")
    return paths


def inspect(
    inputs: Inputs, *, exclude: Path | None = None, dialect: Dialect = PLAIN, progress: Progress = silent
) -> Archive:
    """Group DICOM files, folders, zips and image tables into exams. No pixels are read."""
    paths = as_paths(inputs)
    tables = {
        path.resolve(): path for path in paths if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES
    }
    rows: list[ImageRow] = []
    other_tables = {}
    for table in tables.values():
        try:
            rows += read_image_table(table, dialect).rows
        except OtherTableError as error:
            other_tables[table] = error
    # A shell's * brings notes and other tables along. They stop the run only if there is nothing else.
    if other_tables and len(other_tables) == len(paths):
        raise next(iter(other_tables.values()))
    skipped = [
        Skipped(Source(str(path), path), f"not an image table: {error}")
        for path, error in other_tables.items()
    ]
    # A file that a table describes is not read again from its folder.
    seen = {*map(str, tables), *(os.path.realpath(row.source.path) for row in rows)}
    loose = _unseen(find_sources([path for path in paths if path.resolve() not in tables], exclude), seen)
    files: list[ImageRow | Source] = [*rows, *loose]
    return group_exams([*skipped, *map(_describe, progress(files, "reading headers", len(files)))])


def _unseen(sources: Iterable[Source], seen: set[str]) -> Iterator[Source]:
    for source in sources:
        real_path = os.path.realpath(source.path) + source.member
        if real_path not in seen:
            seen.add(real_path)
            yield source


def _describe(file: ImageRow | Source) -> Image | Skipped:
    return file.describe() if isinstance(file, ImageRow) else describe(file)
