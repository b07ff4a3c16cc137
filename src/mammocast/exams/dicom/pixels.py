"""Decoding DICOM pixel data, one frame at a time."""

import io
import struct
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.filereader import data_element_offset_to_value
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import as_pixel_options

from mammocast.exams.codes import FileCode
from mammocast.exams.dicom.limits import with_capped_reads
from mammocast.exams.dicom.tags import (
    Header,
    frame_count,
    frame_scopes,
    read_header,
    text,
    texts,
    transfer_syntax,
    whole_number,
)
from mammocast.exams.errors import DamagedImageError, UnusableImageError
from mammocast.exams.pixels.codes import PictureCode
from mammocast.exams.pixels.frame import Frame, FrameFilter, grey_channel, require_within_limits
from mammocast.exams.pixels.greyscale import Stored, read_greyscale

# Functions of imagecodecs. OpenJPEG reads HTJ2K too, and libjpeg-turbo lossless and 12-bit JPEG.
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
    uid.RLELossless: "packbits_decode",
}
DECODABLE_SYNTAXES = tuple(
    dict.fromkeys((uid.ExplicitVRLittleEndian, *uid.UncompressedTransferSyntaxes, *_CODECS))
)
_END_OF_IMAGE = b"\xff\xd9"
_CODESTREAM_START = b"\xff\x4f\xff\x51"
_OTHER_SIZE = "the compressed image's size is not the header's"


def require_decodable(header: Header, bytes_after_header: int) -> None:
    """Refuse, without decoding, what cannot be decoded."""
    syntax = transfer_syntax(header)
    if syntax not in DECODABLE_SYNTAXES:
        raise UnusableImageError(FileCode.UNSUPPORTED, f"transfer syntax {syntax.name} is not supported")
    if text(header, "PhotometricInterpretation") == "PALETTE COLOR":
        raise UnusableImageError(PictureCode.COLOUR, "a colour picture, not a plain mammogram")
    rows, columns, bits = (whole_number(header, name) for name in ("Rows", "Columns", "BitsAllocated"))
    if bits not in (8, 16):
        raise UnusableImageError(FileCode.UNSUPPORTED, f"{bits} bits a pixel; 8 and 16 are supported")
    require_within_limits(rows, columns, frames := frame_count(header))
    plain_bytes = rows * columns * frames * bits // 8
    if bytes_after_header < plain_bytes and not syntax.is_deflated and syntax not in _CODECS:
        raise DamagedImageError("the pixel data is cut short")


def decode_dicom(file: BinaryIO, is_wanted: FrameFilter) -> Iterator[Frame]:
    header = read_header(file)
    depths = _depths(header)
    wanted = [index for index, depth in enumerate(depths) if is_wanted(index + 1, depth)]
    decode = _compressed_frames if transfer_syntax(header) in _CODECS else _plain_frames
    for index, pixels in zip(wanted, decode(file, header, wanted), strict=True):
        yield Frame(grey_channel(pixels), read_greyscale(header, index), index + 1, depths[index])


def _depths(header: Dataset) -> list[int]:
    """Rank frames along the plane's normal. Equal or absent positions keep the file's order."""

    def vector(macro: str, keyword: str, index: int, length: int) -> NDArray[np.float64]:
        found = (texts(scope, keyword) for scope in frame_scopes(header, macro, index))
        return np.array(next((values for values in found if len(values) == length), [0] * length), float)

    axes = vector("PlaneOrientationSequence", "ImageOrientationPatient", 0, 6)
    normal = np.cross(axes[:3], axes[3:])
    distances = [
        vector("PlanePositionSequence", "ImagePositionPatient", index, 3) @ normal
        for index in range(frame_count(header))
    ]
    return [int(rank) for rank in np.argsort(np.argsort(distances, kind="stable"))]


def _enter_pixel_data(file: BinaryIO, syntax: uid.UID) -> str:
    """Step over the element's tag and length, and return its VR."""
    start = file.read(data_element_offset_to_value(syntax.is_implicit_VR, "OW"))
    if start[:4] != (b"\xe0\x7f\x10\x00" if syntax.is_little_endian else b"\x7f\xe0\x00\x10"):
        raise DamagedImageError("the pixel data is missing")
    length = int.from_bytes(start[-4:], "little")
    if (length == 0xFFFFFFFF) != (syntax in _CODECS):
        raise DamagedImageError("the pixel data is not encoded as the transfer syntax says")
    return "OB" if start[4:6] == b"OB" else "OW"


