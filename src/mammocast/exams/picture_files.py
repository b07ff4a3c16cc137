"""PNG, JPEG, TIFF and PGM files, whose patient, side and view come from a table."""

from typing import BinaryIO

import numpy as np
import PIL.Image

from mammocast.exams.codes import FileCode
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import GivenFacts, Image, Kind
from mammocast.exams.pixels.frame import Frame, grey_channel, require_within_limits
from mammocast.exams.pixels.greyscale import Greyscale
from mammocast.exams.source import Source

_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\x00", b"MM\x00*", b"P5", b"P2")
_FORMATS = ("PNG", "JPEG", "TIFF", "PPM")


def is_picture(start: bytes) -> bool:
    return start.startswith(_SIGNATURES)


def describe_picture(file: BinaryIO, source: Source, stated: GivenFacts) -> Image:
    if not (stated.identity and stated.laterality and stated.view):
        raise UnusableImageError(
            FileCode.UNIDENTIFIED, "a picture file needs an image table that gives its patient, side and view"
        )
    with PIL.Image.open(file, formats=_FORMATS) as picture:
        require_within_limits(picture.height, picture.width, 1)
        if getattr(picture, "n_frames", 1) > 1:
            raise UnusableImageError(
                FileCode.UNSUPPORTED, "a picture file with several pages; volumes must be DICOM"
            )
        return Image(
            source=source,
            identity=stated.identity,
            laterality=stated.laterality,
            view=stated.view,
            kind=stated.kind or Kind.UNKNOWN,
            rows=picture.height,
            columns=picture.width,
            is_lossy=picture.format == "JPEG",
            device=stated.device or "",
            pixel_spacing_mm=stated.pixel_spacing_mm,
            patient_orientation=stated.patient_orientation,
        )


def decode_picture(file: BinaryIO) -> Frame:
    with PIL.Image.open(file, formats=_FORMATS) as picture:
        if picture.mode == "L" or picture.mode.startswith("I"):
            pixels = np.asarray(picture)
        elif picture.mode == "F":
            raise UnusableImageError(
                FileCode.UNSUPPORTED, "floating-point pixels; save the picture with 8 or 16 bits"
            )
        else:
            pixels = grey_channel(np.asarray(picture.convert("RGB")))
    if pixels.dtype.itemsize > 2 and not 0 <= pixels.min() <= pixels.max() <= 0xFFFF:
        raise UnusableImageError(FileCode.UNSUPPORTED, "32-bit pixels; save the picture with 8 or 16 bits")
    return Frame(pixels.astype(np.uint8 if pixels.dtype == np.uint8 else np.uint16), Greyscale())
