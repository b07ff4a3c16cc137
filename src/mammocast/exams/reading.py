"""Reading one file of any supported format: its header, and later its frames."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import BinaryIO

from pydicom import Dataset

from mammocast.exams.codes import FileCode
from mammocast.exams.dicom.header import describe_dicom
from mammocast.exams.dicom.pixels import decode_dicom
from mammocast.exams.dicom.skimming import skim_header
from mammocast.exams.dicom.tags import SIGNATURE_BYTES, is_dicom, read_header, transfer_syntax
from mammocast.exams.errors import DamagedImageError, UnusableImageError
from mammocast.exams.exam import GivenFacts, Image, Skipped
from mammocast.exams.picture_files import decode_picture, describe_picture, is_picture
from mammocast.exams.pixels.frame import Frame, FrameFilter
from mammocast.exams.source import Source
from mammocast.tables.suffixes import TABLE_SUFFIXES

MAX_FILE_BYTES = 8 * 2**30
_NOTHING_STATED = GivenFacts()
_BAD_HEADER = "the header is cut short or cannot be understood"
_BAD_PIXELS = "the pixel data is cut short or cannot be decoded"


def describe(source: Source, stated: GivenFacts = _NOTHING_STATED) -> Image | Skipped:
    """Read the header alone. No content of the file makes this raise."""
    return _skimmed(source, stated) or describe_with_header(source, stated)[0]


def _skimmed(source: Source, stated: GivenFacts) -> Image | Skipped | None:
    """Describe an ordinary DICOM file quickly. None leaves it to pydicom, which also finds what is wrong."""
    with suppress(Exception):
        _require_ordinary_file(source)
        with source.open() as file:
            pinned = source.pinned_to(file)
            return describe_dicom(*skim_header(file), pinned, stated)
    return None


def describe_with_header(
    source: Source, stated: GivenFacts = _NOTHING_STATED
) -> tuple[Image | Skipped, Dataset | None]:
    """Describe a file as `describe` does, and return its DICOM header too if that can be parsed."""
    header = None
    try:
        with _failures_as_reasons(_BAD_HEADER):
            _require_ordinary_file(source)
            with source.open() as file:
                start = file.read(SIGNATURE_BYTES)
                file.seek(0)
                pinned = source.pinned_to(file)
                if is_dicom(start):
                    header = read_header(file)
                    return describe_dicom(header, file.tell(), pinned, stated), header
                if is_picture(start):
                    return describe_picture(file, pinned, stated), None
            raise _why_no_image(source, start)
    except UnusableImageError as error:
        return Skipped(source, error.reason, stated.identity, stated.laterality, stated.view), header


def read_frames(image: Image, wanted: FrameFilter = lambda _number, _depth: True) -> Iterator[Frame]:
    """Decode the wanted frames one at a time, in the order of their numbers."""
    for depth, part in enumerate(image.slices):
        if wanted(depth + 1, depth):
            (frame,) = read_frames(replace(image, source=part.source, slices=()))
            yield replace(frame, number=depth + 1, depth=depth)
    if not image.slices:
        with _opened(image.source, _BAD_PIXELS) as file:
            for frame in decode_dicom(file, wanted) if image.is_dicom else [decode_picture(file)]:
                _require_unchanged(image.source, file)  # it may have been rewritten while it was decoded
                yield frame


def read_dicom_header(source: Source) -> Dataset:
    with _opened(source, _BAD_HEADER) as file:
        return read_header(file)


def pixel_digest(image: Image) -> str:
    """A hash of the pixel data as it is stored, without decoding it."""
    digest = hashlib.sha256()
    for source in image.sources:
        with _opened(source, _BAD_PIXELS) as file:
            if image.is_dicom and transfer_syntax(read_header(file)).is_deflated:
                file.seek(0)
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()


@contextmanager
def _opened(source: Source, failure: str) -> Iterator[BinaryIO]:
    """Open the file, provided that it is still the one whose header was read."""
    with _failures_as_reasons(failure), source.open() as file:
        _require_unchanged(source, file)
        yield file


def _require_unchanged(source: Source, file: BinaryIO) -> None:
    if source.version and source.version != source.version_of(file):
        raise UnusableImageError(
            FileCode.CHANGED, "the file changed after its header was read; score it again"
        )


def _require_ordinary_file(source: Source) -> None:
    if not source.path.is_file() and source.path.exists():
        raise UnusableImageError(
            FileCode.NOT_AN_IMAGE, "a folder that cannot be listed, or not an ordinary file"
        )
    if source.size_bytes() > MAX_FILE_BYTES:
        raise UnusableImageError(
            FileCode.OVER_LIMIT, f"larger than the limit of {MAX_FILE_BYTES // 2**30} GiB"
        )


def _why_no_image(source: Source, start: bytes) -> UnusableImageError:
    name = source.name.lower()
    if name.endswith(".zip"):
        if source.member:
            return UnusableImageError(FileCode.UNSUPPORTED, "a zip inside a zip; unpack it")
        return DamagedImageError("the zip cannot be opened")
    if name.endswith(TABLE_SUFFIXES):
        return UnusableImageError(
            FileCode.NOT_AN_IMAGE, "not an image; if it is an image table, give it as an input itself"
        )
    is_finder_metadata = "__macosx/" in name or "/._" in name
    if not start or (name.endswith(".dcm") and not is_finder_metadata):
        return DamagedImageError("no DICOM header" if start else "the file is empty")
    return UnusableImageError(FileCode.NOT_AN_IMAGE, "not a DICOM or picture file")


@contextmanager
def _failures_as_reasons(failure: str) -> Iterator[None]:
    """Parsers and codecs raise every kind of error on bad files, and one file must not stop a cohort."""
    try:
        yield
    except UnusableImageError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise DamagedImageError(f"cannot be opened ({error.strerror})") from error
    except MemoryError as error:
        raise DamagedImageError("there was not enough memory to read it") from error
    except Exception as error:
        disk_fault = isinstance(error, OSError) and error.strerror
        raise DamagedImageError(f"cannot be read ({disk_fault})" if disk_fault else failure) from error
