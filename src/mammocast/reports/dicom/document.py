"""What all of an exam's result objects share: the patient, the study, the sources and the research marks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from highdicom.sr import CodedConcept
from pydicom import Dataset, FileMetaDataset, uid

from mammocast.exams.anatomy.wording import describe
from mammocast.exams.dicom.tags import day_of, new_item, text
from mammocast.exams.exam import RESULTS_DEVICE, Image
from mammocast.exams.results import Box, ExamResult, Finding, ImageResult
from mammocast.exams.volumes import grouped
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
    """An exam's result, with the headers that its objects refer to.

    `headers` holds the headers of the files of every image that was offered to the models, used or not.
    `study` is the one among them whose patient and study the objects are filed under.
    """

    result: ExamResult
    cards: Sequence[ModelCard]
    headers: Mapping[Image, Sequence[Dataset]]
    study: Dataset
    edition: Edition

    def card(self, task: Task) -> ModelCard | None:
        return next((card for card in self.cards if card.task == task), None)

    @property
    def all_headers(self) -> list[Dataset]:
        return [header for own in self.headers.values() for header in own]

    def instance(self, image: Image, frame: int) -> tuple[Dataset, int | None]:
        """The header of the file that holds a frame, and the frame's number if that file has several."""
        if image.slices:
            return self.headers[image][frame - 1], None
        return self.headers[image][0], frame if image.frames > 1 else None

    def marks(self) -> Iterator[tuple[ImageResult, Finding]]:
        """A box below the operating point is no finding, and a workstation would show it as one."""
        return ((one, finding) for one in self.result.images for finding in one.findings if finding.marked)

    def new_object(self, role: str, number: int = 1, shown: Dataset | None = None) -> Dataset:
        """An object with the patient's and the study's values, copied as they are so that they match.

        A presentation state must be in the study of the image that it is `shown` on.
        """
        sop_class, modality, description = ROLES[role]
        source, edition = self.study, self.edition
        series = edition.uid_for(role)
        if shown and shown.StudyInstanceUID != source.StudyInstanceUID:
            source, series = shown, edition.uid_for(role, "series", shown.StudyInstanceUID)
        day, time = edition.created.strftime("%Y%m%d"), edition.created.strftime("%H%M%S")
        dataset = new_item(
            **dict.fromkeys(_ALWAYS_PRESENT),
            SOPClassUID=sop_class,
            SOPInstanceUID=edition.uid_for(role, str(number)),
            SeriesInstanceUID=series,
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
        report.CurrentRequestedProcedureEvidenceSequence = _by_study(self.all_headers)
        if earlier and (role != "cad" or earlier.has_detection):
            replaced = replaced_object(earlier, role)
            report.PredecessorDocumentsSequence = _by_study([replaced])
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


def by_series(headers: Iterable[Dataset], keyword: str) -> list[Dataset]:
    """An item for each series, with references to its instances in the sequence `keyword`."""
    return [
        new_item(SeriesInstanceUID=series[0].SeriesInstanceUID, **{keyword: [*map(reference, series)]})
        for series in grouped(headers, lambda header: header.SeriesInstanceUID)
    ]


def _by_study(headers: Iterable[Dataset]) -> list[Dataset]:
    return [
        new_item(
            StudyInstanceUID=study[0].StudyInstanceUID,
            ReferencedSeriesSequence=by_series(study, "ReferencedSOPSequence"),
        )
        for study in grouped(headers, lambda header: header.StudyInstanceUID)
    ]


def copied_values(header: Dataset) -> list[str]:
    """The patient's and the study's values that the objects repeat."""
    return [text(header, keyword) for keyword in _ALWAYS_PRESENT]


def lesion_name(finding: Finding) -> str:
    return f"Lesion {finding.lesion}"


def in_words(finding: Finding, image: Image) -> str:
    """Word a finding with its number, as in "Lesion 1: left, upper outer, 14 mm, in both views"."""
    return f"{lesion_name(finding)}: {describe(finding, image)}"


def outline(box: Box) -> list[tuple[float, float]]:
    """Closed, and column before row."""
    x0, y0, x1, y1 = (round(edge, 1) for edge in box)
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]


def dcm(value: str, meaning: str) -> CodedConcept:
    return CodedConcept(value, "DCM", meaning)


def plain(words: str) -> str:
    """The character set is the source's, and ASCII is in all of them."""
    return words.encode("ascii", "backslashreplace").decode()


def algorithm(card: ModelCard) -> tuple[str, str]:
    """The model's name and version, as the reports give them."""
    return plain(
        f"mammocast {card.name} (research only)"
    ), f"{__version__} {card.weights_sha256[:12]}".strip()
