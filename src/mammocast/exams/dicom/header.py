"""From a DICOM header to an `Image`, or to the reason why the file is skipped."""

import math
import re
from contextlib import suppress

from pydicom import Dataset, uid

from mammocast.exams.codes import ExamCode, FileCode
from mammocast.exams.dicom.identity import read_identity
from mammocast.exams.dicom.kind import (
    claims_mammography,
    may_be_mammogram,
    read_kind,
    require_screening_image,
    sop_class,
)
from mammocast.exams.dicom.pixels import require_decodable
from mammocast.exams.dicom.slices import read_slice_place
from mammocast.exams.dicom.tags import (
    Header,
    frame_count,
    frame_scopes,
    number,
    text,
    texts,
    transfer_syntax,
    whole_number,
)
from mammocast.exams.dicom.view import USUAL_ORIENTATIONS, read_laterality, read_view
from mammocast.exams.errors import DamagedImageError, UnusableImageError
from mammocast.exams.exam import (
    PHANTOM_CREATOR,
    PHANTOM_GROUP,
    RESULTS_DEVICE,
    GivenFacts,
    Image,
    Kind,
    Laterality,
    Skipped,
)
from mammocast.exams.source import Source
from mammocast.notes import Note

_LOSSY_SYNTAXES = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless}


def describe_dicom(header: Header, header_bytes: int, source: Source, stated: GivenFacts) -> Image | Skipped:
    if sop_class(header) == uid.MediaStorageDirectoryStorage:
        return Skipped(source, Note(FileCode.NOT_AN_IMAGE, "a DICOMDIR index, not an image"))
    if text(header, "ManufacturerModelName") == RESULTS_DEVICE:
        return Skipped(source, Note(FileCode.OWN_RESULT, "a result of mammocast, not a mammogram"))
    modality = text(header, "Modality")
    syntax, bytes_after_header = transfer_syntax(header), source.size_bytes() - header_bytes
    is_cut_short = bytes_after_header <= 0 and not syntax.is_deflated
    if not modality and "Rows" not in header and not claims_mammography(header):
        raise DamagedImageError("the header is cut short")
    if not _is_mammogram(header, stated):
        what = (
            f"modality {modality}" if modality else sop_class(header).name or text(header, "BodyPartExamined")
        )
        return Skipped(source, Note(FileCode.OTHER_MODALITY, f"not a mammogram ({what})"))
    if "Rows" not in header and sop_class(header) and "Image" not in sop_class(header).name:
        if is_cut_short and not sop_class(header).keyword and not modality:
            raise DamagedImageError("the header is cut short")
        return Skipped(source, Note(FileCode.NOT_AN_IMAGE, f"not an image ({sop_class(header).name})"))
    if is_cut_short and isinstance(header, Dataset) and len(header):
        del header[max(header.keys())]  # half a UID would name an exam that does not exist

    identity, laterality, view = read_identity(header, stated), stated.laterality, stated.view
    with suppress(UnusableImageError):
        laterality = laterality or read_laterality(header)
    with suppress(UnusableImageError):
        view = view or read_view(header)
    equipment = {
        "manufacturer": text(header, "Manufacturer"),
        "device": stated.device or text(header, "ManufacturerModelName"),
        "station": text(header, "StationName"),
        "software_version": text(header, "SoftwareVersions"),
    }
    try:
        require_screening_image(header)
        if is_cut_short or "Rows" not in header:
            raise DamagedImageError("the file ends before its pixel data")
        view, laterality = view or read_view(header), laterality or read_laterality(header)
        require_decodable(header, bytes_after_header)
        if identity is None:
            raise UnusableImageError(
                FileCode.UNIDENTIFIED, "no StudyInstanceUID; name its exam in an image table"
            )
    except UnusableImageError as error:
        return Skipped(source, error.reason, identity, laterality, view, **equipment)

    orientation = stated.patient_orientation or tuple(map(str.upper, texts(header, "PatientOrientation")))
    return Image(
        source=source,
        identity=identity,
        laterality=laterality,
        view=view,
        kind=Kind.TOMOSYNTHESIS if frame_count(header) > 1 else stated.kind or read_kind(header),
        rows=whole_number(header, "Rows"),
        columns=whole_number(header, "Columns"),
        frames=frame_count(header),
        is_dicom=True,
        instance_uid=text(header, "SOPInstanceUID"),
        exposed_at=_exposure_time(header),
        is_lossy=text(header, "LossyImageCompression") == "01" or syntax in _LOSSY_SYNTAXES,
        is_phantom=PHANTOM_CREATOR in header.private_creators(PHANTOM_GROUP),
        **equipment,  # type: ignore[arg-type]
        series_description=text(header, "SeriesDescription"),
        patient_orientation=orientation,
        notes=() if stated.laterality else _side_doubts(laterality, orientation),
        pixel_spacing_mm=stated.pixel_spacing_mm or _pixel_spacing(header),
        place=read_slice_place(header, stated.kind),
    )


def _pixel_spacing(header: Header) -> float | None:
    """The side of a pixel in the breast. None if it is not known, or if pixels are not square.

    The calibrated spacing comes first, then the detector's less its magnification, then a film scanner's.
    """
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        for scope in frame_scopes(header, "PixelMeasuresSequence"):
            with suppress(ValueError):
                sides = [float(value) for value in texts(scope, keyword) if value]
                if not (sides and 0 < sides[0] < 1):  # Converters write 0 or 1 where they do not know.
                    continue
                if not math.isclose(sides[0], sides[-1], rel_tol=0.02):
                    return None
                factor = number(header, "EstimatedRadiographicMagnificationFactor") or 1
                return sides[0] / max(factor, 1) if keyword == "ImagerPixelSpacing" else sides[0]
    return None


def _is_mammogram(header: Header, stated: GivenFacts) -> bool:
    if claims_mammography(header):
        return True
    if not may_be_mammogram(header):
        return False
    if not text(header, "Modality"):  # it is scored if a table gives what the header lacks
        return True
    try:
        # A table may list a CT image by mistake, so that needs a mammographic view of its own.
        view = read_view(header) if text(header, "Modality") == "CT" else stated.view or read_view(header)
        return bool(view and (stated.laterality or read_laterality(header)))
    except UnusableImageError:
        return False


def _side_doubts(laterality: Laterality, orientation: tuple[str, ...]) -> tuple[Note, ...]:
    """Duke's public volumes all claim to be left breasts. An image turned by 180° looks the same."""
    hung_as = USUAL_ORIENTATIONS.get(orientation, laterality)
    if hung_as == laterality:
        return ()
    doubt = f"an image tagged {laterality.word} is stored as a {hung_as.word} breast hangs; check its side"
    return (Note(ExamCode.DOUBTFUL_SIDE, doubt),)


def _exposure_time(header: Header) -> str:
    """Content time is a fallback only: reprocessing an old exposure renews it."""

    def joined(prefix: str) -> str:
        day, time = text(header, f"{prefix}Date") or text(header, "StudyDate"), text(header, f"{prefix}Time")
        return time and day.rjust(8, "0") + time

    without_zone = re.split(r"[+-]", text(header, "AcquisitionDateTime"))[0]
    return re.sub(r"\D", "", joined("Acquisition") or without_zone or joined("Content")).ljust(20, "0")
