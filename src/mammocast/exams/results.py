"""What scoring gives: findings, image scores, risks and exam results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mammocast.exams.anatomy.places import Landmarks, Place, Position, Quadrant
from mammocast.exams.exam import Identity, Image, Laterality, Skipped
from mammocast.notes import Note

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Box(NamedTuple):
    """Pixel edges: x is the column, y the row, and (0, 0) the outer corner of the top left pixel."""

    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    def contains(self, x: float, y: float) -> bool:
        return self.x0 <= x <= self.x1 and self.y0 <= y <= self.y1


@dataclass(frozen=True, slots=True)
class Finding:
    """A suspicious region in one image.

    Attributes:
        box: Its edges in the file's stored pixels.
        frame: The frame that it lies in, from 1.
        score: Its suspicion from 0 to 1.
        marked: Whether the score reaches the detector's threshold.
        place: Its size and position, as far as this view tells.
        lesion: A number from 1 that it shares with the findings of the same lesion in the exam's other
            images. Each detector numbers its own lesions, the most suspicious first.
        in_both_views: Whether its lesion was found in both the CC and the MLO view.
        quadrant: Its lesion's quadrant, if the two views together leave no doubt of it.
        position: The measures that it was linked by. They are for mammocast's own use.
    """

    box: Box
    frame: int
    score: float
    marked: bool
    place: Place = field(default_factory=Place)
    lesion: int | None = None
    in_both_views: bool = False
    quadrant: Quadrant | None = None
    position: Position | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Saliency:
    """A coarse map of how suspicious each part of an image looks to a detector.

    Attributes:
        heat: A grid of values from 0 to 255, which stand for 0 to 1. It is upright: the chest wall is on
            the left, and the head (MLO) or the outer side (CC) at the top.
        box: The part of the file's stored pixels that the grid covers. It may reach beyond the image.
    """

    heat: NDArray[np.uint8] = field(repr=False, compare=False)
    box: Box


@dataclass(frozen=True, slots=True)
class ImageResult:
    """What a model made of one image.

    Attributes:
        image: The image's header.
        score: Its detection score, or None if no detector's score belongs here, as for a risk model.
        findings: Its best finding, followed by the others that are marked.
        raw_score: The score before any calibration.
        saliency: The detector's saliency map, if it makes one.
        notes: What the detector had to say about this image.
        landmarks: The nipple and the pectoral edge, which are looked for in each image that is scored.
    """

    image: Image
    score: float | None = None
    findings: tuple[Finding, ...] = ()
    raw_score: float | None = None
    saliency: Saliency | None = None
    notes: tuple[Note, ...] = ()
    landmarks: Landmarks = field(default_factory=Landmarks)


def marked_or_best(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings that are worth showing, the best first: those that are marked, or else the best alone."""
    ranked = sorted(findings, key=lambda finding: -finding.score)
    return (*ranked[:1], *(finding for finding in ranked[1:] if finding.marked))


@dataclass(frozen=True, slots=True)
class RiskView:
    """A view's share in the exam's vector, and where in it the risk comes from.

    `heat` covers the whole upright picture (chest wall on the left). 255 is the exam's hottest spot.
    """

    image: Image
    weight: float
    heat: NDArray[np.uint8] = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Risk:
    """An exam's risk of cancer, and what it rests on.

    `by_year[k]` is the calibrated probability of cancer within k + 1 years.

    `density` holds the predicted probabilities of BI-RADS a to d, if the model has that head. `saliency` is
    the size of the five-year risk's gradient for each factor. `priors` are the earlier exams that were used.
    """

    by_year: tuple[float, ...]
    risk_factors_given: tuple[str, ...]
    exam_vector: tuple[float, ...] = field(repr=False)
    views: tuple[RiskView, ...]
    density: tuple[float, ...]
    saliency: Mapping[str, float] = field(repr=False, hash=False)
    priors: tuple[Identity, ...]


class ModelId(NamedTuple):
    """Which model made a number. Two models with one `fingerprint` give the same scores."""

    task: str
    name: str
    fingerprint: str

    def __str__(self) -> str:
        return f"{self.task}: {self.name} {self.fingerprint}"


