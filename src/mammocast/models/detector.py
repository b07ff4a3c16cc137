"""What all detectors share: calibration, marking, placing, and the way from images' scores to the exam's."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammocast.errors import MammocastError
from mammocast.exams.anatomy.layout import placed
from mammocast.exams.anatomy.lesions import linked
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image, Kind, Laterality, Skipped
from mammocast.exams.pixels.breast import resized
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Assessment, Box, Finding, ImageResult, Saliency, marked_or_best
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode, RefusalCode
from mammocast.models.interface import Model, PreparedExam
from mammocast.notes import Note

MAX_FINDINGS = 10
_MAX_SALIENCY_SIDE = 128


class Candidate(NamedTuple):
    """A suspicious region that a detector proposes.

    Attributes:
        box: Its edges in the mammogram's upright picture, which has the chest wall on the left.
        score: Its suspicion from 0 to 1, before any calibration.
        frame: The frame of a volume that it lies in, from 1. By default, the mammogram's own frame.
    """

    box: Box
    score: float
    frame: int | None = None


@dataclass(frozen=True)
class Detection:
    """Candidates together with a saliency map or notes. `Detector.find` may return it in place of a list.

    Attributes:
        candidates: At least one candidate.
        saliency: A small grid of suspicion from 0 to 1, which the report lays over the upright picture.
        saliency_box: The part of the upright picture that the grid covers. By default it is all of it.
        notes: What the reader of the exam should know about this image. Its view is named before each.
    """

    candidates: Sequence[Candidate]
    saliency: ArrayLike | None = None
    saliency_box: Box | None = None
    notes: Sequence[Note] = ()


class Detector(Model[ImageResult]):
    """A model for the task "detection". A subclass needs only to implement `find`."""

    def __init__(self, card: ModelCard) -> None:
        self.card = card

    @abstractmethod
    def find(self, mammogram: Mammogram) -> Sequence[Candidate] | Detection:
        """Return at least one candidate. The best candidate's score is the image's score."""

    def prepare(self, mammogram: Mammogram) -> ImageResult:
        """Score one image. Its findings are its best candidate, and the others that reach the threshold."""
        found = self.find(mammogram)
        detection = found if isinstance(found, Detection) else Detection(found)
        candidates = sorted(detection.candidates, key=lambda candidate: -candidate.score)
        if not candidates or not all(
            0 <= candidate.score <= 1 and math.isfinite(sum(candidate.box)) for candidate in candidates
        ):
            raise UnusableImageError(
                RefusalCode.NOT_FINITE, f"{self.card.name} gave no score between 0 and 1"
            )
        findings = marked_or_best(self._finding(mammogram, found) for found in candidates[:MAX_FINDINGS])
        result = ImageResult(
            mammogram.image,
            score=findings[0].score,
            findings=findings,
            raw_score=float(candidates[0].score),
            saliency=_stored_saliency(mammogram, detection),
            notes=tuple(detection.notes),
        )
        return placed(result, mammogram)

    def finish(self, exam: PreparedExam[ImageResult]) -> Assessment:
        """A breast's score is the mean of its views, and the exam's is the higher breast's."""
        raw_scores = raw_breast_scores(exam.prepared.values())
        values = {f"{side.word}_score": self.calibrated(score).item() for side, score in raw_scores.items()}
        gap, threshold, is_positive = _gap(exam, raw_scores), self.card.threshold(), None
        images = linked(tuple(exam.prepared.values()))
        notes = [*_image_notes(images), *self.notes_for(exam.prepared)] if images else []
        if not gap:
            values["detection_score"] = max(values.values())
            is_positive = None if threshold is None else values["detection_score"] >= threshold
            if len(raw_scores) == 1:
                notes.insert(
                    0, Note(ModelCode.ONE_BREAST, f"only the {min(raw_scores).word} breast was imaged")
                )
        return Assessment(
            self.card.model_id, values, is_positive, images, gap, tuple(notes), refused=_refused_files(exam)
        )

    def notes_for(self, images: Collection[Image]) -> Iterator[Note]:
        """What the reader of a score from these images should know."""
        return self.card.notes_for(images)

    def calibrated(self, raw_scores: ArrayLike) -> NDArray[np.float64]:
        """Scores as they are reported: the raw ones, unless the card has a calibration."""
        scores, calibration = np.asarray(raw_scores, np.float64), self.card.calibration
        return calibration.apply(scores[..., None])[..., 0] if calibration else scores

    def are_marked(self, raw_scores: ArrayLike) -> NDArray[np.bool_]:
        """Which scores reach the card's threshold. A card without one marks nothing."""
        threshold = self.card.threshold()
        return self.calibrated(raw_scores) >= (np.inf if threshold is None else threshold)

    def _finding(self, mammogram: Mammogram, candidate: Candidate) -> Finding:
        return Finding(
            box=mammogram.orientation.box_to_stored(Box(*map(float, candidate.box))),
            frame=candidate.frame or mammogram.frame.number,
            score=self.calibrated(candidate.score).item(),
            marked=bool(self.are_marked(candidate.score)),
        )


