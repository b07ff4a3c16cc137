"""The Mammography CAD SR (PS3.16 TID 4000), which mammography workstations draw as marks."""

from collections.abc import Sequence

import numpy as np
from highdicom import sr
from pydicom import Dataset

from mammocast.exams.dicom.tags import new_item
from mammocast.exams.dicom.view import STANDARD_VIEW_CODES
from mammocast.exams.exam import Image
from mammocast.exams.results import Finding
from mammocast.models.card import ModelCard
from mammocast.reports.dicom import sentences
from mammocast.reports.dicom.content import (
    ACQUISITION,
    BREASTS,
    CONTAINS,
    INFERRED,
    LONG_AXIS,
    MILLIMETRES,
    MODIFIER,
    OBSERVATION,
    PERCENT,
    PROPERTY,
    SELECTED,
    container,
    holding,
    library_entry,
    text_item,
)
from mammocast.reports.dicom.document import Document, algorithm, dcm, in_words, lesion_name, outline

# The detector does not tell kinds of lesion apart. This is the template's word for a mass-like one.
_DENSITY = sr.CodedConcept("129793001", "SCT", "Mammography breast density")
_DESCRIPTION = dcm("111033", "Impression Description")
# By whether all went well, and whether there are findings.
_SUMMARIES = {
    (True, False): dcm("111241", "All algorithms succeeded; without findings"),
    (True, True): dcm("111242", "All algorithms succeeded; with findings"),
    (False, False): dcm("111243", "Not all algorithms succeeded; without findings"),
    (False, True): dcm("111244", "Not all algorithms succeeded; with findings"),
}
_NONE_SUCCEEDED = dcm("111245", "No algorithms succeeded; without findings")
_LIBRARY_POSITION = (1, 2)

# A file's SOPInstanceUID, and one of its frames if the entry is for that frame alone.
Entry = tuple[str, int | None]


def cad_report(document: Document, card: ModelCard) -> Dataset:
    result, marks = document.result, list(document.marks())
    scored = [one.image for one in result.images if one.score is not None]
    failed = [image for image in document.headers if image not in scored]
    library: dict[Entry, Dataset] = {}

    def entry(image: Image, header: Dataset, frame: int | None = None) -> int:
        """The position of an entry in the image library, to which it is added if it is new."""
        if (key := (header.SOPInstanceUID, frame)) not in library:
            library[key] = _entry(image, header, frame)
        return list(library).index(key)

    entries = {image: [entry(image, header) for header in own] for image, own in document.headers.items()}
    # A mark can name its frame only through a library entry of its own.
    places = [entry(one.image, *document.instance(one.image, finding.frame)) for one, finding in marks]

    is_whole = not failed and result.detection_score is not None
    is_whole &= not any(file.is_damaged for file in result.skipped)
    words = " ".join([*sentences.on_detection(document), *sentences.cautions(document)])
    summary = holding(
        _code(
            "111017",
            "CAD Processing and Findings Summary",
            _SUMMARIES[is_whole, bool(marks)] if scored else _NONE_SUCCEEDED,
        ),
        text_item(_DESCRIPTION, words, PROPERTY),
        *_algorithm(card),
        *(
            _impression(document, one.image, finding, place, card)
            for (one, finding), place in zip(marks, places, strict=True)
        ),
    )
    outcome = (
        ("111224", "Failed")
        if not scored
        else ("111223", "Partially Succeeded")
        if failed
        else ("111222", "Succeeded")
    )
    detections = holding(
        _code("111064", "Summary of Detections", dcm(*outcome)),
        *(
            container(name, INFERRED, _performed([at for image in images for at in entries[image]], card))
            for name, images in (
                (dcm("111063", "Successful Detections"), scored),
                (dcm("111025", "Failed Detections"), failed),
            )
            if images
        ),
    )
    root = holding(
        sr.ContainerContentItem(dcm("111036", "Mammography CAD Report"), False, "4000"),
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept("en", "RFC5646", "English")),
        container(dcm("111028", "Image Library"), CONTAINS, *library.values()),
        summary,
        detections,
        _code("111065", "Summary of Analyses", dcm("111225", "Not Attempted")),
    )
    return document.new_report("cad", root)


def _entry(image: Image, header: Dataset, frame: int | None) -> Dataset:
    view, meaning = STANDARD_VIEW_CODES[image.view]
    return holding(
        library_entry(header, frame),
        _code("111027", "Image Laterality", BREASTS[image.laterality], ACQUISITION),
        _code("111031", "Image View", sr.CodedConcept(view, "SCT", meaning), ACQUISITION),
    )


def _impression(document: Document, image: Image, finding: Finding, entry: int, card: ModelCard) -> Dataset:
    """The score is the certainty of the finding. No calibration makes it that box's probability of cancer."""

    def shape(name: sr.CodedConcept, kind: str, points: Sequence[tuple[float, float]]) -> Dataset:
        return holding(
            sr.ScoordContentItem(name, kind, np.array(points), relationship_type=PROPERTY),
            _referring(entry, SELECTED),
        )

    shown = dcm("111150", "Presentation Required: Rendering device is expected to present")
    lesion, size = lesion_name(finding), finding.place.size_mm
    single = holding(
        _code("111059", "Single Image Finding", _DENSITY),
        _code("111056", "Rendering Intent", shown, MODIFIER),
        # The findings of one lesion share these two, whichever images they are in.
        text_item(dcm("112039", "Tracking Identifier"), lesion, OBSERVATION),
        sr.UIDRefContentItem(
            dcm("112040", "Tracking Unique Identifier"),
            document.edition.uid_for("tracking", lesion),
            OBSERVATION,
        ),
        *_algorithm(card),
        sr.NumContentItem(
            dcm("111012", "Certainty of Finding"), round(100 * finding.score, 2), PERCENT, None, PROPERTY
        ),
        shape(dcm("111010", "Center"), "POINT", [finding.box.centre]),
        shape(dcm("111041", "Outline"), "POLYLINE", outline(finding.box)),
        *([sr.NumContentItem(LONG_AXIS, round(size, 1), MILLIMETRES, None, PROPERTY)] if size else []),
    )
    return container(
        dcm("111034", "Individual Impression/Recommendation"),
        INFERRED,
        _code("111056", "Rendering Intent", shown, MODIFIER),
        text_item(_DESCRIPTION, in_words(finding, image), CONTAINS),
        *_algorithm(card, CONTAINS),
        single,
    )


def _performed(entries: Sequence[int], card: ModelCard) -> Dataset:
    images = (_referring(entry, PROPERTY) for entry in entries)
    return holding(_code("111022", "Detection Performed", _DENSITY), *_algorithm(card), *images)


def _algorithm(card: ModelCard, relation: str = PROPERTY) -> list[Dataset]:
    names = dcm("111001", "Algorithm Name"), dcm("111003", "Algorithm Version")
    return [text_item(name, text, relation) for name, text in zip(names, algorithm(card), strict=True)]


def _code(value: str, meaning: str, answer: sr.CodedConcept, relation: str = CONTAINS) -> Dataset:
    return sr.CodeContentItem(dcm(value, meaning), answer, relation)


def _referring(entry: int, relation: str) -> Dataset:
    return new_item(
        RelationshipType=relation, ReferencedContentItemIdentifier=[*_LIBRARY_POSITION, entry + 1]
    )