@dataclass(frozen=True, slots=True)
class Assessment:
    """What one model made of an exam.

    Attributes:
        model: The model's task, name and fingerprint.
        values: Its numbers, by their column in `exam_scores.csv`. What could not be computed is left out.
        is_positive: Whether the exam reaches the model's threshold. None without a number or a threshold.
        images: The images that it used.
        gap: Why it gave no number for the exam as a whole, if it gave none.
        notes: What else the reader of its numbers should know.
        risk: A risk model's risks, with their explanation.
        refused: The images that a detector did not score, each with its reason.
    """

    model: ModelId
    values: Mapping[str, float] = field(default_factory=dict, hash=False)
    is_positive: bool | None = None
    images: tuple[ImageResult, ...] = ()
    gap: Note | None = None
    notes: tuple[Note, ...] = ()
    risk: Risk | None = None
    refused: tuple[Skipped, ...] = ()

    @property
    def marked_side(self) -> Laterality | None:
        """The breast that gave the detection score, whether or not that reaches the threshold.

        It is None without a score, or if both breasts have the same.
        """
        score = self.values.get("detection_score")
        sides = [side for side in Laterality if self.values.get(f"{side.word}_score") == score]
        return sides[0] if score is not None and len(sides) == 1 else None

    @property
    def marked_quadrant(self) -> Quadrant | None:
        """The quadrant of that breast's best finding, which is the one that Lotter et al. judge."""
        own = (result for result in self.images if result.image.laterality == self.marked_side)
        findings = [finding for result in own for finding in result.findings]
        return max(findings, key=lambda finding: finding.score).quadrant if findings else None


def model_notes(assessments: Sequence[Assessment]) -> Iterator[Note]:
    """What an exam's notes say on behalf of its models.

    Where a task has several models, a missing number is explained under its model's name. An image that
    one model used is not among the skipped files, so a detector's refusal of it is reported here.
    """
    tasks = [assessment.model.task for assessment in assessments]
    used = {result.image.source: result.image for other in assessments for result in other.images}
    for assessment in assessments:
        model = assessment.model
        if gap := assessment.gap:
            yield Note(gap.code, f"{model.name}: {gap}") if tasks.count(model.task) > 1 else gap
        else:
            for file in assessment.refused:
                if image := used.get(file.source):
                    yield Note(file.reason.code, f"{model.name} left out {image.label}: {file.reason}")
        yield from assessment.notes


class Equipment(NamedTuple):
    """The machine that made an exam. Where its images disagree, the values are joined by " | "."""

    manufacturer: str = ""
    device: str = ""
    station: str = ""
    software_version: str = ""

    @classmethod
    def of(cls, images: Sequence[Image | Skipped]) -> Equipment:
        values = ({getattr(image, name) for image in images} - {""} for name in cls._fields)
        return cls(*(" | ".join(sorted(distinct)) for distinct in values))


@dataclass(frozen=True, slots=True)
class ExamResult:
    """All that is known of an exam after scoring. What could not be computed is None, and `notes` say why.

    Attributes:
        identity: The patient's and the exam's identifiers.
        assessments: What each model made of the exam, in the order of the models.
        images: The images that any model used, with the first detector's scores and findings.
        skipped: The exam's other files, each with its reason.
        notes: The notes of the exam and of all its models.
        equipment: The machine that made the images.
    """

    identity: Identity
    assessments: tuple[Assessment, ...]
    images: tuple[ImageResult, ...]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[Note, ...] = ()
    equipment: Equipment = field(default_factory=Equipment)

    def assessment(self, task: str) -> Assessment | None:
        """The assessment by the task's first model, whose numbers fill the usual columns."""
        return next(iter(self.assessments_for(task)), None)

    def assessments_for(self, task: str) -> list[Assessment]:
        """The assessments by all of a task's models, in the order in which the models were given."""
        return [assessment for assessment in self.assessments if assessment.model.task == task]

    @property
    def detection_score(self) -> float | None:
        """The score of the more suspicious breast."""
        return self._detection_value("detection_score")

    @property
    def left_score(self) -> float | None:
        return self._detection_value("left_score")

    @property
    def right_score(self) -> float | None:
        return self._detection_value("right_score")

    @property
    def risk(self) -> Risk | None:
        return found.risk if (found := self.assessment("risk")) else None

    @property
    def views_scored(self) -> int:
        """How many of the four standard views were used."""
        return len({result.image.label for result in self.images})

    def figure(self, detector: str | None = None) -> Figure:
        """Draw the exam's views as radiologists hang them, with a detector's boxes and saliency map.

        The images are decoded again, so their files must still be there. Jupyter shows an exam in this way.

        Args:
            detector: The name of one of the exam's detectors. The default is the first that scored an image.

        Returns:
            A Matplotlib figure.

        Example:
            ```python
            mammocast.predict("export/").exams[0].figure().savefig("exam.png")
            ```
        """
        # Drawing is built on results, and not the other way round, so it is loaded only when it is asked for.
        return import_module("mammocast.reports.exam_figure").exam_figure(self, detector)

    def _repr_png_(self) -> bytes | None:
        return import_module("mammocast.reports.exam_figure").exam_png(self)

    def _detection_value(self, column: str) -> float | None:
        return found.values.get(column) if (found := self.assessment("detection")) else None