def _stored_saliency(mammogram: Mammogram, detection: Detection) -> Saliency | None:
    """The saliency map as results keep it: in bytes, and no larger than a report needs."""
    if detection.saliency is None:
        return None
    grid = np.nan_to_num(np.asarray(detection.saliency, np.float32)).clip(0, 1)
    if grid.ndim != 2:
        raise MammocastError(f"A saliency map must have rows and columns, but its shape is {grid.shape}.")
    grid = resized(grid, *(min(side, _MAX_SALIENCY_SIDE) for side in grid.shape))
    rows, columns = mammogram.picture.shape
    box = Box(*map(float, detection.saliency_box or (0, 0, columns, rows)))
    return Saliency(np.rint(255 * grid).astype(np.uint8), mammogram.orientation.box_to_stored(box))


def _image_notes(results: Iterable[ImageResult]) -> list[Note]:
    """Each distinct note once, after the views that it concerns."""
    views: dict[Note, set[str]] = defaultdict(set)
    for result in results:
        for note in result.notes:
            views[note].add(result.image.label)
    return [Note(note.code, f"{', '.join(sorted(labels))}: {note}") for note, labels in views.items()]


def _refused_files(exam: PreparedExam[ImageResult]) -> tuple[Skipped, ...]:
    refused = exam.refused
    return tuple(Skipped.from_image(image, refused[image]) for image in exam.exam.images if image in refused)


def raw_breast_scores(results: Iterable[ImageResult]) -> dict[Laterality, float]:
    """The mean over a breast's views. In a view, repeats are averaged, and then kinds such as 2D and 3D."""
    scores: dict[Laterality, dict[str, dict[Kind, list[float]]]]
    scores = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for result in results:
        if result.raw_score is not None:
            scores[result.image.laterality][result.image.view][result.image.kind].append(result.raw_score)
    return {
        side: fmean(fmean(map(fmean, kinds.values())) for kinds in views.values())
        for side, views in scores.items()
    }


def _gap(exam: PreparedExam[ImageResult], scored_sides: Collection[Laterality]) -> Note | None:
    """Why the exam has no score, if it has none. One breast must not stand for two."""

    def because(reason: str) -> Note:
        return Note(ModelCode.NO_DETECTION_SCORE, f"no detection score: {reason}")

    unscored = [*exam.exam.skipped, *_refused_files(exam)]
    if not scored_sides:
        return because(f"no image could be scored ({min(file.reason for file in unscored)})")
    for side in set(Laterality) - set(scored_sides):
        if reasons := [file.reason for file in unscored if file.laterality == side]:
            return because(f"no image of the {side.word} breast could be scored ({min(reasons)})")
        if exam.exam.beside_unreadable_file or any(file.laterality is None for file in unscored):
            return because(f"a file that could not be read may show the {side.word} breast")
    return None
