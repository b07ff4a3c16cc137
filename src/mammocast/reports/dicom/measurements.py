"""The measurement report (PS3.16 TID 1500), with findings and risk, for general viewers such as OHIF."""

from collections.abc import Iterator

import numpy as np
from highdicom import sr
from pydicom import Dataset

from mammocast.exams.anatomy.places import Quadrant
from mammocast.exams.dicom.tags import new_item
from mammocast.exams.exam import RESULTS_DEVICE, Image, Laterality
from mammocast.exams.results import Box
from mammocast.models.card import ModelCard
from mammocast.reports.dicom import sentences
from mammocast.reports.dicom.content import (
    CONTAINS,
    LONG_AXIS,
    MILLIMETRES,
    PERCENT,
    container,
    holding,
    library_entry,
    text_item,
)
from mammocast.reports.dicom.document import Document, algorithm, dcm, in_words, outline

# The standard has no codes for these numbers.
_OUR_SCHEME = "99MAMMOCAST"
_SCORE = sr.CodedConcept("{score}", "UCUM", "score")
_DEVICE_UID = "2.25.230916254718402617736583942105372918044"
_COMMENT = dcm("121106", "Comment")
_NIPPLE_DISTANCE = dcm("121242", "Distance from nipple")
_BREAST = sr.CodedConcept("76752008", "SCT", "Breast")
_SIDES = {
    Laterality.LEFT: sr.CodedConcept("7771000", "SCT", "Left"),
    Laterality.RIGHT: sr.CodedConcept("24028007", "SCT", "Right"),
}
# PS3.16 CID 6020 and 6018.
_QUADRANTS = {
    Quadrant.UPPER_OUTER: sr.CodedConcept("76365002", "SCT", "Upper outer quadrant of breast"),
    Quadrant.UPPER_INNER: sr.CodedConcept("77831004", "SCT", "Upper inner quadrant of breast"),
    Quadrant.LOWER_OUTER: sr.CodedConcept("33564002", "SCT", "Lower outer quadrant of breast"),
    Quadrant.LOWER_INNER: sr.CodedConcept("19100000", "SCT", "Lower inner quadrant of breast"),
    Quadrant.CENTRAL: sr.CodedConcept("129786000", "SCT", "Central region of breast"),
}

Group = sr.PlanarROIMeasurementsAndQualitativeEvaluations | sr.MeasurementsAndQualitativeEvaluations


def measurement_report(document: Document) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, RESULTS_DEVICE)
    observer = sr.ObserverContext(dcm("121007", "Device"), device)
    (root,) = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=observer),
        sr.CodedConcept("363679005", "SCT", "Imaging procedure"),
        [*_findings(document), *_detection(document), *_risk(document)] or None,
        dcm("126000", "Imaging Measurement Report"),
    )
    # highdicom's own library needs header values that real files often lack.
    group = container(
        dcm("126200", "Image Library Group"), CONTAINS, *map(library_entry, document.all_headers)
    )
    words = " ".join(
        [*sentences.on_detection(document), *sentences.on_risk(document), *sentences.cautions(document)]
    )
    evaluations = sr.CodedConcept("C0034375", "UMLS", "Qualitative Evaluations")
    holding(
        root,
        *(item for item in root.ContentSequence if item.RelationshipType != CONTAINS),
        container(dcm("111028", "Image Library"), CONTAINS, group),
        *(item for item in root.ContentSequence if item.name.value == "126010"),
        container(evaluations, CONTAINS, text_item(_COMMENT, words, CONTAINS)),
    )
    report = document.new_report("measurements", root)
    scheme = new_item(CodingSchemeDesignator=_OUR_SCHEME, CodingSchemeName="mammocast's own measurements")
    report.CodingSchemeIdentificationSequence = [scheme]
    return report


