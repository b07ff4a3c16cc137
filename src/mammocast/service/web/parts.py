"""Multipart bodies and zips, streamed to files under names of our own, within limits."""

import errno
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from fastapi import HTTPException, Request
from python_multipart import MultipartParser
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect

from mammocast.service.inbox import MAX_FILES_A_STUDY, Inbox, NoRoomError

MAX_PARTS = MAX_FILES_A_STUDY
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
_CHUNK_BYTES = 2**20
_BYTES_BETWEEN_DISK_CHECKS = 2**26


@dataclass(frozen=True)
class Part:
    """One uploaded file or form field.

    `file_name` is the sender's, and is only ever shown. `fault` says why a part could not be unpacked.
    """

    field: str
    file_name: str
    path: Path
    fault: str = ""


def busy(reason: object) -> HTTPException:
    return HTTPException(503, f"There is no room now: {reason}. Try again later.", {"Retry-After": "60"})


class Upload:
    """The files of one request. They have a folder of their own, so that requests cannot mix."""

    def __init__(self, folder: Path, inbox: Inbox) -> None:
        self.parts: list[Part] = []
        self._folder, self._inbox = folder, inbox
        self._files = self._bytes = 0

    def new_path(self) -> Path:
        self._files += 1
        if self._files > MAX_PARTS:
            raise HTTPException(413, f"A request may hold {MAX_PARTS:,} files. Send fewer at a time.")
        return self._folder / str(self._files)

    def count(self, more_bytes: int) -> None:
        if (
            self._bytes + more_bytes
        ) // _BYTES_BETWEEN_DISK_CHECKS > self._bytes // _BYTES_BETWEEN_DISK_CHECKS:
            self._inbox.require_disk_space()
        self._bytes += more_bytes
        self.require_fit(self._bytes)

    def require_fit(self, size: int) -> None:
        if size > (limit := self._inbox.settings.limits.upload_bytes):
            raise HTTPException(
                413, f"A request may hold {limit:,} bytes, zips unpacked. Send less at a time."
            )

    def unpacked(self) -> Iterator[Part]:
        """The parts, with each zip's members in its place. A zip within a zip stays as it is."""
        for part in self.parts:
            if not part.file_name.lower().endswith(".zip"):
                yield part
                continue
            try:
                archive = zipfile.ZipFile(part.path)
            except _ZIP_ERRORS:
                yield replace(part, fault="the zip is damaged, and cannot be unpacked")
                continue
            with archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
                self.count(sum(member.file_size for member in members))  # zipfile reads no more than that
                for member, path in [(member, self.new_path()) for member in members]:
                    name = f"{part.file_name}/{member.filename}"
                    yield Part(part.field, name, path, self._extract(archive, member, path))

    def _extract(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> str:
        """Returns why it failed, if it did."""
        try:
            with archive.open(member) as source, path.open("wb") as target:
                while chunk := source.read(_CHUNK_BYTES):
                    self._inbox.require_disk_space()
                    target.write(chunk)
        except (*_ZIP_ERRORS, OSError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            return "it is damaged or encrypted within its zip, and cannot be unpacked"
        return ""


@asynccontextmanager
async def received(request: Request, media_type: str, inbox: Inbox) -> AsyncIterator[Upload]:
    """The files are deleted after the block, unless they have been moved."""
    given, options = parse_options_header(request.headers.get("Content-Type"))
    if given.decode("latin-1").lower() != media_type or not options.get(b"boundary"):
        raise HTTPException(415, f"The Content-Type must be {media_type}, with a boundary.")
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise HTTPException(415, "The body must not be compressed.")
    try:
        inbox.require_disk_space()
        with tempfile.TemporaryDirectory(dir=inbox.settings.incoming_folder) as folder:
            upload = Upload(Path(folder), inbox)
            upload.require_fit(int(request.headers.get("Content-Length", 0)))
            await _read(request, options[b"boundary"], upload)
            yield upload
    except (NoRoomError, OSError) as error:
        raise busy(error) from None


async def _read(request: Request, boundary: bytes, upload: Upload) -> None:
    name, value, disposition, ends = bytearray(), bytearray(), bytearray(), []
    file: BinaryIO

    def end_header() -> None:
        if name.lower() == b"content-disposition":
            disposition[:] = value
        name.clear()
        value.clear()

    def begin_data() -> None:
        nonlocal file
        _, options = parse_options_header(bytes(disposition))
        disposition.clear()
        field, file_name = (options.get(key, b"").decode(errors="replace") for key in (b"name", b"filename"))
        upload.parts.append(Part(field, file_name, upload.new_path()))
        file = open_files.enter_context(upload.parts[-1].path.open("wb"))

    def write(data: bytes, start: int, end: int) -> None:
        file.write(memoryview(data)[start:end])

    with ExitStack() as open_files:
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": lambda data, start, end: name.extend(data[start:end]),
                    "on_header_value": lambda data, start, end: value.extend(data[start:end]),
                    "on_header_end": end_header,
                    "on_headers_finished": begin_data,
                    "on_part_data": write,
                    "on_part_end": open_files.close,
                    "on_end": lambda: ends.append(True),
                },
            )
            async for chunk in _without_preamble(request.stream(), boundary):
                upload.count(len(chunk))
                parser.write(chunk)
        except ValueError, ClientDisconnect:
            ends.clear()
    if not ends:
        raise HTTPException(
            400, "The body is cut short, or is not multipart with the boundary that was given."
        )


async def _without_preamble(chunks: AsyncIterator[bytes], boundary: bytes) -> AsyncIterator[bytes]:
    """Text may precede the first boundary (RFC 2046 5.1.1), which older python-multipart refuses."""
    start, found = b"\n", -1
    async for chunk in chunks:
        if (found := (start := start + chunk).find(b"\n--" + boundary)) >= 0 or len(start) > _CHUNK_BYTES:
            break
    if found >= 0:
        yield start[found + 1 :]
        async for chunk in chunks:
            yield chunk
