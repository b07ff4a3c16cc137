"""Limits on what pydicom may read, which itself believes every length that a file claims."""

import io
import zlib
from types import SimpleNamespace
from typing import BinaryIO, cast

from pydicom.filereader import read_dataset

from mammocast.exams.codes import FileCode
from mammocast.exams.errors import UnusableImageError

# A volume of 1,000 frames has a header of about 2 MB. Values larger than `SKIPPED_BYTES` are not read.
MAX_HEADER_BYTES = 32 * 2**20
SKIPPED_BYTES = 4_000_000
MAX_INFLATED_BYTES = 2**30
# So that a header of nothing but empty items meets the limit too.
_BYTES_A_READ = 64


class MeteredFile:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._bytes_left = file, MAX_HEADER_BYTES
        self.seek, self.tell, self.name = file.seek, file.tell, getattr(file, "name", None)

    def read(self, size: int = -1) -> bytes:
        if size < 0:  # pydicom asks for all the rest only to inflate it
            return _checked_deflated(self._file.read(MAX_INFLATED_BYTES))
        content = self._file.read(min(size, MAX_HEADER_BYTES))
        self._bytes_left -= len(content) + _BYTES_A_READ
        if self._bytes_left < 0:
            raise UnusableImageError(
                FileCode.OVER_LIMIT, f"its header is over the limit of {MAX_HEADER_BYTES // 2**20} MiB"
            )
        return content


def with_capped_reads(file: BinaryIO) -> BinaryIO:
    """Python sets aside as much as it is asked to read, and a damaged fragment may claim 4 GiB."""
    capped = SimpleNamespace(
        read=lambda size: file.read(min(size, MAX_INFLATED_BYTES)), seek=file.seek, tell=file.tell
    )
    return cast(BinaryIO, capped)


def _checked_deflated(content: bytes) -> bytes:
    inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, MAX_INFLATED_BYTES)
    if len(inflated) == MAX_INFLATED_BYTES:
        raise UnusableImageError(
            FileCode.OVER_LIMIT, f"it inflates to over the limit of {MAX_INFLATED_BYTES // 2**30} GiB"
        )
    read_dataset(MeteredFile(io.BytesIO(inflated)), False, True, defer_size=SKIPPED_BYTES)  # type: ignore[arg-type]
    return content
