"""Writing files and folders so that a reader never meets half of one."""

import csv
import hashlib
import io
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from mammocast.errors import MammocastError

# A spreadsheet runs a cell that starts with one of these. The apostrophe guards itself, so that
# `unguard_text` can undo the guard exactly.
_GUARDED_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path beside `target`. The file or folder made there takes its place on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        yield draft
        if draft.is_file():
            sync(draft)
        elif draft.is_dir() and target.is_dir():
            target.rmdir()  # only an empty folder may be replaced, and Windows will not even do that
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Make a file's content, or a folder's list of names, survive a power cut."""
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder, and journals its names
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_csv(target: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. None is an empty cell, floats keep eight digits, and text stays text."""
    with (
        atomic_path(target) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        write_rows(file, chain([header], rows))


def write_rows(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def csv_lines(columns: Sequence[str], records: Iterable[Mapping[str, object]]) -> Iterator[bytes]:
    """Yield the table that `write_csv` would write, in pieces for an HTTP response."""

    def line(cells: Iterable[object]) -> str:
        write_rows(text := io.StringIO(), [cells])
        return text.getvalue()

    return in_pieces(map(line, chain([columns], (map(record.get, columns) for record in records))))


def in_pieces(texts: Iterator[str]) -> Iterator[bytes]:
    """Join many lines into each piece, since sending a piece costs a change of thread."""
    while some := list(islice(texts, 2000)):
        yield "".join(some).encode(errors="backslashreplace")


def read_csv_columns(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Read back a table exactly as `write_csv` wrote it. Users' tables need `tables.table`."""
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file, restval=""):
            yield tuple(unguard_text(row[column]) for column in columns)


def unguard_text(cell: str) -> str:
    """Undo the apostrophe that `write_csv` puts before text which a spreadsheet would run."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_GUARDED_STARTS) else cell


def require_new_folder(folder: Path) -> None:
    """Refuse an output folder that already holds something."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MammocastError(f"{folder} already exists and is not an empty folder. Choose a new folder.")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, float):
        return f"{value:.8g}"
    if isinstance(value, str) and value.startswith(_GUARDED_STARTS):
        return f"'{value}"
    return value


def short_hash(*facts: object) -> str:
    """Hash the `repr` of these values into a name that changes whenever one of them does."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The system frees the lock if this process dies."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise MammocastError(
            f"Another run is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    with lock:
        yield
