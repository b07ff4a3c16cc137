"""Scoring one exam with any number of models. Each image is decoded once."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from mammocast.cohort.risk_factors import RiskFactors
from mammocast.exams.codes import ExamCode
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import STANDARD_LABELS, Exam, Identity, Image, Skipped
from mammocast.exams.pixels.mammogram import Mammogram, load_mammogram
from mammocast.exams.results import Assessment, Equipment, ExamResult, ImageResult
from mammocast.models.codes import RefusalCode
from mammocast.models.interface import Model, PreparedExam
from mammocast.models.selection import Selection
from mammocast.nn.inference.cores import core_count, in_threads
from mammocast.notes import Note

# Sees each image while its pixels are still in memory, as the report does. Views come in parallel.
Observer = Callable[[Mammogram, ImageResult], None]
# For each model, what it kept of the patient's earlier exams.
Histories = Sequence[list[tuple[Identity, Any]]]

_NOT_USED = Note(RefusalCode.NOT_USED, "no model used it")


def score_exam(
    exam: Exam,
    models: Sequence[Model[Any]],
    factors: RiskFactors | None = None,
    observer: Observer | None = None,
    histories: Histories | None = None,
) -> ExamResult:
    selections = [
        Selection[Any](model.refusal, one_image_a_view=model.takes_one_image_a_view) for model in models
    ]

    def prepare_view(label: str) -> None:
        for image in exam.best_images_first():
            if image.label == label:
                _prepare_image(image, models, selections, observer)

    # Two threads at least, so that one reads from the disk while the other computes.
    list(in_threads("views", max(core_count(), 2), prepare_view, STANDARD_LABELS))

    assessments = []
    for model, selection, earlier in zip(models, selections, histories or [[] for _ in models], strict=True):
        prepared = {image: selection.prepared[image] for image in exam.images if image in selection.prepared}
        assessments.append(model.finish(PreparedExam(exam, prepared, selection.refused, factors, earlier)))
    return _combined(exam, assessments, selections)


def _prepare_image(
    image: Image,
    models: Sequence[Model[Any]],
    selections: Sequence[Selection[Any]],
    observer: Observer | None,
) -> None:
    takers = [pair for pair in zip(models, selections, strict=True) if pair[1].accepts(image)]
    if not takers:
        return
    try:
        mammogram = load_mammogram(image)
    except UnusableImageError as error:
        for _, selection in takers:
            selection.refused[image] = error.reason
        return
    for model, selection in takers:
        selection.add(image, partial(model.prepare, mammogram))
    if observer:
        scored = selections[0].prepared.get(image)
        observer(mammogram, scored if isinstance(scored, ImageResult) else ImageResult(image))


def _combined(
    exam: Exam, assessments: Sequence[Assessment], selections: Sequence[Selection[Any]]
) -> ExamResult:
    # Only the first model's scores and findings are shown with the images, so that models are never mixed.
    used = {result.image: ImageResult(result.image) for one in assessments for result in one.images}
    used |= {result.image: result for result in assessments[0].images} if assessments else {}

    def unused(image: Image) -> Skipped:
        pairs = zip(assessments, selections, strict=True)
        reasons = _distinct(selection.refused.get(image, one.gap) for one, selection in pairs) or (_NOT_USED,)
        return Skipped.from_image(image, Note(reasons[0].code, "; ".join(reasons)))

    notes: list[Note | None] = [note for image in exam.images for note in image.notes]
    if any(image.is_phantom for image in exam.images):
        notes.append(Note(ExamCode.PHANTOM, "phantom exam"))
    notes += [note for one in assessments for note in (one.gap, *one.notes)]
    return ExamResult(
        identity=exam.identity,
        assessments=tuple(assessments),
        images=tuple(used[image] for image in exam.images if image in used),
        skipped=(*exam.skipped, *(unused(image) for image in exam.images if image not in used)),
        notes=_distinct(notes),
        equipment=Equipment.of(exam.images),
    )


def _distinct(notes: Iterable[Note | None]) -> tuple[Note, ...]:
    return tuple(dict.fromkeys(filter(None, notes)))
