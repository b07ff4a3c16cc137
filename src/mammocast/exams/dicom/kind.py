"""Whether a DICOM object is a screening mammogram, and of which kind."""

import re
from functools import lru_cache

from pydicom import uid

from mammocast.exams.codes import FileCode
from mammocast.exams.dicom.tags import Header, as_uid, frame_count, items, number, text, texts
from mammocast.exams.dicom.view import excluding_modifier, words
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.evidence import is_placeholder
from mammocast.exams.exam import Kind

# Some units count the breast's thickness in, which takes a contact view to 1.15. Magnified ones start at 1.4.
MAX_CONTACT_MAGNIFICATION = 1.25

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
_RADIOGRAPHY = {
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
}
_X_RAY_MODALITIES = {"CR", "DX", "RG", "OT", ""}
_BREAST_WORDS = re.compile(r"BREAST|MAMM|\b(MAMAS?|SEINS?|BRUST)\b")
_BREAST_CODES = {"76752008", "T-04000"}
_CONTRAST_IMAGE_TYPES = {
    *("PRE_CONTRAST", "POST_CONTRAST", "SUBTRACTION", "RECOMBINED", "LOW_ENERGY", "HIGH_ENERGY"),
}
_BIOPSY_IMAGE_TYPES = ("STEREO", "TOMO_SCOUT", "PREFIRE", "POSTFIRE", "POSTBIOPSY", "POSTMARKER")
# Searched in the series description, protocol and paddle. Not the study's description, which also
# covers the ordinary views of a diagnostic study; and not "MAG", which abbreviates "mammography" too.
_TELLING_WORDS = {
    re.compile(r"\b(STEREO\w*|BIOPSY|SPECIMEN)\b"): "biopsy image",
    re.compile(r"\b(CESM|CEDM|CEM)\b"): "contrast-enhanced image",
    re.compile(r"\bSPOT\b"): "spot compression view",
    re.compile(r"\b(MAGNIFICATION|MAGNIFIED)\b"): "magnified view",
    re.compile(r"\b(QC|FLAT ?FIELD)\b"): "quality-control image",
    re.compile(r"\b[LR]?(CC|MLO) ?ID\b"): "implant-displaced view",
    re.compile(r"\b(CROPPED|ROI MASK) IMAGES\b"): "a lesion crop or mask, not a whole view",
}
_SYNTHETIC_IMAGE_TYPES = {"GENERATED_2D", "INSIGHT_2D", "TOMO_2D"}
_SYNTHETIC_DESCRIPTION = re.compile(r"\b(C ?VIEW|INTELLIGENT 2D|V ?PREVIEW|S ?VIEW|INSIGHT 2D)\b")


