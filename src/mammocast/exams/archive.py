"""From what a user points at to exams."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from pydicom import Dataset

from mammocast.errors import MammocastError
from mammocast.exams.codes import FileCode
from mammocast.exams.exam import Archive, Image, Skipped
from mammocast.exams.grouping import group_exams
from mammocast.exams.in_memory import ArrayImage, describe_in_memory
from mammocast.exams.inventory import Inventory
from mammocast.exams.reading import describe
from mammocast.exams.source import Source, find_sources
from mammocast.notes import Note
from mammocast.progress import Progress, silent
from mammocast.spool import Spool, sorted_on_disk
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource, is_frame, path_of
from mammocast.tables.suffixes import is_table_file

if TYPE_CHECKING:
    from mammocast.exams.image_table import ImageRow

Input = TableSource | Dataset | ArrayImage
Inputs = Input | Iterable[Input]

# Starting the processes takes about as long as reading this many headers.
_FILES_FOR_PROCESSES = 5000
_FILES_A_TASK = 200


def as_inputs(inputs: Inputs) -> list[Input]:
    """List the inputs, whether one or many were given. Each path becomes a `Path` that exists."""
    is_picture = len(getattr(inputs, "shape", ())) > 1  # A column of paths has a shape too.
    is_single = isinstance(inputs, str | PathLike | Dataset) or is_frame(inputs) or is_picture
    listed: list[Input] = []
    for given in inputs if isinstance(inputs, Iterable) and not is_single else [inputs]:
        # As a table, an inventory lacks the skipped files, which may show the other breast.
        if isinstance(given, Inventory):
            raise MammocastError("What `inspect` returned is no input. Give the inputs that it was given.")
        if (path := path_of(given)) and not path.exists():
            raise MammocastError(f"{path} does not exist. Check the path.")
        if not (path or isinstance(given, Dataset | ArrayImage) or is_frame(given)):
            raise MammocastError(
                f"An input of the type {type(given).__name__} cannot be read. Give paths, data frames, "
                "pydicom data sets, or arrays as mammocast.ArrayImage, with their patient, side and view."
            )
        listed.append(path or cast(Input, given))
    return listed


def paths_among(inputs: Iterable[Input]) -> list[Path]:
    return [path for given in inputs if (path := path_of(given))]


def as_paths(inputs: Inputs) -> list[Path]:
    """List the inputs as paths, for callers that take only files and folders."""
    listed = as_inputs(inputs)
    if len(paths := paths_among(listed)) < len(listed):
        raise MammocastError("Only the paths of files and folders can be given here.")
    return paths


def inspect(
    inputs: Inputs, *, exclude: Path | None = None, dialect: Dialect = PLAIN, progress: Progress = silent
) -> Inventory:
    """Find the exams among the inputs, and the files that would be skipped, without scoring anything.

    Pixels are read only to tell a copy from a repeat, so what is wrong with a picture shows in `predict`.

    Args:
        inputs: DICOM files, folders, zips, image tables as files or data frames, pydicom data sets and
            `ArrayImage`s, alone or in a list.
        exclude: A folder whose files are not read, such as the one that results go to.
        dialect: Your tables' column names and order of dates.
        progress: A function that wraps each long loop, to show its progress.

    Returns:
        The exams, in order of patient id and exam id, and every skipped file with its reason. Its
        `to_pandas()` and `to_polars()` list the images.

    Example:
        ```python
        for exam in mammocast.inspect("export/").exams:
            print(exam.identity.patient_id, [image.label for image in exam.images])
        ```
    """
    listed = as_inputs(inputs)
    paths, frames = paths_among(listed), [cast(TableSource, given) for given in listed if is_frame(given)]
    tables = {path.resolve(): path for path in paths if is_table_file(path)}
    files, skipped = _table_rows([*tables.values(), *frames], len(listed), dialect)
    loose = find_sources([path for path in paths if path.resolve() not in tables], exclude)
    # A file that a table describes is not read again from its folder.
    taken = chain(map(str, tables), (row.source.real_path for row in files))  # type: ignore[union-attr]
    files.extend(_each_once(loose, taken))
    in_memory = [
        describe_in_memory(given, position)
        for position, given in enumerate(listed)
        if isinstance(given, Dataset | ArrayImage)
    ]
    described = progress(_described(files), "reading headers", len(files))
    archive = group_exams(chain(skipped, in_memory, described))
    # Records on disk would not keep the content of images in memory alive.
    if in_memory:
        return Inventory(tuple(archive.exams), tuple(archive.skipped))
    return Inventory(archive.exams, archive.skipped)


def exams_of_rows(rows: Sequence[ImageRow], progress: Progress = silent) -> Archive:
    """The exams of an image table that has been read already."""
    files = Spool(map(_with_absolute_path, rows))
    return group_exams(progress(_described(files), "reading headers", len(files)))


def _with_absolute_path(row: ImageRow) -> ImageRow:
    return replace(row, source=replace(row.source, path=row.source.path.absolute()))


def _table_rows(
    tables: Sequence[TableSource], input_count: int, dialect: Dialect
) -> tuple[Spool[ImageRow | Source], list[Skipped]]:
    rows: Spool[ImageRow | Source] = Spool()
    if not tables:
        return rows, []
    from mammocast.exams.image_table import read_image_table  # it imports polars
    from mammocast.tables.errors import OtherTableError

    others = {}
    for table in tables:
        try:
            rows.extend(map(_with_absolute_path, read_image_table(table, dialect).rows))
        except OtherTableError as error:
            if not (path := path_of(table)):
                raise
            others[path] = error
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


def _described(files: Sequence[ImageRow | Source]) -> Iterator[Image | Skipped]:
    if len(files) < _FILES_FOR_PROCESSES:
        return iter(_describe(files))
    from joblib import Parallel, delayed

    pieces = (files[start : start + _FILES_A_TASK] for start in range(0, len(files), _FILES_A_TASK))
    processes = Parallel(n_jobs=-1, return_as="generator", batch_size=1)
    return chain.from_iterable(processes(map(delayed(_describe_quietly), pieces)))


def _describe(files: Iterable[ImageRow | Source]) -> Iterable[Image | Skipped]:
    return (describe(file) if isinstance(file, Source) else file.describe() for file in files)


def _describe_quietly(files: Iterable[ImageRow | Source]) -> list[Image | Skipped]:
    with warnings.catch_warnings(action="ignore"):  # pydicom's quote the value, which may be a name
        return list(_describe(files))
