"""What headers say: images, the exams that they belong to, and the files that were skipped."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from mammocast.exams.codes import FileCode
from mammocast.exams.source import NEVER_STORED, Source
from mammocast.notes import Note

# `mammocast phantom` marks its files with this private block, which no real exam has.
PHANTOM_GROUP = 0x0009
PHANTOM_CREATOR = "MAMMOCAST PHANTOM"
# The ManufacturerModelName of the DICOM objects that hold our results.
RESULTS_DEVICE = "mammocast results"


class Laterality(StrEnum):
    LEFT = "L"
    RIGHT = "R"

    @property
    def word(self) -> str:
        return self.name.lower()


class View(StrEnum):
    CC = "CC"
    MLO = "MLO"


class Kind(StrEnum):
    DIGITAL = "digital"
    SYNTHETIC = "synthetic"
    FILM = "film"
    TOMOSYNTHESIS = "tomosynthesis"
    UNKNOWN = "unknown"


# Written as in `Image.label`, and in its order.
STANDARD_LABELS = tuple(f"{side} {view}" for side in Laterality for view in View)


def missing_views(labels: Container[str]) -> list[str]:
    return [label for label in STANDARD_LABELS if label not in labels]


@dataclass(frozen=True, slots=True)
class Identity:
    """Which patient and which exam a file belongs to.

    Attributes:
        patient_id: The PatientID, or the image table's `patient_id`.
        exam_id: The StudyInstanceUID, or the image table's `exam_id`. Where several exams share one, each
            gets a suffix.
        accession_number: Empty if it is not known.
        exam_date: None if it is not known, or is an anonymiser's placeholder such as 1900-01-01.
        age_years: The header's PatientAge.
        is_from_table: Whether an image table named the exam.
        study_uids: Every id that names this exam and no other. An exam that was stored as several studies
            has several.
        has_shared_patient_id: Whether several women have this patient id, so that nothing may be looked up
            by the id alone.
        birth_date: Used to tell women apart. Results never hold it, nor the fields that follow.
        sex: "F", "M" or empty.
        name_digest: A checksum of the patient's name.
        visit_marks: Further values in which two visits may differ, such as StudyTime and StationName.
    """

    patient_id: str
    exam_id: str
    accession_number: str = ""
    exam_date: date | None = None
    age_years: int | None = None
    is_from_table: bool = False
    study_uids: tuple[str, ...] = ()
    has_shared_patient_id: bool = False
    birth_date: date | None = field(default=None, repr=False, compare=False, metadata=NEVER_STORED)
    sex: str = field(default="", repr=False, compare=False, metadata=NEVER_STORED)
    name_digest: str = field(default="", repr=False, compare=False, metadata=NEVER_STORED)
    visit_marks: str = field(default="", repr=False, compare=False, metadata=NEVER_STORED)

    @property
    def has_own_patient_id(self) -> bool:
        """Whether the patient id finds this woman's other exams, and nobody else's."""
        return bool(self.patient_id) and not self.has_shared_patient_id


@dataclass(frozen=True, slots=True)
class GivenFacts:
    """What a user's table says about a file. It wins over the file's header."""

    patient_id: str | None = None
    exam_id: str | None = None
    laterality: Laterality | None = None
    view: View | None = None
    kind: Kind | None = None
    device: str | None = None
    accession_number: str | None = None
    exam_date: date | None = None
    birth_date: date | None = field(default=None, repr=False, compare=False, metadata=NEVER_STORED)
    pixel_spacing_mm: float | None = None
    patient_orientation: tuple[str, ...] = ()

    @property
    def identity(self) -> Identity | None:
        if not (self.patient_id and self.exam_id):
            return None
        return Identity(
            self.patient_id,
            self.exam_id,
            self.accession_number or "",
            self.exam_date,
            is_from_table=True,
            birth_date=self.birth_date,
        )


class Slice(NamedTuple):
    """One file of a volume that is stored as one file a slice."""

    source: Source
    instance_uid: str


@dataclass(frozen=True, slots=True)
class SlicePlace:
    """What the header of a file that may be a slice says of its volume.

    Attributes:
        series_uid: Its series.
        geometry: Values that all slices of a volume share, and that a synthetic image in the series does not.
        acquisition: Values that may differ between two volumes in one series.
        position_mm: Its position along the normal of its plane.
        location_mm: Its SliceLocation.
        number: Its InstanceNumber.
        breast_thickness_mm: The thickness of the compressed breast.
        is_declared: Whether the header says outright that it is a slice.
        has_volume_tags: Whether it has tags that 2D exposures usually lack.
    """

    series_uid: str
    geometry: tuple[str | float | None, ...]
    acquisition: tuple[str, ...]
    position_mm: float | None
    location_mm: float | None
    number: float | None
    breast_thickness_mm: float | None
    is_declared: bool
    has_volume_tags: bool


@dataclass(frozen=True, slots=True)
class Image:
    """One CC or MLO view of one breast, as far as its header tells. It holds no pixels.

    `pixel_spacing_mm` is the side of a pixel, if it is known. A volume that is stored as one file a slice
    lists its files in `slices`, in order of position, and its frames are numbered in that order. Until
    grouping has assembled them, each file that may be a slice is an image with a `place`.
    """

    source: Source
    identity: Identity
    laterality: Laterality
    view: View
    kind: Kind
    rows: int
    columns: int
    frames: int = 1
    is_dicom: bool = False
    instance_uid: str = ""
    exposed_at: str = ""  # digits that sort in time order
    is_lossy: bool = False
    is_phantom: bool = False
    manufacturer: str = ""
    device: str = ""
    station: str = ""
    software_version: str = ""
    series_description: str = ""
    patient_orientation: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    pixel_spacing_mm: float | None = None
    slices: tuple[Slice, ...] = ()
    place: SlicePlace | None = field(default=None, repr=False, compare=False, metadata=NEVER_STORED)

    @property
    def label(self) -> str:
        return f"{self.laterality} {self.view}"

    @property
    def sources(self) -> tuple[Source, ...]:
        """Every file that the image is stored in."""
        return tuple(part.source for part in self.slices) or (self.source,)

    def locate(self, frame: int) -> tuple[Source, int]:
        """The file that holds one of the image's frames, and the frame's number within that file."""
        return (self.slices[frame - 1].source, 1) if self.slices else (self.source, frame)


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file that is not scored. A mammogram keeps its exam, side and view where they could be read."""

    source: Source
    reason: Note
    identity: Identity | None = None
    laterality: Laterality | None = None
    view: View | None = None
    manufacturer: str = ""
    device: str = ""
    station: str = ""
    software_version: str = ""

    @property
    def label(self) -> str:
        """The side and the view, such as "L CC". It is empty if either is not known."""
        return f"{self.laterality} {self.view}" if self.laterality and self.view else ""

    @property
    def is_damaged(self) -> bool:
        """Whether the file could not be read, which another run may find mended."""
        return self.reason.code in (FileCode.DAMAGED, FileCode.CHANGED)

    def sort_key(self) -> tuple[str, str]:
        return self.source.name, self.reason

    @classmethod
    def from_image(cls, image: Image, reason: Note) -> Skipped:
        equipment = image.manufacturer, image.device, image.station, image.software_version
        return cls(image.source, reason, image.identity, image.laterality, image.view, *equipment)

    @classmethod
    def files_of(cls, image: Image, reason: Note) -> list[Skipped]:
        """One entry for each file that the image is stored in."""
        return [replace(cls.from_image(image, reason), source=source) for source in image.sources]


