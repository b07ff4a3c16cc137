"""Reading one file of any supported format: its header, and later its frames."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import Dataset

from mammocast.exams.codes import FileCode
from mammocast.exams.dicom.header import describe_dicom
from mammocast.exams.dicom.pixels import decode_dicom
from mammocast.exams.dicom.tags import SIGNATURE_BYTES, is_dicom, read_header
from mammocast.exams.errors import DamagedImageError, UnusableImageError
from mammocast.exams.exam import Image, Skipped, Stated
from mammocast.exams.picture_files import decode_picture, describe_picture, is_picture
from mammocast.exams.pixels.frame import Frame, FrameFilter
from mammocast.exams.source import Source
from mammocast.tables.suffixes import TABLE_SUFFIXES

MAX_FILE_BYTES = 8 * 2**30
_NOTHING_STATED = Stated()


def describe(source: Source, stated: Stated = _NOTHING_STATED) -> Image | Skipped:
    """Read the header alone. No content of the file makes this raise."""
    try:
        with _failures_as_reasons():
            return _describe(source, stated)
    except UnusableImageError as error:
        return Skipped(source, error.reason, stated.identity, stated.laterality)


def read_frames(image: Image, wanted: FrameFilter = lambda _number, _depth: True) -> Iterator[Frame]:
    """Decode the wanted frames one at a time, in the file's order."""
    with _failures_as_reasons(), image.source.open() as file:
        yield from decode_dicom(file, wanted) if image.is_dicom else [decode_picture(file)]


def read_dicom_header(source: Source) -> Dataset:
    with _failures_as_reasons(), source.open() as file:
        return read_header(file)


def _describe(source: Source, stated: Stated) -> Image | Skipped:
    if source.path.exists() and not source.path.is_file():
        raise UnusableImageError(
            FileCode.NOT_AN_IMAGE, "a folder that cannot be listed, or not an ordinary file"
        )
    if source.size_bytes() > MAX_FILE_BYTES:
        raise UnusableImageError(
            FileCode.OVER_LIMIT, f"larger than the limit of {MAX_FILE_BYTES // 2**30} GiB"
        )
    with source.open() as file:
        start = file.read(SIGNATURE_BYTES)
        file.seek(0)
        if is_dicom(start):
            return describe_dicom(file, source, stated)
        if is_picture(start):
            return describe_picture(file, source, stated)
    name = source.name.lower()
    if name.endswith(".zip"):
        if source.member:
            raise UnusableImageError(FileCode.UNSUPPORTED, "a zip inside a zip; unpack it")
        raise DamagedImageError("the zip cannot be opened")
    if name.endswith(TABLE_SUFFIXES):
        raise UnusableImageError(
            FileCode.NOT_AN_IMAGE, "not an image; if it is an image table, give it as an input itself"
        )
    is_finder_metadata = "__macosx/" in name or "/._" in name
    if not start or (name.endswith(".dcm") and not is_finder_metadata):
        raise DamagedImageError("no DICOM header" if start else "the file is empty")
    raise UnusableImageError(FileCode.NOT_AN_IMAGE, "not a DICOM or picture file")


@contextmanager
def _failures_as_reasons() -> Iterator[None]:
    """Parsers and codecs raise every kind of error on bad files, and one file must not stop a cohort."""
    try:
        yield
    except UnusableImageError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise DamagedImageError(f"cannot be opened ({error.strerror})") from error
    except Exception as error:
        raise DamagedImageError(f"{type(error).__name__}: {str(error)[:120]}") from error
