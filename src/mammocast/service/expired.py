"""Studies that change after some of their images have expired. No breast's result may be lost that way."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mammocast.exams.exam import Exam, Laterality
from mammocast.exams.result_files import EXAM_SCORES, IMAGE_SCORES
from mammocast.exams.results import Assessment, ExamResult
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode
from mammocast.notes import Note
from mammocast.reports.tables import RESULT_TABLES, column_suffixes
from mammocast.service.codes import ServiceCode
from mammocast.service.verdicts import StoredImage, StoredResult, Tables


@dataclass(frozen=True)
class EarlierBreast:
    """One breast's share of an earlier result. A breast's score does not depend on the other breast.

    `scores` has one entry for each model, which is None unless the model is a detector.
    """

    side: Laterality
    scores: Sequence[float | None]
    rows: Tables

    def other_breast(self, exam: Exam) -> Exam:
        return replace(exam, skipped=tuple(file for file in exam.skipped if file.laterality != self.side))

    def added_to(self, result: ExamResult, cards: Sequence[ModelCard]) -> ExamResult:
        note = Note(
            ServiceCode.EARLIER_BREAST,
            f"the {self.side.word} breast's score is from the previous result, which also has its findings: "
            "its images had been deleted when the other breast arrived",
        )
        parts = zip(result.assessments, self.scores, cards, strict=True)
        return replace(
            result,
            assessments=tuple(self._with_score(*part) for part in parts),
            notes=(note, *_without_one_breast(result.notes)),
        )

    def _with_score(self, assessment: Assessment, score: float | None, card: ModelCard) -> Assessment:
        if score is None:
            return assessment
        values = {**assessment.values, f"{self.side.word}_score": score}
        if not assessment.gap:
            values["detection_score"], threshold = max(values["detection_score"], score), card.threshold()
            is_positive = None if threshold is None else values["detection_score"] >= threshold
            assessment = replace(assessment, is_positive=is_positive)
        return replace(assessment, values=values, notes=_without_one_breast(assessment.notes))


def _without_one_breast(notes: Sequence[Note]) -> tuple[Note, ...]:
    return tuple(note for note in notes if note.code != ModelCode.ONE_BREAST)


class ExpiredImages:
    """The images of an exam that have been deleted since they arrived.

    `needed` are the exam's expired images that could be scored, and have not come again.

    A new exposure of the same view does not stand in for one, since the old one may show the cancer.
    """

    def __init__(self, images: Sequence[StoredImage], held: Exam, earlier: StoredResult | None) -> None:
        at_hand = {image.pixels for image in images if image.is_held and not image.reason} - {None}
        self._expired = [image for image in images if not image.is_held]
        self.needed = [image for image in self._expired if not image.reason and image.pixels not in at_hand]
        self._is_one_woman = len({image.birth_check for image in images} - {""}) < 2
        self._repeats = [image for image in images if image.is_held and image.is_repeat]
        self._sides = {image.laterality for image in self.needed}
        self._held, self._earlier = held, earlier

    def leave_result_unchanged(self) -> bool:
        """Whether nothing has arrived that could change the earlier result."""
        sides = {image.laterality for image in self._expired} | {None}
        held = {source.path for image in self._held.images for source in image.sources}
        held |= {file.source.path for file in self._held.skipped if file.laterality not in sides}
        is_unchanged = held <= {image.source.path for image in self._repeats}
        is_partial = bool(self.needed or (self._expired and not self._held.images))
        return is_partial and is_unchanged and self._earlier_result_holds_for(set(Laterality))

    def earlier_breast(self, cards: Sequence[ModelCard]) -> EarlierBreast | None:
        """The scores of a breast whose images have all expired, if these same detectors made them."""
        side = next(iter(self._sides))
        is_whole = len(self._sides) == 1 and all(image.laterality != side for image in self._held.images)
        if not (side and is_whole and self._is_one_woman):
            return None
        if not (self._earlier and self._earlier_result_holds_for({side})):
            return None
        (exam_row,), models = self._earlier.tables[EXAM_SCORES], [card.model_id for card in cards]
        detectors = [str(model) for model in models if model.task == "detection"]
        scores = [
            exam_row.get(f"{side.word}_score{suffix}") if model.task == "detection" else None
            for model, suffix in zip(models, column_suffixes(models), strict=True)
        ]
        earlier_detectors = [
            model for model in exam_row["models"].split("; ") if model.startswith("detection")
        ]
        if (
            not detectors
            or detectors != earlier_detectors
            or len(scores) - scores.count(None) < len(detectors)
        ):
            return None
        files = {image.source.name for image in self.needed}
        ids = {"exam_id": self._held.identity.exam_id}
        rows = {
            name: [row | ids for row in self._earlier.tables.get(name, ()) if row["file_path"] in files]
            for name in RESULT_TABLES.keys() - {EXAM_SCORES}
        }
        return EarlierBreast(side, scores, rows)

    def explanation(self) -> str:
        labels = ", ".join(sorted({f"{image.laterality} {image.view}" for image in self.needed}))
        remedy = "send the whole study again, or remove any of them that the PACS no longer has"
        return f"it changed after its images of {labels} had been deleted; {remedy}"

    def _scored_images(self, sides: Collection[Laterality]) -> list[dict[str, Any]]:
        rows = self._earlier.tables[IMAGE_SCORES] if self._earlier else []
        return [row for row in rows if row["laterality"] in sides]

    def _earlier_result_holds_for(self, sides: Collection[Laterality]) -> bool:
        """Whether it is this patient's, and none of its images of these sides was removed or corrected."""
        if not self._earlier:
            return False
        unchanged = {
            (image.source.name, image.laterality, image.view) for image in self._expired + self._repeats
        }
        used = {(row["file_path"], row["laterality"], row["view"]) for row in self._scored_images(sides)}
        (exam_row,) = self._earlier.tables[EXAM_SCORES]
        return exam_row["patient_id"] == self._held.identity.patient_id and used <= unchanged
