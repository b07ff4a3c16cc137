"""Scoring one exam with any number of models. Each image is decoded once."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from mammocast.cohort.risk_factors import RiskFactors
from mammocast.exams.codes import ExamCode
from mammocast.exams.consistency import Likeness, contradiction, originals_of_copies
from mammocast.exams.copies import copy_of
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import STANDARD_LABELS, Exam, Identity, Image, Skipped
from mammocast.exams.omissions import omission_notes
from mammocast.exams.pixels.mammogram import Mammogram, load_mammogram
from mammocast.exams.results import Assessment, Equipment, ExamResult, ImageResult, model_notes
from mammocast.models.assessing import assess
from mammocast.models.codes import ModelCode, RefusalCode
from mammocast.models.interface import Model, PreparedExam
from mammocast.models.selection import Selection
from mammocast.nn.inference.cores import core_count, in_threads
from mammocast.notes import Note

# Sees each image while its pixels are still in memory, as the report does, with the results of the detectors
# that scored it. Views come in parallel.
Observer = Callable[[Mammogram, Sequence[ImageResult]], None]
# For each model, what it kept of the patient's earlier exams.
Histories = Sequence[list[tuple[Identity, Any]]]

_NOT_USED = Note(RefusalCode.NOT_USED, "no model used it")
_SHARED_PATIENT_ID = Note(
    ExamCode.SHARED_PATIENT_ID,
    "its patient id seems to be shared by several women, so no earlier exam or table row is found by it",
)


class _Decoded(NamedTuple):
    """What is kept of an image once its pixels are gone. `notes` say what was mended in it."""

    likeness: Likeness
    notes: tuple[Note, ...]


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

    exposures = Counter((image.label, image.kind) for image in exam.images if image.frames == 1)
    decoded: dict[Image, _Decoded | Note] = {}

    def prepare_view(label: str) -> None:
        for image in exam.best_images_first():
            is_repeated = exposures[image.label, image.kind] > 1
            if image.label == label and (
                found := _prepare_image(image, is_repeated, models, selections, observer)
            ):
                decoded[image] = found

    # Two threads at least, so that one reads from the disk while the other computes.
    list(in_threads("views", max(core_count(), 2), prepare_view, STANDARD_LABELS))
    pictures = _pictures(decoded, exam.best_images_first())
    _withdraw_doubtful_images(exam, [picture.likeness for picture in pictures], selections)

    assessments = []
    for model, selection, earlier in zip(models, selections, histories or [[] for _ in models], strict=True):
        prepared = {image: selection.prepared[image] for image in exam.images if image in selection.prepared}
        assessments.append(assess(model, PreparedExam(exam, prepared, selection.refused, factors, earlier)))
    return _combined(exam, assessments, selections, decoded)


def _prepare_image(
    image: Image,
    is_repeated: bool,
    models: Sequence[Model[Any]],
    selections: Sequence[Selection[Any]],
    observer: Observer | None,
) -> _Decoded | Note | None:
    """Decode the image and hand it to the models that take it. Returns the reason if it is unusable."""
    takers = [pair for pair in zip(models, selections, strict=True) if pair[1].accepts(image)]
    # A spare exposure is decoded too, since it may show that the one in use is of the other breast.
    if not takers and not (is_repeated and any(model.refusal(image) is None for model in models)):
        return None
    try:
        mammogram = load_mammogram(image)
    except UnusableImageError as error:
        for _, selection in takers:
            selection.refused[image] = error.reason
        return error.reason if takers else None
    for model, selection in takers:
        selection.add(image, partial(model.prepare, mammogram))
    if observer and takers:
        prepared = (selection.prepared.get(image) for selection in selections)
        observer(mammogram, [result for result in prepared if isinstance(result, ImageResult)])
    return _Decoded(Likeness.of(mammogram), mammogram.notes)


def _pictures(decoded: Mapping[Image, _Decoded | Note], images: Iterable[Image]) -> list[_Decoded]:
    return [found for found in map(decoded.get, images) if isinstance(found, _Decoded)]


def _withdraw_doubtful_images(
    exam: Exam, likenesses: Sequence[Likeness], selections: Sequence[Selection[Any]]
) -> None:
    """Take back all images if they contradict their labels, and otherwise those that are copies."""
    reason, originals = contradiction(likenesses, exam), originals_of_copies(likenesses)
    for selection in selections:
        if reason:  # No exposure is used now, so none was passed over for another.
            refused = selection.refused
            refused |= {
                image: reason for image in refused if refused[image].code == RefusalCode.OTHER_EXPOSURE
            }
        for image in list(selection.prepared):
            if reason or originals.get(image) in selection.prepared:
                selection.refused[image] = reason or copy_of(originals[image])
                del selection.prepared[image]


def _combined(
    exam: Exam,
    assessments: Sequence[Assessment],
    selections: Sequence[Selection[Any]],
    decoded: Mapping[Image, _Decoded | Note],
) -> ExamResult:
    # Only the first model's scores and findings are shown with the images, so that models are never mixed.
    used = {result.image: ImageResult(result.image) for one in assessments for result in one.images}
    used |= {result.image: result for result in assessments[0].images} if assessments else {}

    def unused(image: Image) -> list[Skipped]:
        pairs = zip(assessments, selections, strict=True)
        reasons = _distinct(selection.refused.get(image, one.gap) for one, selection in pairs) or (_NOT_USED,)
        return Skipped.files_of(image, Note(reasons[0].code, "; ".join(reasons)))

    notes: list[Note | None] = [note for image in exam.images for note in image.notes]
    if any(image.is_phantom for image in exam.images):
        notes.append(Note(ExamCode.PHANTOM, "phantom exam"))
    left_out = [file for image in exam.images if image not in used for file in unused(image)]
    undecodable = {image.source for image, found in decoded.items() if isinstance(found, Note)}
    # Gaps in detection come first, and then the files that explain them. Each note is kept once.
    of_models = list(model_notes(assessments))
    notes += [note for note in of_models if note.code in (ModelCode.NO_DETECTION_SCORE, ModelCode.ONE_BREAST)]
    notes += [*omission_notes(exam, assessments, left_out, undecodable), *of_models]
    notes += [
        note
        for picture in _pictures(decoded, filter(used.__contains__, exam.images))
        for note in picture.notes
    ]
    if exam.identity.has_shared_patient_id:
        notes.append(_SHARED_PATIENT_ID)
    return ExamResult(
        identity=exam.identity,
        assessments=tuple(assessments),
        images=tuple(used[image] for image in exam.images if image in used),
        skipped=(*exam.skipped, *left_out),
        notes=_distinct(notes),
        equipment=Equipment.of(exam.images or exam.skipped),
    )


def _distinct(notes: Iterable[Note | None]) -> tuple[Note, ...]:
    return tuple(dict.fromkeys(filter(None, notes)))
