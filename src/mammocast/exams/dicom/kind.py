"""Whether a DICOM object is a screening mammogram, and of which kind."""

import re

from pydicom import Dataset, uid

from mammocast.exams.codes import FileCode
from mammocast.exams.dicom.tags import as_uid, frame_count, items, number, text, texts
from mammocast.exams.dicom.view import excluding_modifier, words
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Kind

MAX_CONTACT_MAGNIFICATION = 1.073

_SECONDARY_CAPTURES = {
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
}
_FOR_PROCESSING = {
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.BreastProjectionXRayImageStorageForProcessing,
}
_MAMMOGRAPHY = _FOR_PROCESSING | {
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForPresentation,
    uid.BreastTomosynthesisImageStorage,
}
_BIOPSY_IMAGE_TYPES = ("STEREO", "TOMO_SCOUT", "PREFIRE", "POSTFIRE", "POSTBIOPSY", "POSTMARKER")
# Searched in the series description, protocol and paddle. Not the study's description, which also
# covers the ordinary views of a diagnostic study; and not "MAG", which abbreviates "mammography" too.
_TELLING_WORDS = {
    re.compile(r"\b(STEREO\w*|BIOPSY|SPECIMEN)\b"): "biopsy image",
    re.compile(r"\bSPOT\b"): "spot compression view",
    re.compile(r"\b(MAGNIFICATION|MAGNIFIED)\b"): "magnified view",
    re.compile(r"\b(QC|FLAT ?FIELD)\b"): "quality-control image",
    re.compile(r"\b[LR]?(CC|MLO) ?ID\b"): "implant-displaced view",
    re.compile(r"\b(CROPPED|ROI MASK) IMAGES\b"): "a lesion crop or mask, not a whole view",
}
_SYNTHETIC_IMAGE_TYPES = {"GENERATED_2D", "INSIGHT_2D", "TOMO_2D"}
_SYNTHETIC_DESCRIPTION = re.compile(r"\b(C ?VIEW|INTELLIGENT 2D|V ?PREVIEW|S ?VIEW|INSIGHT 2D)\b")


def sop_class(header: Dataset) -> uid.UID:
    return as_uid(text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID"))


def claims_mammography(header: Dataset) -> bool:
    modality = text(header, "Modality").upper()
    return modality == "MG" or (not modality and sop_class(header) in _MAMMOGRAPHY)


def may_be_scanned_film(header: Dataset) -> bool:
    """Film digitisers often write a general modality. Only a side and a view make it a mammogram."""
    return sop_class(header) in _SECONDARY_CAPTURES and text(header, "Modality").upper() in {"RG", "OT", ""}


def require_screening_image(header: Dataset) -> None:
    """Raise the reason, if the models were not made for this mammogram."""
    if reason := _exclusion(header):
        raise UnusableImageError(FileCode.NOT_SCREENING, reason)


def read_kind(header: Dataset) -> Kind:
    image_type = _image_type(header)
    if frame_count(header) > 1:
        return Kind.TOMOSYNTHESIS
    if (
        _SYNTHETIC_IMAGE_TYPES.intersection(image_type)
        or _SYNTHETIC_DESCRIPTION.search(words(text(header, "SeriesDescription")))
        or (text(header, "ManufacturerModelName") == "FDR-3000AWS" and image_type == ["DERIVED", "PRIMARY"])
    ):
        return Kind.SYNTHETIC
    if "TOMOSYNTHESIS" in image_type or sop_class(header) == uid.BreastTomosynthesisImageStorage:
        raise UnusableImageError(
            FileCode.UNSUPPORTED, "one slice of a tomosynthesis volume; export the volume as one file"
        )
    if sop_class(header) in _SECONDARY_CAPTURES or text(header, "DetectorType").upper() == "FILM":
        return Kind.FILM
    return Kind.DIGITAL


def _image_type(header: Dataset) -> list[str]:
    return [value.upper() for value in texts(header, "ImageType")]


def _exclusion(header: Dataset) -> str | None:
    image_type = _image_type(header)
    is_hologic_container = sop_class(header) in _SECONDARY_CAPTURES and 0x7E010010 in header
    if text(header, "QualityControlImage").upper() == "YES":
        return "quality-control image" + (" in Hologic's private SCO format" if is_hologic_container else "")
    if is_hologic_container:
        return "Hologic's private SCO format; export it as Breast Tomosynthesis"
    if sop_class(header) in _FOR_PROCESSING or "PROCESSING" in text(header, "PresentationIntentType").upper():
        return "For Processing (raw) image; use its For Presentation twin"
    if "TOMO_PROJ" in image_type or sop_class(header) == uid.BreastProjectionXRayImageStorageForPresentation:
        return "tomosynthesis projections, not slices"
    if "INSIGHT_3D" in image_type:
        return "a rotating 3D rendering, not slices"
    if any(value.startswith(_BIOPSY_IMAGE_TYPES) for value in image_type):
        return "biopsy image"
    if {"PRE_CONTRAST", "POST_CONTRAST", "SUBTRACTION", "RECOMBINED"}.intersection(image_type):
        return "contrast-enhanced image"
    if modifier := excluding_modifier(header):
        return modifier
    if text(header, "BreastImplantPresent").upper() == "YES":
        return "breast implant"
    for scope in (header, *items(header, "XRay3DAcquisitionSequence")):
        factor = number(scope, "EstimatedRadiographicMagnificationFactor") or 1
        if round(factor, 3) > MAX_CONTACT_MAGNIFICATION:
            return f"magnified view (factor {factor:g})"
    described = words(
        " ".join(text(header, tag) for tag in ("SeriesDescription", "ProtocolName", "PaddleDescription"))
    )
    return next((reason for pattern, reason in _TELLING_WORDS.items() if pattern.search(described)), None)
