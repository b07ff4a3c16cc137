"""Opening a DICOM header, and reading tags that may be absent or empty."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache, lru_cache
from typing import BinaryIO, cast

import pydicom
from pydicom import Dataset
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.multival import MultiValue
from pydicom.uid import UID, ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from mammocast.exams.dicom.limits import SKIPPED_BYTES, MeteredFile
from mammocast.exams.dicom.skimming import Skimmed, UnusualHeaderError

Header = Dataset | Skimmed

SIGNATURE_BYTES = 132
# Without a preamble, a file starts with group 0002 or 0008, in either byte order.
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_TEXT_REPRESENTATIONS = ("AS", "CS", "DA", "DS", "DT", "IS", "LO", "SH", "TM", "UI")
_PRINTABLE = re.compile(rb"[ -~]*\0?")


def is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM" or start.startswith(_FIRST_GROUPS)


def read_header(file: BinaryIO) -> Dataset:
    """Read up to the pixel data, and leave the file there. Large private values are passed over."""
    metered = cast(BinaryIO, MeteredFile(file))
    return pydicom.dcmread(metered, SKIPPED_BYTES, stop_before_pixels=True, force=True)


_representation = cache(dictionary_VR)
as_uid = lru_cache(maxsize=64)(UID)


def transfer_syntax(header: Header) -> UID:
    if stated := text(header.file_meta, "TransferSyntaxUID"):
        return as_uid(stated)
    implicit, little_endian = header.original_encoding  # type: ignore[union-attr]
    if implicit:
        return ImplicitVRLittleEndian
    return ExplicitVRLittleEndian if little_endian else ExplicitVRBigEndian


def texts(dataset: Header, keyword: str) -> list[str]:
    joined = text(dataset, keyword)
    return joined.split("\\") if joined else []


def text(dataset: Header, keyword: str) -> str:
    """The tag's values with backslashes between them. Empty if the tag is absent."""
    tag = keyword_dict[keyword]
    if isinstance(dataset, Skimmed):
        if not (skimmed := dataset.values.get(tag)):
            return ""
        if isinstance(skimmed, bytes) and (plain := _plain_text(tag, skimmed)) is not None:
            return plain
        if isinstance(skimmed, bytes) and len(skimmed) == 2 and _representation(tag) == "US":
            return str(int.from_bytes(skimmed, "little"))
        raise UnusualHeaderError
    if (element := dataset.get_item(tag, keep_deferred=True)) is None:
        return ""
    raw = element.value
    if element.is_raw and isinstance(raw, bytes) and (plain := _plain_text(tag, raw)) is not None:
        return plain
    value = dataset.get(keyword)
    values = [] if value is None else value if isinstance(value, MultiValue | list) else [value]
    return "\\".join(str(item).strip() for item in values)


@lru_cache(maxsize=1024)  # Most values are the same in file after file.
def _plain_text(tag: int, raw: bytes) -> str | None:
    """pydicom's conversion takes longer than reading the file. ASCII means the same in any character set."""
    if not (_representation(tag) in _TEXT_REPRESENTATIONS and _PRINTABLE.fullmatch(raw)):
        return None
    plain = raw.decode().strip("\0 ")
    return "\\".join(map(str.strip, plain.split("\\"))) if "\\" in plain else plain


def undecoded(dataset: Header, keyword: str) -> bytes:
    """A text value in the file's own character set."""
    if isinstance(dataset, Skimmed):
        value = dataset.values.get(keyword_dict[keyword])
    else:
        value = element.value if (element := dataset.get_item(keyword)) else None
    return value if isinstance(value, bytes) else str(value or "").encode()


def number(dataset: Header, keyword: str) -> float | None:
    """The tag's first value."""
    first = text(dataset, keyword).partition("\\")[0]
    return float(first) if first else None


def whole_number(dataset: Header, keyword: str) -> int:
    """Zero if the tag is absent."""
    return int(number(dataset, keyword) or 0)


def day_of(dataset: Header, keyword: str) -> date | None:
    try:
        return date.fromisoformat(text(dataset, keyword).replace(".", ""))
    except ValueError:
        return None


def items[H: Header](dataset: H, keyword: str) -> list[H]:
    tag = keyword_dict[keyword]
    if isinstance(dataset, Skimmed):
        return cast("list[H]", dataset.items_of(tag))
    return list(dataset[tag].value or ()) if tag in dataset else []


def new_item(**tags: object) -> Dataset:
    item = Dataset()
    for keyword, value in tags.items():
        setattr(item, keyword, value)
    return item


def frame_count(header: Header) -> int:
    return int(number(header, "NumberOfFrames") or 1)


def frame_scopes[H: Header](header: H, macro: str, frame_index: int = 0) -> Iterator[H]:
    """Where a frame's tags may stand, most specific first: its own group, the shared one, the top."""
    own = items(header, "PerFrameFunctionalGroupsSequence")[frame_index : frame_index + 1]
    for group in own + items(header, "SharedFunctionalGroupsSequence"):
        yield from items(group, macro)
    yield header
