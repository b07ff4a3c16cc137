"""What all detectors share: calibration, marking, and the way from images' scores to the exam's."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image, Kind, Laterality, Skipped
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Assessment, Box, Finding, ImageResult
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode, RefusalCode
from mammocast.models.interface import Model, PreparedExam
from mammocast.notes import Note

MAX_FINDINGS = 10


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


class Detector(Model[ImageResult]):
    """A model for the task "detection". A subclass needs only to implement `find`."""

    def __init__(self, card: ModelCard) -> None:
        self.card = card

    @abstractmethod
    def find(self, mammogram: Mammogram) -> Sequence[Candidate]:
        """Return at least one candidate. The best candidate's score is the image's score."""

    def prepare(self, mammogram: Mammogram) -> ImageResult:
        """Score one image. Its findings are its best candidate, and the others that reach the threshold."""
        candidates = sorted(self.find(mammogram), key=lambda candidate: -candidate.score)
        if not candidates or not all(
            0 <= one.score <= 1 and math.isfinite(sum(one.box)) for one in candidates
        ):
            raise UnusableImageError(
                RefusalCode.NOT_FINITE, f"{self.card.name} gave no score between 0 and 1"
            )
        best, *others = (self._finding(mammogram, candidate) for candidate in candidates[:MAX_FINDINGS])
        findings = (best, *(finding for finding in others if finding.marked))
        return ImageResult(mammogram.image, best.score, findings, float(candidates[0].score))

    def finish(self, exam: PreparedExam[ImageResult]) -> Assessment:
        """A breast's score is the mean of its views, and the exam's is the higher breast's."""
        raw_scores = raw_breast_scores(exam.prepared.values())
        values = {f"{side.word}_score": self.calibrated(score).item() for side, score in raw_scores.items()}
        gap, threshold, is_positive = _gap(exam, raw_scores), self.card.threshold(), None
        notes = [*self.notes_for(exam.prepared)] if exam.prepared else []
        if not gap:
            values["detection_score"] = max(values.values())
            is_positive = None if threshold is None else values["detection_score"] >= threshold
            if len(raw_scores) == 1:
                notes.insert(
                    0, Note(ModelCode.ONE_BREAST, f"only the {min(raw_scores).word} breast was imaged")
                )
        images = tuple(exam.prepared.values())
        return Assessment(self.card.model_id, values, is_positive, images, gap, tuple(notes))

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

    unscored = [*exam.exam.skipped, *(Skipped.from_image(*pair) for pair in exam.refused.items())]
    if not scored_sides:
        return because(f"no image could be scored ({min(file.reason for file in unscored)})")
    for side in set(Laterality) - set(scored_sides):
        if reasons := [file.reason for file in unscored if file.laterality == side]:
            return because(f"no image of the {side.word} breast could be scored ({min(reasons)})")
        if exam.exam.beside_unreadable_file or any(file.laterality is None for file in unscored):
            return because(f"a file that could not be read may show the {side.word} breast")
    return None
