"""What all detectors share: calibration, marking, placing, and the way from images' scores to the exam's."""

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
from mammocast.exams.exam import Image, Kind, Laterality
from mammocast.exams.pixels.breast import resized
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Assessment, Box, Finding, ImageResult, Saliency, marked_or_best
from mammocast.models.breasts import one_breast_notes, why_no_exam_score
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
        candidates: The suspicious regions, in any order.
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
        """Return the suspicious regions. The image's raw score is the best one's, or 0 if there is none."""

    def prepare(self, mammogram: Mammogram) -> ImageResult:
        """Score one image. Its findings are its best candidate, and the others that reach the threshold."""
        found = self.find(mammogram)
        detection = found if isinstance(found, Detection) else Detection(found)
        candidates = [self._checked(candidate, mammogram) for candidate in detection.candidates]
        candidates.sort(key=lambda candidate: -candidate.score)
        raw_score = candidates[0].score if candidates else 0.0
        result = ImageResult(
            mammogram.image,
            score=self.calibrated(raw_score).item(),
            findings=marked_or_best(self._finding(mammogram, found) for found in candidates[:MAX_FINDINGS]),
            raw_score=raw_score,
            saliency=_stored_saliency(mammogram, detection),
            notes=tuple(detection.notes),
        )
        return placed(result, mammogram)

    def finish(self, exam: PreparedExam[ImageResult]) -> Assessment:
        """A breast's score is the mean of its views, and the exam's is the higher breast's."""
        raw_scores = raw_breast_scores(exam.prepared.values())
        values = {f"{side.word}_score": self.calibrated(score).item() for side, score in raw_scores.items()}
        reason, threshold, is_positive = why_no_exam_score(exam, raw_scores), self.card.threshold(), None
        gap = Note(ModelCode.NO_DETECTION_SCORE, f"no detection score: {reason}") if reason else None
        images = linked(tuple(exam.prepared.values()))
        notes = [*_image_notes(images), *self.notes_for(exam.prepared)] if images else []
        if not gap:
            values["detection_score"] = max(values.values())
            is_positive = None if threshold is None else values["detection_score"] >= threshold
            notes[:0] = one_breast_notes(raw_scores)
        return Assessment(
            self.card.model_id, values, is_positive, images, gap, tuple(notes), refused=exam.refused_files
        )

    def notes_for(self, images: Collection[Image]) -> Iterator[Note]:
        """What the reader of a score from these images should know."""
        return self.card.notes_for(images)

    def calibrated(self, raw_scores: ArrayLike) -> NDArray[np.float64]:
        """Scores as they are reported: the raw ones, unless the card has a calibration."""
        return self.card.calibrated_scores(raw_scores)

    def are_marked(self, raw_scores: ArrayLike) -> NDArray[np.bool_]:
        """Which scores reach the card's threshold. A card without one marks nothing."""
        threshold = self.card.threshold()
        return self.calibrated(raw_scores) >= (np.inf if threshold is None else threshold)

    def _checked(self, candidate: Candidate, mammogram: Mammogram) -> Candidate:
        """Turn NumPy's and torch's numbers into Python's, and cut the box to the picture."""
        box, score, frame = Candidate(*candidate)
        score, frame = float(score), None if frame is None else int(frame)
        corners = np.reshape([*map(float, box)], (2, 2))
        if not (0 <= score <= 1 and np.isfinite(corners).all()):
            raise UnusableImageError(
                RefusalCode.NOT_FINITE, f"{self.card.name} gave no score between 0 and 1 with a finite box"
            )
        (low, high), size = corners, mammogram.picture.shape[::-1]
        touches_picture = (low - 1 <= size).all() and (high >= -1).all()
        has_frame = frame is None or 1 <= frame <= mammogram.image.frames
        if not (touches_picture and has_frame and (low <= high).all()):
            raise UnusableImageError(
                RefusalCode.BAD_BOX,
                f"{self.card.name} gave a box that is outside the image, or is not x0, y0, x1, y1 in order",
            )
        return Candidate(Box(*corners.clip(0, size).ravel().tolist()), score, frame)

    def _finding(self, mammogram: Mammogram, candidate: Candidate) -> Finding:
        return Finding(
            box=mammogram.orientation.box_to_stored(candidate.box),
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
