"""Opening a DICOM header, and reading tags that may be absent or empty."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache, lru_cache
from typing import BinaryIO, cast

import pydicom
from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag
from pydicom.uid import UID, ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from mammocast.exams.dicom.limits import SKIPPED_BYTES, MeteredFile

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


as_uid = lru_cache(maxsize=64)(UID)


def transfer_syntax(header: Dataset) -> UID:
    if stated := text(header.file_meta, "TransferSyntaxUID"):
        return as_uid(stated)
    implicit, little_endian = header.original_encoding
    if implicit:
        return ImplicitVRLittleEndian
    return ExplicitVRLittleEndian if little_endian else ExplicitVRBigEndian


@cache
def _lookup(keyword: str) -> tuple[BaseTag, bool]:
    return Tag(keyword), dictionary_VR(keyword) in _TEXT_REPRESENTATIONS


def texts(dataset: Dataset, keyword: str) -> list[str]:
    tag, is_plain_text = _lookup(keyword)
    if (element := dataset.get_item(tag, keep_deferred=True)) is None:
        return []
    # pydicom's conversion takes longer than reading the file. ASCII means the same in every character set.
    raw = element.value
    if is_plain_text and element.is_raw and isinstance(raw, bytes) and _PRINTABLE.fullmatch(raw):
        plain = raw.decode().rstrip("\0 ")
        return [part.strip() for part in plain.split("\\")] if plain else []
    value = dataset.get(keyword)
    if value is None or value == "":
        return []
    return [str(item).strip() for item in (value if isinstance(value, MultiValue | list) else [value])]


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(texts(dataset, keyword))


def number(dataset: Dataset, keyword: str) -> float | None:
    """The tag's first value."""
    values = texts(dataset, keyword)
    return float(values[0]) if values and values[0] else None


def day_of(dataset: Dataset, keyword: str) -> date | None:
    try:
        return date.fromisoformat(text(dataset, keyword).replace(".", ""))
    except ValueError:
        return None


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    tag, _ = _lookup(keyword)
    return list(dataset[tag].value or ()) if tag in dataset else []


def new_item(**tags: object) -> Dataset:
    item = Dataset()
    for keyword, value in tags.items():
        setattr(item, keyword, value)
    return item


def frame_count(header: Dataset) -> int:
    return int(number(header, "NumberOfFrames") or 1)


def frame_scopes(header: Dataset, macro: str, frame_index: int = 0) -> Iterator[Dataset]:
    """Where a frame's tags may stand, most specific first: its own group, the shared one, the top."""
    own = items(header, "PerFrameFunctionalGroupsSequence")
    for group in (*own[frame_index : frame_index + 1], *items(header, "SharedFunctionalGroupsSequence")):
        yield from items(group, macro)
    yield header
