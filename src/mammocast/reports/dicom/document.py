"""What all of an exam's result objects share: the patient, the study, the sources and the research marks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from highdicom.sr import CodedConcept
from pydicom import Dataset, FileMetaDataset, uid

from mammocast.exams.dicom.tags import day_of, new_item
from mammocast.exams.exam import RESULTS_DEVICE, Image
from mammocast.exams.results import Box, ExamResult, Finding, ImageResult
from mammocast.models.card import ModelCard
from mammocast.models.tasks import Task
from mammocast.reports.dicom.edition import Edition
from mammocast.version import __version__

RESEARCH_ONLY = "For research. Not a medical device, and not for diagnosis."
_ALWAYS_PRESENT = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_COPIED_IF_PRESENT = (
    *("SpecificCharacterSet", "IssuerOfPatientID", "IssuerOfAccessionNumberSequence", "StudyDescription"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence", "PatientAge"),
)
# Each role's class, modality and series description, in the order of their series numbers.
ROLES = {
    "summary": (uid.SecondaryCaptureImageStorage, "OT", "summary"),
    "measurements": (uid.ComprehensiveSRStorage, "SR", "measurements"),
    "cad": (uid.MammographyCADSRStorage, "SR", "CAD"),
    "boxes": (uid.GrayscaleSoftcopyPresentationStateStorage, "PR", "boxes"),
}


@dataclass(frozen=True)
class Document:
    """`headers` holds every image that was offered to the models, used or not."""

    result: ExamResult
    cards: Sequence[ModelCard]
    headers: Mapping[Image, Dataset]
    edition: Edition

    def card(self, task: Task) -> ModelCard | None:
        return next((card for card in self.cards if card.task == task), None)

    def marks(self) -> Iterator[tuple[ImageResult, Finding]]:
        """A box below the operating point is no finding, and a workstation would show it as one."""
        return ((one, finding) for one in self.result.images for finding in one.findings if finding.marked)

    def new_object(self, role: str, number: int = 1) -> Dataset:
        """The patient's and the study's values are copied as they are, so that they match."""
        sop_class, modality, description = ROLES[role]
        source, edition = self.headers[self.result.images[0].image], self.edition
        day, time = edition.created.strftime("%Y%m%d"), edition.created.strftime("%H%M%S")
        dataset = new_item(
            **dict.fromkeys(_ALWAYS_PRESENT),
            SOPClassUID=sop_class,
            SOPInstanceUID=edition.uid_for(role, str(number)),
            SeriesInstanceUID=edition.uid_for(role),
            SeriesNumber=9000 + 10 * edition.number + list(ROLES).index(role),
            SeriesDescription=f"RESEARCH mammocast {description}"
            + f", version {edition.number}" * bool(edition.replaces),
            InstanceNumber=number,
            Modality=modality,
            SeriesDate=day,
            SeriesTime=time,
            Manufacturer="mammocast",
            ManufacturerModelName=RESULTS_DEVICE,
            SoftwareVersions=__version__,
            ContentQualification="RESEARCH",
        )
        if role == "boxes":
            dataset.PresentationCreationDate, dataset.PresentationCreationTime = day, time
        else:
            dataset.ContentDate, dataset.ContentTime = day, time
        for keyword in filter(source.__contains__, (*_ALWAYS_PRESENT, *_COPIED_IF_PRESENT)):
            dataset[keyword] = source[keyword]
        for keyword in ("StudyDate", "PatientBirthDate"):  # anonymisers write dates such as 00000000
            valid = day_of(source, keyword)
            dataset.add_new(keyword, "DA", valid and valid.isoformat().replace("-", ""))
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        return dataset

    def new_report(self, role: str, root: Dataset) -> Dataset:
        report, earlier = self.new_object(role), self.edition.replaces
        report.update(root)
        report.CompletionFlag, report.VerificationFlag = "COMPLETE", "UNVERIFIED"
        report.ReferencedPerformedProcedureStepSequence, report.PerformedProcedureCodeSequence = [], []
        report.CurrentRequestedProcedureEvidenceSequence = [_by_series(report, self.headers.values())]
        if earlier and (role != "cad" or earlier.has_detection):
            replaced = replaced_object(earlier, role)
            report.PredecessorDocumentsSequence = [_by_series(replaced, [replaced])]
        return report


def replaced_object(edition: Edition, role: str) -> Dataset:
    return new_item(
        StudyInstanceUID=edition.study_uid,
        SeriesInstanceUID=edition.uid_for(role),
        SOPClassUID=ROLES[role][0],
        SOPInstanceUID=edition.uid_for(role, "1"),
    )


def reference(header: Dataset, **more: object) -> Dataset:
    return new_item(
        ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID, **more
    )


def _by_series(study: Dataset, headers: Iterable[Dataset]) -> Dataset:
    series = defaultdict(list)
    for header in headers:
        series[header.SeriesInstanceUID].append(reference(header))
    items = [new_item(SeriesInstanceUID=key, ReferencedSOPSequence=its) for key, its in series.items()]
    return new_item(StudyInstanceUID=study.StudyInstanceUID, ReferencedSeriesSequence=items)


def outline(box: Box) -> list[tuple[float, float]]:
    """Closed, and column before row."""
    x0, y0, x1, y1 = (round(edge, 1) for edge in box)
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]


def dcm(value: str, meaning: str) -> CodedConcept:
    return CodedConcept(value, "DCM", meaning)


def plain(text: str) -> str:
    """The character set is the source's, and ASCII is in all of them."""
    return text.encode("ascii", "backslashreplace").decode()


def algorithm(card: ModelCard) -> tuple[str, str]:
    """Its name and version."""
    return plain(
        f"mammocast {card.name} (research only)"
    ), f"{__version__} {card.weights_sha256[:12]}".strip()