def commonest_reasons(skipped: Iterable[Skipped]) -> str:
    """Sentences to end an error with, when too little is left to train on."""
    counts = Counter(file.reason for file in skipped)
    return "".join(f" {count:,} images were left out: {reason}." for reason, count in counts.most_common(2))


@dataclass(frozen=True, slots=True)
class Exam:
    """One woman's images of one visit. `images` are ordered by side, view, exposure time and UID."""

    identity: Identity
    images: tuple[Image, ...]
    skipped: tuple[Skipped, ...] = ()
    # Damaged files with no readable identity that lie beside this exam's files, and may be among them.
    unreadable_beside: tuple[Skipped, ...] = ()

    @property
    def beside_unreadable_file(self) -> bool:
        return bool(self.unreadable_beside)

    def best_images_first(self) -> list[Image]:
        """The images as risk prefers them: 2D exposures, synthetic 2D, then volumes; the latest first."""
        latest_first = self.images[::-1]
        return sorted(latest_first, key=lambda image: (image.frames > 1, image.kind == Kind.SYNTHETIC))


@dataclass(frozen=True, slots=True)
class Archive:
    """All that the inputs hold, by patient and exam id. `skipped` includes the files that exams list."""

    exams: Sequence[Exam]
    skipped: Sequence[Skipped]
