"""Finding input files in folders and zips, and opening them."""

import io
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, ClassVar, cast
from weakref import WeakValueDictionary

from mammocast.errors import MammocastError
from mammocast.spool import sorted_on_disk

# pydantic, which writes results, leaves out the fields that have this metadata.
NEVER_STORED = {"exclude": True}
_SAMPLE_BYTES = 16_384


class Buffer:
    """The bytes of a file that exists only in memory. It is pickled by name, so they never reach the disk."""

    _alive: ClassVar[WeakValueDictionary[str, Buffer]] = WeakValueDictionary()

    def __init__(self, content: bytes) -> None:
        self.content, self.checksum, self._name = content, zlib.crc32(content), uuid.uuid4().hex
        self._alive[self._name] = self

    @classmethod
    def _named(cls, name: str) -> Buffer:
        if name not in cls._alive:
            raise MammocastError("Images in memory cannot be sent to another process. Save them as files.")
        return cls._alive[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return self._named, (self._name,)


@dataclass(frozen=True, slots=True, order=True)
class Source:
    """A file, a member of a zip, or a file's content in memory.

    Attributes:
        name: What result tables show as `file_path`.
        path: The file or the zip.
        member: The name within the zip.
        version: What `version_of` gave when the header was read. Later reads must find the same.
        buffer: The `Buffer` that holds the content, if it is in memory.
    """

    name: str
    path: Path
    member: str = ""
    version: str = field(default="", compare=False, metadata=NEVER_STORED)
    buffer: Any = field(default=None, repr=False, compare=False, metadata=NEVER_STORED)

    @classmethod
    def of(cls, path: Path) -> Source:
        """The path is made absolute, since other processes and machines have another working folder."""
        return cls(str(path), path.absolute())

    @classmethod
    def in_memory(cls, name: str, content: bytes) -> Source:
        return cls(name, Path("<memory>", name), buffer=Buffer(content))

    @property
    def real_path(self) -> str:
        """The same for every link to the file."""
        return os.path.realpath(self.path) + self.member

    @property
    def base_name(self) -> str:
        return PurePosixPath(self.name.replace("\\", "/")).name

    @property
    def folder(self) -> Path:
        return (self.path / self.member).parent

    def open(self) -> BinaryIO:
        if self.buffer:
            return io.BytesIO(self.buffer.content)
        if self.member:
            return cast(BinaryIO, _archive(self.path).open(self.member))
        return self.path.open("rb")

    def size_bytes(self) -> int:
        if self.buffer:
            return len(self.buffer.content)
        return _archive(self.path).getinfo(self.member).file_size if self.member else self.path.stat().st_size

    def version_of(self, file: BinaryIO) -> str:
        """A value that changes when the opened file is replaced or rewritten. Its position is kept."""
        if self.buffer:
            return f"{self.buffer.checksum}"
        if self.member:
            return f"{_archive(self.path).getinfo(self.member).CRC}"
        # Copying programs can keep a file's size and time, so its start and its middle are sampled too.
        status, position, checksum = os.fstat(file.fileno()), file.tell(), 0
        for start in (0, status.st_size // 2):
            file.seek(start)
            checksum = zlib.crc32(file.read(_SAMPLE_BYTES), checksum)
        file.seek(position)
        return f"{status.st_size} {status.st_mtime_ns} {checksum}"

    def pinned_to(self, file: BinaryIO) -> Source:
        return replace(self, version=self.version_of(file))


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
        except OSError, zipfile.BadZipFile, ValueError, NotImplementedError:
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
