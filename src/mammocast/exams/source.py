"""Finding input files in folders and zips, and opening them."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, cast

from mammocast.spool import sorted_on_disk


@dataclass(frozen=True, slots=True, order=True)
class Source:
    """A file, or a member of a zip. `name` is what result tables show as `file_path`."""

    name: str
    path: Path
    member: str = ""

    @classmethod
    def of(cls, path: Path) -> "Source":
        """Other processes and machines have another working folder."""
        return cls(str(path), path.absolute())

    @property
    def real_path(self) -> str:
        """The same for every link to the file."""
        return os.path.realpath(self.path) + self.member

    def open(self) -> BinaryIO:
        if self.member:
            return cast(BinaryIO, _archive(self.path).open(self.member))
        return self.path.open("rb")

    def size_bytes(self) -> int:
        return _archive(self.path).getinfo(self.member).file_size if self.member else self.path.stat().st_size

    @property
    def folder(self) -> Path:
        return (self.path / self.member).parent


def find_sources(paths: Iterable[Path], exclude: Path | None = None) -> Iterator[Source]:
    """Yield each file under `paths` once, following links, but nothing under the folder `exclude`.

    A folder or zip that cannot be opened is yielded itself, so that reading it reports why.
    """
    seen = {_inode(exclude)} if exclude and exclude.exists() else set()
    pending = [iter(sorted(paths))]
    while pending:
        if (path := next(pending[-1], None)) is None:
            pending.pop()
            continue
        try:
            inode = _inode(path)
            if inode in seen:
                continue
            if path.is_dir():
                seen.add(inode)
                pending.append(map(path.joinpath, sorted_on_disk(_names_in(path), str)))
            elif path.suffix.lower() == ".zip":
                seen.add(inode)
                members = sorted({info.filename for info in _archive(path).infolist() if not info.is_dir()})
                yield from (Source(f"{path}/{name}", path.absolute(), name) for name in members)
            else:
                yield Source.of(path)
        except (OSError, zipfile.BadZipFile, ValueError, NotImplementedError):
            yield Source.of(path)


def _names_in(folder: Path) -> Iterator[str]:
    with os.scandir(folder) as entries:
        yield from (entry.name for entry in entries)


def _inode(path: Path) -> tuple[int, int | str]:
    status = path.stat()
    # Some network file systems give every file the number zero.
    return status.st_dev, status.st_ino or os.path.realpath(path)


def _archive(path: Path) -> zipfile.ZipFile:
    status = path.stat()
    return _open_archive(path.absolute(), status.st_mtime_ns, status.st_size, os.getpid())


@lru_cache(maxsize=16)
def _open_archive(path: Path, *_version: int) -> zipfile.ZipFile:
    """Kept open, since parsing a zip's directory once per member would take quadratic time."""
    return zipfile.ZipFile(path)
