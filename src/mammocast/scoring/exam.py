"""Scoring one exam with either model or both. Each image is decoded once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mammocast.cohort.risk_factors import RiskFactors
from mammocast.errors import UnusableImageError
from mammocast.exams.exam import STANDARD_LABELS, Exam, Image, Laterality, Skipped, missing_views
from mammocast.exams.mammogram import Mammogram, load_mammogram
from mammocast.exams.results import ExamResult, ImageResult
from mammocast.nn.cores import core_count, in_threads
from mammocast.scoring import notes

if TYPE_CHECKING:
    from torch import Tensor

    from mammocast.detection.model import Detector
    from mammocast.risk.model import RiskModel
    from mammocast.risk.priors import History
    from mammocast.risk.views import PreparedView

# Sees each image while its pixels are still in memory, as the report does. Views come in parallel.
Observer = Callable[[Mammogram, ImageResult], None]


@dataclass
class _Tally:
    """What has been learnt of an exam's images so far."""

    detections: dict[Image, ImageResult] = field(default_factory=dict)
    risk_views: "dict[str, PreparedView]" = field(default_factory=dict)
    not_detected: dict[Image, str] = field(default_factory=dict)
    not_for_risk: dict[Image, str] = field(default_factory=dict)


def score_exam(
    exam: Exam,
    detector: "Detector | None",
    risk_model: "RiskModel | None",
    factors: RiskFactors | None = None,
    observer: Observer | None = None,
    history: "History[Tensor] | None" = None,
) -> ExamResult:
    """`history` holds the patient's exams that were scored before, and gains this one."""
    found = _Tally()

    def score_view(label: str) -> None:
        for image in exam.best_images_first():
            if image.label == label:
                _score_image(image, detector, risk_model, found, observer)

    # Two threads at least, so that one reads from the disk while the other computes.
    list(in_threads("views", max(core_count(), 2), score_view, STANDARD_LABELS))

    remarks = [note for image in exam.images for note in image.notes]
    if any(image.is_phantom for image in exam.images):
        remarks.append("phantom exam")

    sides: dict[Laterality, float] = {}
    detection_score = None
    if detector:
        sides = detector.breast_scores(found.detections.values())
        unscored = [*exam.skipped, *(Skipped.from_image(*pair) for pair in found.not_detected.items())]
        if gap := notes.detection_gap(exam, sides, unscored):
            remarks.append(gap)
        else:
            detection_score = max(sides.values())
        remarks += notes.on_detection(detector.card, found.detections, detection_score)

    risk, for_risk = None, []
    if risk_model and not missing_views(found.risk_views):
        if risk_model.lacks_risk_factors(factors):
            remarks.append(f"no risk: {risk_model.card.name} needs risk factors, and this exam has none")
        else:
            views = [found.risk_views[label] for label in STANDARD_LABELS]
            risk = risk_model.score(views, factors, history=history, identity=exam.identity)
            for_risk = [view.image for view in views]
            remarks += notes.on_risk(risk_model.card, exam.identity, risk)
    elif risk_model:
        remarks.append(notes.risk_gap(found.risk_views, found.not_for_risk))

    used = {image: ImageResult(image) for image in for_risk} | found.detections
    skipped = [Skipped.from_image(image, _reason(image, found)) for image in exam.images if image not in used]
    return ExamResult(
        identity=exam.identity,
        detection_score=detection_score,
        left_score=sides.get(Laterality.LEFT),
        right_score=sides.get(Laterality.RIGHT),
        risk=risk,
        images=tuple(used[image] for image in exam.images if image in used),
        skipped=(*exam.skipped, *skipped),
        notes=tuple(dict.fromkeys(remarks)),
    )


def _score_image(
    image: Image,
    detector: "Detector | None",
    risk_model: "RiskModel | None",
    found: _Tally,
    observer: Observer | None,
) -> None:
    for model, refusals in ((detector, found.not_detected), (risk_model, found.not_for_risk)):
        if model and (refusal := model.card.refusal(image)):
            refusals[image] = refusal
    if image.label in found.risk_views:
        found.not_for_risk.setdefault(image, "risk takes a later or a digital exposure of this view")
    detector = None if image in found.not_detected else detector
    risk_model = None if image in found.not_for_risk else risk_model
    if not detector and not risk_model:
        return

    try:
        mammogram = load_mammogram(image)
        if detector:
            found.detections[image] = detector.score(mammogram)
    except UnusableImageError as error:
        found.not_detected[image] = found.not_for_risk[image] = str(error)
        return
    if risk_model:
        try:
            found.risk_views[image.label] = risk_model.reader.prepare(mammogram)
        except UnusableImageError as error:
            found.not_for_risk[image] = str(error)
    if observer:
        observer(mammogram, found.detections.get(image, ImageResult(image)))


def _reason(image: Image, found: _Tally) -> str:
    reasons = dict.fromkeys(filter(None, (found.not_detected.get(image), found.not_for_risk.get(image))))
    need = "all four standard views" if missing_views(found.risk_views) else "a known risk factor"
    return "; ".join(reasons) or f"risk needs {need}, and its exam lacks one"