def _plain_frames(file: BinaryIO, header: Dataset, wanted: list[int]) -> Iterator[NDArray[Any]]:
    syntax = transfer_syntax(header)
    if syntax.is_deflated:
        file.seek(0)
        file, representation = io.BytesIO(pydicom.dcmread(file).PixelData), "OW"
    else:
        representation = _enter_pixel_data(file, syntax)
    options = as_pixel_options(header, pixel_keyword="PixelData", pixel_vr=representation)
    start = file.tell()
    for index in wanted:
        file.seek(start)
        pixels, _ = get_decoder(syntax).as_array(file, index=index, **options)
        yield pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _compressed_frames(file: BinaryIO, header: Dataset, wanted: list[int]) -> Iterator[NDArray[Any]]:
    import imagecodecs

    syntax = transfer_syntax(header)
    codec: Callable[..., Any] = getattr(imagecodecs, _CODECS[syntax])
    _enter_pixel_data(file, syntax)
    remaining = set(wanted)
    frames = generate_frames(with_capped_reads(file), number_of_frames=frame_count(header))
    for index, encoded in enumerate(frames):
        if index not in remaining:
            continue
        if syntax == uid.RLELossless:
            pixels = _run_length_frame(encoded, header, codec)
        else:
            # Decoders fill what is missing with zeros or grey, and say nothing.
            if not encoded.rstrip(b"\x00\xff").endswith(_END_OF_IMAGE):
                raise DamagedImageError("the compressed pixel data is cut short")
            pixels = _within_its_size(encoded, header, codec)
        if pixels.shape[:2] != (header.Rows, header.Columns):
            raise DamagedImageError(_OTHER_SIZE)
        yield _with_sign(pixels, header)
        remaining.remove(index)
        if not remaining:
            return
    raise DamagedImageError("there are fewer frames than the header says")


def _within_its_size(encoded: bytes, header: Dataset, codec: Callable[..., Any]) -> NDArray[Any]:
    """A few bytes can claim to be a picture of 100 GB, and a decoder would set out to make it."""
    if transfer_syntax(header) not in uid.JPEG2000TransferSyntaxes:
        # These two look at the room before they decode. It is lent only as it is used.
        room = np.empty(header.Rows * header.Columns * 6, np.uint8).data
        try:
            return codec(encoded, out=room)
        except ValueError:
            raise DamagedImageError(_OTHER_SIZE) from None
    # ISO 15444-1 A.5.1: the far corner, the near one, the tiles and the number of components.
    x1, y1, x0, y0, samples = struct.unpack_from(">4I16xH", encoded, encoded.index(_CODESTREAM_START) + 8)
    if (y1 - y0, x1 - x0) != (header.Rows, header.Columns) or samples > 4:
        raise DamagedImageError(_OTHER_SIZE)
    return codec(encoded)


def _run_length_frame(encoded: bytes, header: Dataset, unpack: Callable[[bytes], bytes]) -> Stored:
    """PS3.5 annex G. imagecodecs' own reader of it trusts the offsets, and a bad one ends the process."""
    count, *offsets = struct.unpack_from("<16I", encoded)
    segments = [encoded[start:end] for start, end in pairwise([*offsets[:count], len(encoded)])]
    planes = [np.frombuffer(unpack(segment), np.uint8, header.Rows * header.Columns) for segment in segments]
    size = header.BitsAllocated // 8
    samples = np.stack(planes, axis=-1).view(f">u{size}").astype(f"u{size}")
    return samples.reshape(header.Rows, header.Columns, header.SamplesPerPixel).squeeze()


def _with_sign(pixels: Stored, header: Dataset) -> Stored:
    """Most codecs know no sign. Values are never rescaled, whatever depth the stream claims."""
    if header.get("PixelRepresentation") != 1 or pixels.dtype.kind == "i":
        return pixels
    unused_bits = 16 - header.BitsStored
    return (pixels.astype(np.uint16) << unused_bits).view(np.int16) >> unused_bits
