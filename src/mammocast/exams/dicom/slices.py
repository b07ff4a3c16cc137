"""Where a single-frame image lies in a volume, if it may be one of a volume's slices."""

import math
import re

import numpy as np
from pydicom import uid

from mammocast.exams.dicom.kind import image_type, is_marked_synthetic, sop_class
from mammocast.exams.dicom.tags import Header, frame_count, frame_scopes, text, texts
from mammocast.exams.dicom.view import words
from mammocast.exams.exam import Kind, SlicePlace

_SLICE_CLASSES = {uid.BreastTomosynthesisImageStorage, uid.CTImageStorage}
_SLICE_IMAGE_TYPE = re.compile(r"TOMO.*|DBT.*|VOLUME|AXIAL|SLICES?|SLABS?")
# Not "TOMO" alone, which also describes the 2D exposure of a combined acquisition.
_SLICE_DESCRIPTION = re.compile(
    r"\b(SLICES?|SLABS?|PLANES|ROUTINE3D VOL|(TOMO\w*|DBT) RECON\w*|BREAST TOMOSYNTHESIS IMAGE)\b"
)
_THICKEST_SLICE_MM = 3


def read_slice_place(header: Header, stated_kind: Kind | None) -> SlicePlace | None:
    """Read where a file lies in a volume that is stored as one file for each slice.

    It is None for a whole volume, a synthetic image, and an image that nothing marks as a slice.
    """
    if frame_count(header) > 1 or is_marked_synthetic(header):
        return None
    corner = _numbers(header, "PlanePositionSequence", "ImagePositionPatient", 3)
    location = _number(header, "SliceLocation")
    thickness = _number(header, "SliceThickness", "PixelMeasuresSequence")
    is_volume = text(header, "VolumetricProperties").upper() == "VOLUME"
    is_declared = (
        sop_class(header) in _SLICE_CLASSES
        or any(map(_SLICE_IMAGE_TYPE.fullmatch, image_type(header)))
        or bool(_SLICE_DESCRIPTION.search(words(text(header, "SeriesDescription"))))
        # Fujifilm marks its synthetic images as VOLUME too, and converters put 2D images at the origin.
        or (bool(corner) and (is_volume or any(corner)) and 0 < (thickness or 0) <= _THICKEST_SLICE_MM)
    )
    has_volume_tags = is_declared or is_volume or bool(thickness) or stated_kind == Kind.TOMOSYNTHESIS
    if not (has_volume_tags or corner or location is not None):
        return None
    axes = _numbers(header, "PlaneOrientationSequence", "ImageOrientationPatient", 6)
    normal = np.cross(axes[:3], axes[3:]) if any(axes) else np.ones(3)
    return SlicePlace(
        series_uid=text(header, "SeriesInstanceUID"),
        geometry=(*image_type(header), thickness, bool(corner), *(round(axis, 2) for axis in axes)),
        acquisition=tuple(text(header, tag) for tag in ("AcquisitionNumber", "FrameOfReferenceUID")),
        position_mm=round(float(normal @ corner), 3) if corner else None,
        location_mm=location,
        number=_number(header, "InstanceNumber"),
        breast_thickness_mm=_number(header, "BodyPartThickness"),
        is_declared=is_declared and stated_kind in (None, Kind.TOMOSYNTHESIS),
        has_volume_tags=has_volume_tags,
    )


def _number(header: Header, keyword: str, macro: str = "FrameContentSequence") -> float | None:
    return next(iter(_numbers(header, macro, keyword, 1)), None)


def _numbers(header: Header, macro: str, keyword: str, count: int) -> list[float]:
    """Nothing, unless the tag holds exactly `count` numbers."""
    for scope in frame_scopes(header, macro):
        try:
            values = [float(value) for value in texts(scope, keyword)]
        except ValueError:
            continue
        if len(values) == count and all(map(math.isfinite, values)):
            return values
    return []
