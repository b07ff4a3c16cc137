"""Listing the tags of an ordinary DICOM header several times faster than pydicom, for large archives.

It takes only well-formed little-endian files. Whatever else it meets raises an error, and the caller then
reads the file with pydicom, which also reads every file whose pixels are decoded.
"""

import struct
from typing import BinaryIO

from pydicom import uid
from pydicom.datadict import keyword_dict
from pydicom.valuerep import EXPLICIT_VR_LENGTH_16, EXPLICIT_VR_LENGTH_32

# Most headers end within the first of these. The last is far below the limits on a header.
_READ_SIZES = (2**14, 2**17, 2**20)
_META_START, _META_LENGTH_END = 132, 144
_META_OPENING = b"DICM\x02\x00\x00\x00UL\x04\x00"
_PIXEL_DATA, _ITEM, _ITEM_END, _SEQUENCE_END = 0x7FE00010, 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_UNDEFINED_LENGTH = 0xFFFFFFFF
_SHORT_VRS, _LONG_VRS = (
    {name.encode() for name in names} for names in (EXPLICIT_VR_LENGTH_16, EXPLICIT_VR_LENGTH_32)
)
_OTHER_ENCODINGS = {uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian, ""}
_explicit_start, _implicit_start, _long_length = (
    struct.Struct(layout).unpack_from for layout in ("<HH2sH", "<HHI", "<I")
)


class UnusualHeaderError(Exception):
    """The header must be left to pydicom."""


class Skimmed:
    """The undecoded values of a header, or of an item in one of its sequences, by tag."""

    __slots__ = ("file_meta", "is_implicit", "values")
    file_meta: Skimmed

    def __init__(self, is_implicit: bool) -> None:
        self.is_implicit = is_implicit
        self.values: dict[int, bytes | list[Skimmed]] = {}

    def __contains__(self, name: str | int) -> bool:
        return (keyword_dict[name] if isinstance(name, str) else name) in self.values

    def items_of(self, tag: int) -> list[Skimmed]:
        """A sequence of stated length is only divided into its items when it is first asked for."""
        if isinstance(value := self.values.get(tag, []), bytes):
            value = self.values[tag] = _items(value, 0, len(value), self.is_implicit)[0]
        return value

    def private_creators(self, group: int) -> list[str]:
        first = group << 16 | 0x10
        values = (value for tag, value in self.values.items() if first <= tag < first + 0xF0)
        return [value.decode().strip("\0 ") for value in values if isinstance(value, bytes)]


def skim_header(file: BinaryIO) -> tuple[Skimmed, int]:
    """The header of a file that is at its start, and the position of its pixel data."""
    content = b""
    for size in _READ_SIZES:
        content += file.read(size - len(content))
        if not content.startswith(_META_OPENING, _META_START - 4):
            break
        meta_end = _META_LENGTH_END + _long_length(content, _META_LENGTH_END - 4)[0]
        meta, _ = _elements(content, _META_START, meta_end, False)
        syntax = meta.values.get(keyword_dict["TransferSyntaxUID"])
        if not isinstance(syntax, bytes) or (name := syntax.decode().strip("\0 ")) in _OTHER_ENCODINGS:
            break
        try:
            header, end = _elements(content, meta_end, None, name == uid.ImplicitVRLittleEndian, _PIXEL_DATA)
        except struct.error:  # The header goes on past what has been read.
            continue
        header.file_meta = meta
        return header, end
    raise UnusualHeaderError


def _elements(
    content: bytes, at: int, end: int | None, is_implicit: bool, last_tag: int = _ITEM_END
) -> tuple[Skimmed, int]:
    """Read elements up to the position `end`, or else up to `last_tag`. Also returns where they stop."""
    found = Skimmed(is_implicit)
    values, previous = found.values, -1
    while at != end:
        group, element, representation, length = _explicit_start(content, at)
        tag = group << 16 | element
        if tag == last_tag and end is None:
            break
        if not previous < tag < _PIXEL_DATA:
            raise UnusualHeaderError
        previous = tag
        at += 8
        if is_implicit:
            (length,) = _long_length(content, at - 4)
        elif representation not in _SHORT_VRS:
            # A standard tag of the type UN hides how its value is encoded.
            if representation not in _LONG_VRS or (representation == b"UN" and not group % 2):
                raise UnusualHeaderError
            (length,) = _long_length(content, at)
            at += 4
        if length == _UNDEFINED_LENGTH:
            values[tag], at = _items(content, at, None, is_implicit or representation == b"UN")
        else:
            values[tag] = content[at : at + length]
            at += length
    return found, at


def _items(content: bytes, at: int, end: int | None, is_implicit: bool) -> tuple[list[Skimmed], int]:
    """Read a sequence's items up to the position `end`, or else past the mark that closes it."""
    found = []
    while at != end:
        group, element, length = _implicit_start(content, at)
        tag = group << 16 | element
        at += 8
        if tag == _SEQUENCE_END and end is None:
            break
        if tag != _ITEM:
            raise UnusualHeaderError
        is_open = length == _UNDEFINED_LENGTH
        item, at = _elements(content, at, None if is_open else at + length, is_implicit)
        at += 8 * is_open
        found.append(item)
    return found, at