def sop_class(header: Header) -> uid.UID:
    return as_uid(text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID"))


def claims_mammography(header: Header) -> bool:
    """Whether the modality, the class or the body part says that this is an X-ray image of a breast."""
    modality = text(header, "Modality").upper()
    if modality == "MG":
        return True
    # A secondary capture that names the breast may be a scanned form or another program's report.
    is_breast_radiograph = _shows_breast(header) and sop_class(header) not in _SECONDARY_CAPTURES
    return modality in _X_RAY_MODALITIES and (sop_class(header) in _MAMMOGRAPHY or is_breast_radiograph)


def may_be_mammogram(header: Header) -> bool:
    """Whether a side and a CC or MLO view would make it a mammogram.

    Computed radiography, film digitisers and anonymisers write a general modality or none. Some units
    store their tomosynthesis slices as CT images.
    """
    modality = text(header, "Modality").upper()
    if sop_class(header) in _SECONDARY_CAPTURES:
        return modality in _X_RAY_MODALITIES
    return (
        modality in {*_X_RAY_MODALITIES, "CT"}
        and sop_class(header) in {"", *_RADIOGRAPHY, *_MAMMOGRAPHY, uid.CTImageStorage}
        and (_shows_breast(header) or not text(header, "BodyPartExamined"))
    )


def _shows_breast(header: Header) -> bool:
    codes = {text(region, "CodeValue") for region in items(header, "AnatomicRegionSequence")}
    return bool(_BREAST_WORDS.search(words(text(header, "BodyPartExamined"))) or _BREAST_CODES & codes)


def require_screening_image(header: Header) -> None:
    """Raise the reason, if the models were not made for this mammogram."""
    if reason := _exclusion(header):
        raise UnusableImageError(FileCode.NOT_SCREENING, reason)


def read_kind(header: Header) -> Kind:
    """A single slice has the kind of a 2D image until grouping has assembled its volume."""
    if frame_count(header) > 1:
        return Kind.TOMOSYNTHESIS
    is_fujifilm = text(header, "ManufacturerModelName") == "FDR-3000AWS"
    if is_marked_synthetic(header) or (is_fujifilm and image_type(header) == ["DERIVED", "PRIMARY"]):
        return Kind.SYNTHETIC
    if sop_class(header) in _SECONDARY_CAPTURES or text(header, "DetectorType").upper() == "FILM":
        return Kind.FILM
    return Kind.DIGITAL


def is_marked_synthetic(header: Header) -> bool:
    return not _SYNTHETIC_IMAGE_TYPES.isdisjoint(image_type(header)) or bool(
        _SYNTHETIC_DESCRIPTION.search(words(text(header, "SeriesDescription")))
    )


def image_type(header: Header) -> list[str]:
    return [value.upper() for value in texts(header, "ImageType")]


def _has_contrast_agent(header: Header) -> bool:
    agent = words(text(header, "ContrastBolusAgent"))
    is_named = agent not in ("NO", "N", "N A", "0") and not is_placeholder(agent)
    return is_named or bool(items(header, "ContrastBolusAgentSequence"))


def _exclusion(header: Header) -> str | None:
    types = image_type(header)
    is_hologic_container = sop_class(header) in _SECONDARY_CAPTURES and 0x7E010010 in header
    if text(header, "QualityControlImage").upper() == "YES":
        return "quality-control image" + (" in Hologic's private SCO format" if is_hologic_container else "")
    if is_hologic_container:
        return "Hologic's private SCO format; export it as Breast Tomosynthesis"
    is_raw = sop_class(header) in (*_FOR_PROCESSING, uid.DigitalXRayImageStorageForProcessing)
    if is_raw or "PROCESSING" in text(header, "PresentationIntentType").upper():
        return "For Processing (raw) image; use its For Presentation twin"
    if "TOMO_PROJ" in types or sop_class(header) == uid.BreastProjectionXRayImageStorageForPresentation:
        return "tomosynthesis projections, not slices"
    if "INSIGHT_3D" in types:
        return "a rotating 3D rendering, not slices"
    if any(value.startswith(_BIOPSY_IMAGE_TYPES) for value in types):
        return "biopsy image"
    if _CONTRAST_IMAGE_TYPES.intersection(types) or _has_contrast_agent(header):
        return "contrast-enhanced image"
    if modifier := excluding_modifier(header):
        return modifier
    if text(header, "BreastImplantPresent").upper() == "YES":
        return "breast implant"
    for scope in (header, *items(header, "XRay3DAcquisitionSequence")):
        factor = number(scope, "EstimatedRadiographicMagnificationFactor") or 1
        if factor > MAX_CONTACT_MAGNIFICATION:
            return f"magnified view (factor {factor:g})"
    described = words(
        " ".join(text(header, tag) for tag in ("SeriesDescription", "ProtocolName", "PaddleDescription"))
    )
    return _telling_words(described)


@lru_cache(maxsize=256)
def _telling_words(described: str) -> str | None:
    return next((reason for pattern, reason in _TELLING_WORDS.items() if pattern.search(described)), None)
