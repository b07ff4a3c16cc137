"""From what a user points at to exams, by headers alone."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from mammocast.errors import MammocastError
from mammocast.exams.codes import FileCode
from mammocast.exams.exam import Archive, Image, Skipped
from mammocast.exams.grouping import group_exams
from mammocast.exams.reading import describe
from mammocast.exams.source import Source, find_sources
from mammocast.notes import Note
from mammocast.progress import Progress, silent
from mammocast.spool import Spool, sorted_on_disk
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.suffixes import is_table_file

if TYPE_CHECKING:
    from mammocast.exams.image_table import ImageRow

Inputs = str | Path | Iterable[str | Path]

# Starting the processes takes about as long as reading this many headers.
_FILES_FOR_PROCESSES = 1500
_FILES_A_TASK = 200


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
    tables = {path.resolve(): path for path in paths if is_table_file(path)}
    files, skipped = _table_rows([*tables.values()], len(paths), dialect) if tables else (Spool(), [])
    loose = find_sources([path for path in paths if path.resolve() not in tables], exclude)
    # A file that a table describes is not read again from its folder.
    taken = chain(map(str, tables), (row.source.real_path for row in files))  # type: ignore[union-attr]
    files.extend(_each_once(loose, taken))
    return group_exams(chain(skipped, progress(_described(files), "reading headers", len(files))))


def _table_rows(
    tables: Sequence[Path], input_count: int, dialect: Dialect
) -> "tuple[Spool[ImageRow | Source], list[Skipped]]":
    from mammocast.exams.image_table import read_image_table
    from mammocast.tables.table import OtherTableError

    rows: Spool[ImageRow | Source] = Spool()
    others = {}
    for table in tables:
        try:
            for row in read_image_table(table, dialect).rows:
                rows.append(replace(row, source=replace(row.source, path=row.source.path.absolute())))
        except OtherTableError as error:
            others[table] = error
    # A shell's * brings notes and other tables along. They stop the run only if there is nothing else.
    if len(others) == input_count:
        raise next(iter(others.values()))
    return rows, [
        Skipped(Source.of(path), Note(FileCode.NOT_AN_IMAGE, f"not an image table: {error}"))
        for path, error in others.items()
    ]


def _each_once(sources: Iterable[Source], taken: Iterable[str]) -> Iterator[Source]:
    """Links may reach one file by several names, of which the first counts."""
    keyed = chain(((path, None) for path in taken), ((source.real_path, source) for source in sources))
    by_file = groupby(sorted_on_disk(keyed, itemgetter(0)), itemgetter(0))
    return (source for _, same in by_file if (source := next(same)[1]))


def _described(files: "Sequence[ImageRow | Source]") -> Iterator[Image | Skipped]:
    if len(files) < _FILES_FOR_PROCESSES:
        return iter(_describe(files))
    from joblib import Parallel, delayed

    pieces = (files[start : start + _FILES_A_TASK] for start in range(0, len(files), _FILES_A_TASK))
    processes = Parallel(n_jobs=-1, return_as="generator", batch_size=1)
    return chain.from_iterable(processes(map(delayed(_describe_quietly), pieces)))


def _describe(files: "Iterable[ImageRow | Source]") -> Iterable[Image | Skipped]:
    return (describe(file) if isinstance(file, Source) else file.describe() for file in files)


def _describe_quietly(files: "Iterable[ImageRow | Source]") -> list[Image | Skipped]:
    with warnings.catch_warnings(action="ignore"):  # pydicom's quote the value, which may be a name
        return list(_describe(files))
