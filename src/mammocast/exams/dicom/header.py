"""From a DICOM header to an `Image`, or to the reason why the file is skipped."""

import re
from contextlib import suppress
from typing import BinaryIO

from pydicom import Dataset, uid

from mammocast.exams.codes import ExamCode, FileCode
from mammocast.exams.dicom.kind import (
    claims_mammography,
    may_be_scanned_film,
    read_kind,
    require_screening_image,
    sop_class,
)
from mammocast.exams.dicom.pixels import require_decodable
from mammocast.exams.dicom.tags import (
    day_of,
    frame_count,
    frame_scopes,
    number,
    read_header,
    text,
    texts,
    transfer_syntax,
)
from mammocast.exams.dicom.view import read_laterality, read_view
from mammocast.exams.errors import DamagedImageError, UnusableImageError
from mammocast.exams.exam import (
    PHANTOM_CREATOR,
    PHANTOM_GROUP,
    RESULTS_DEVICE,
    Identity,
    Image,
    Kind,
    Laterality,
    Skipped,
    Stated,
)
from mammocast.exams.source import Source
from mammocast.notes import Note

_LOSSY_SYNTAXES = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless}
_USUAL_ORIENTATIONS: dict[tuple[str, ...], Laterality] = {
    ("A", "R"): Laterality.LEFT,
    ("A", "FR"): Laterality.LEFT,
    ("P", "L"): Laterality.RIGHT,
    ("P", "FL"): Laterality.RIGHT,
}


def describe_dicom(file: BinaryIO, source: Source, stated: Stated) -> Image | Skipped:
    header = read_header(file)
    if sop_class(header) == uid.MediaStorageDirectoryStorage:
        return Skipped(source, Note(FileCode.NOT_AN_IMAGE, "a DICOMDIR index, not an image"))
    if text(header, "ManufacturerModelName") == RESULTS_DEVICE:
        return Skipped(source, Note(FileCode.OWN_RESULT, "a result of mammocast, not a mammogram"))
    if not sop_class(header) and not text(header, "Modality"):
        raise DamagedImageError("the header is cut short")
    if not _is_mammogram(header, stated):
        if not text(header, "Modality"):
            raise DamagedImageError("the header gives no modality")
        reason = f"not a mammogram (modality {text(header, 'Modality')})"
        return Skipped(source, Note(FileCode.OTHER_MODALITY, reason))
    if "Rows" not in header and "Image" not in sop_class(header).name:
        return Skipped(source, Note(FileCode.NOT_AN_IMAGE, f"not an image ({sop_class(header).name})"))

    is_cut_short = not transfer_syntax(header).is_deflated and file.tell() >= source.size_bytes()
    if is_cut_short:
        del header[max(header.keys())]  # half a UID would name an exam that does not exist

    identity = _read_identity(header, stated)
    laterality = stated.laterality
    with suppress(UnusableImageError):
        laterality = laterality or read_laterality(header)
    try:
        require_screening_image(header)
        kind = stated.kind or read_kind(header)
        if is_cut_short or "Rows" not in header:
            raise DamagedImageError("the file ends before its pixel data")
        view = stated.view or read_view(header)
        laterality = laterality or read_laterality(header)
        require_decodable(header, source.size_bytes() - file.tell())
        if identity is None:
            raise UnusableImageError(
                FileCode.UNIDENTIFIED, "no StudyInstanceUID; name its exam in an image table"
            )
    except UnusableImageError as error:
        return Skipped(source, error.reason, identity, laterality)

    orientation = tuple(value.upper() for value in texts(header, "PatientOrientation"))
    return Image(
        source=source,
        identity=identity,
        laterality=laterality,
        view=view,
        kind=Kind.TOMOSYNTHESIS if frame_count(header) > 1 else kind,
        rows=header.Rows,
        columns=header.Columns,
        frames=frame_count(header),
        is_dicom=True,
        instance_uid=text(header, "SOPInstanceUID"),
        exposed_at=_exposure_time(header),
        is_lossy=text(header, "LossyImageCompression") == "01" or transfer_syntax(header) in _LOSSY_SYNTAXES,
        is_phantom=PHANTOM_CREATOR in header.private_creators(PHANTOM_GROUP),
        manufacturer=text(header, "Manufacturer"),
        device=stated.device or text(header, "ManufacturerModelName"),
        station=text(header, "StationName"),
        software_version=text(header, "SoftwareVersions"),
        series_description=text(header, "SeriesDescription"),
        patient_orientation=orientation,
        notes=() if stated.laterality else _side_doubts(laterality, orientation),
        pixel_spacing_mm=stated.pixel_spacing_mm or _pixel_spacing(header),
    )


def _pixel_spacing(header: Dataset) -> float | None:
    """The calibrated spacing comes first, then the detector's, then a film scanner's."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        for scope in frame_scopes(header, "PixelMeasuresSequence"):
            with suppress(ValueError):
                # Converters write 0 or 1 where they do not know.
                if 0 < (spacing := number(scope, keyword) or 0) < 1:
                    return spacing
    return None


def _is_mammogram(header: Dataset, stated: Stated) -> bool:
    if claims_mammography(header):
        return True
    try:
        return may_be_scanned_film(header) and all(
            (stated.view or read_view(header), stated.laterality or read_laterality(header))
        )
    except UnusableImageError:
        return False


def _side_doubts(laterality: Laterality, orientation: tuple[str, ...]) -> tuple[Note, ...]:
    """Duke's public volumes all claim to be left breasts. An image turned by 180° looks the same."""
    hung_as = _USUAL_ORIENTATIONS.get(orientation, laterality)
    if hung_as == laterality:
        return ()
    doubt = f"an image tagged {laterality.word} is stored as a {hung_as.word} breast hangs; check its side"
    return (Note(ExamCode.DOUBTFUL_SIDE, doubt),)


def _read_identity(header: Dataset, stated: Stated) -> Identity | None:
    exam_id = stated.exam_id or text(header, "StudyInstanceUID")
    if not exam_id:
        return None
    exam_date = stated.exam_date or day_of(header, "StudyDate") or day_of(header, "AcquisitionDate")
    age = re.fullmatch(r"0*([1-9]\d*)Y", text(header, "PatientAge"))
    return Identity(
        patient_id=stated.patient_id or text(header, "PatientID"),
        exam_id=exam_id,
        accession_number=stated.accession_number or text(header, "AccessionNumber"),
        exam_date=exam_date,
        age_years=int(age[1]) if age else None,
        is_from_table=bool(stated.exam_id),
        study_uids=tuple(texts(header, "StudyInstanceUID")[:1]),
        birth_date=stated.birth_date or day_of(header, "PatientBirthDate"),
    )


def _exposure_time(header: Dataset) -> str:
    """Content time is a fallback only: reprocessing an old exposure renews it."""

    def joined(prefix: str) -> str:
        day, time = text(header, f"{prefix}Date") or text(header, "StudyDate"), text(header, f"{prefix}Time")
        return time and day.rjust(8, "0") + time

    without_zone = re.split(r"[+-]", text(header, "AcquisitionDateTime"))[0]
    return re.sub(r"\D", "", joined("Acquisition") or without_zone or joined("Content")).ljust(20, "0")
