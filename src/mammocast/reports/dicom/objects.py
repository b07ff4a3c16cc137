"""All of one exam's result objects, as files."""

import io
from collections.abc import Sequence

from pydicom import Dataset

from mammocast.exams.dicom.tags import text
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Exam
from mammocast.exams.reading import read_dicom_header
from mammocast.exams.results import ExamResult
from mammocast.models.card import ModelCard
from mammocast.reports.codes import ReportCode
from mammocast.reports.dicom.cad import cad_report
from mammocast.reports.dicom.document import Document, copied_values
from mammocast.reports.dicom.edition import Edition, edition_of
from mammocast.reports.dicom.measurements import measurement_report
from mammocast.reports.dicom.presentation import presentation_state
from mammocast.reports.dicom.summary import summary_image
from mammocast.reports.hanging import Hanging

_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")


def dicom_results(
    exam: Exam, result: ExamResult, hanging: Hanging, cards: Sequence[ModelCard], earlier: str | None
) -> tuple[dict[str, bytes], str]:
    """The files by name, and their edition as JSON, which is `earlier` for the exam's next result.

    Raises `UnusableImageError` if the objects could not name their images, and so might mislead.
    """
    if not all(image.is_dicom for image in exam.images):
        raise UnusableImageError(ReportCode.NO_DICOM_RESULTS, "its images are not DICOM")
    if not (exam.identity.is_from_table or exam.identity.study_uids):
        raise UnusableImageError(ReportCode.NO_DICOM_RESULTS, "its study UID is another exam's too")
    headers = {image: [*map(read_dicom_header, image.sources)] for image in exam.images}
    everything = [header for own in headers.values() for header in own]
    _require_references(everything)
    # An exam of several studies has its results filed in the one that gave it its id.
    study = min(
        everything,
        key=lambda header: (header.StudyInstanceUID != exam.identity.exam_id, not text(header, "PatientID")),
    )
    previous = Edition.model_validate_json(earlier) if earlier else None
    edition = edition_of(result, cards, study.StudyInstanceUID, copied_values(study), previous)
    document = Document(result, cards, headers, study, edition)

    objects = {"summary": summary_image(document, hanging), "measurements": measurement_report(document)}
    if card := document.card("detection"):
        objects["cad"] = cad_report(document, card)
    for number, hung in enumerate(
        (one for one in hanging.images if any(box.marked for _, box in one.boxes)), 1
    ):
        objects[f"boxes-{number}"] = presentation_state(document, hung, number)
    return {f"{name}.dcm": _encoded(one) for name, one in objects.items()}, edition.model_dump_json()


def _require_references(headers: Sequence[Dataset]) -> None:
    if absent := [keyword for keyword in _UIDS for header in headers if not text(header, keyword)]:
        raise UnusableImageError(ReportCode.NO_DICOM_RESULTS, f"an image has no {absent[0]}")
    if len({text(header, "PatientID") for header in headers} - {""}) > 1:
        raise UnusableImageError(ReportCode.NO_DICOM_RESULTS, "its headers name several patients")
    if len({header.SOPInstanceUID for header in headers}) < len(headers):
        raise UnusableImageError(ReportCode.NO_DICOM_RESULTS, "several of its images have one SOPInstanceUID")


def _encoded(dataset: Dataset) -> bytes:
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()