def _findings(document: Document) -> Iterator[Group]:
    for number, (one, finding) in enumerate(document.marks(), 1):
        card, image = document.card("detection"), one.image
        assert card
        sites = [_BREAST, *([_QUADRANTS[finding.quadrant]] if finding.quadrant else [])]
        lengths = {LONG_AXIS: finding.place.size_mm, _NIPPLE_DISTANCE: finding.place.nipple_distance_mm}
        group = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            _tracking(document, f"Finding {number}, {image.label}"),
            sr.ImageRegion(
                "POLYLINE", np.array(outline(finding.box)), _source(document, image, finding.frame)
            ),
            finding_type=sr.CodedConcept("52988006", "SCT", "Lesion"),
            finding_sites=[sr.FindingSite(site, _SIDES[image.laterality]) for site in sites],
            measurements=[
                _measurement("FINDING", "Suspicion score", finding.score, _SCORE, card),
                *(
                    sr.Measurement(name, round(length, 1), MILLIMETRES)
                    for name, length in lengths.items()
                    if length is not None
                ),
            ],
        )
        group[0].ContentSequence.append(text_item(_COMMENT, in_words(finding, image), CONTAINS))
        yield group


def _detection(document: Document) -> Iterator[Group]:
    result, card = document.result, document.card("detection")
    scored = sorted(
        (one for one in result.images if one.score is not None), key=lambda one: -(one.score or 0)
    )
    if not card or not scored:
        return
    by_side = {one.image.laterality: one.image for one in reversed(scored)}
    numbers = (
        ("EXAM", "Exam suspicion score", result.detection_score, scored[0].image),
        ("RIGHT", "Right breast suspicion score", result.right_score, by_side.get(Laterality.RIGHT)),
        ("LEFT", "Left breast suspicion score", result.left_score, by_side.get(Laterality.LEFT)),
    )
    measurements = [
        _measurement(code, name, score, _SCORE, card, _whole(document, image) if image else None)
        for code, name, score, image in numbers
        if score is not None
    ]
    yield sr.MeasurementsAndQualitativeEvaluations(
        _tracking(document, "Detection"), measurements=measurements
    )


def _risk(document: Document) -> Iterator[Group]:
    if (card := document.card("risk")) and (risk := document.result.risk):
        # A model from another package gives no weights or maps, and so has no `views`.
        used = risk.views or document.result.assessments_for("risk")[0].images
        whole = _whole(document, used[0].image)
        measurements = [
            _measurement(
                f"RISK_{year}Y", f"{year}-year risk of breast cancer", 100 * value, PERCENT, card, whole
            )
            for year, value in enumerate(risk.by_year, 1)
        ]
        yield sr.MeasurementsAndQualitativeEvaluations(_tracking(document, "Risk"), measurements=measurements)


def _measurement(
    code: str,
    name: str,
    value: float,
    unit: sr.CodedConcept,
    card: ModelCard,
    source: sr.CoordinatesForMeasurement | None = None,
) -> sr.Measurement:
    return sr.Measurement(
        sr.CodedConcept(code, _OUR_SCHEME, name),
        round(value, 4),
        unit,
        algorithm_id=None if source else sr.AlgorithmIdentification(*algorithm(card)),
        referenced_coordinates=[source] if source else None,
    )


def _whole(document: Document, image: Image) -> sr.CoordinatesForMeasurement:
    """OHIF lists only numbers that have coordinates, and nothing else beneath them. These mark no spot."""
    edge = np.array(outline(Box(0, 0, image.columns, image.rows)))
    return sr.CoordinatesForMeasurement("POLYLINE", edge, _source(document, image, image.frames // 2 + 1))


def _source(document: Document, image: Image, frame: int) -> sr.SourceImageForRegion:
    header, number = document.instance(image, frame)
    return sr.SourceImageForRegion(header.SOPClassUID, header.SOPInstanceUID, [number] if number else None)


def _tracking(document: Document, name: str) -> sr.TrackingIdentifier:
    return sr.TrackingIdentifier(document.edition.uid_for("tracking", name), name)
