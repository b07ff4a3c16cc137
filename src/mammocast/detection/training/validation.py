"""A detector's accuracy and thresholds, on the development patients."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import Lesion
from mammocast.datasets.labelled import LabelledImage
from mammocast.detection.model import RetinaNetDetector
from mammocast.detection.msp import SENSITIVITY
from mammocast.detection.network import RetinaNet
from mammocast.detection.search import find_boxes
from mammocast.detection.training.examples import Example, outline, possible_cancers, stored_mask
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Skipped
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.results import Box, ImageResult
from mammocast.models import thresholds
from mammocast.models.card import Figure, OperatingPoint
from mammocast.models.detector import raw_breast_scores
from mammocast.models.figures import measured
from mammocast.models.tasks import TASKS
from mammocast.nn.inference.engine import Engine
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.roc import auc, auc_statistic

SPECIFICITY = TASKS["detection"].usual_specificity


class ScoredImage(NamedTuple):
    """A validation image's boxes, with the best first.

    Attributes:
        source: The image and its labels.
        scores: Each box's score.
        hits: Whether each box's centre lies on a cancer. It is None if the image has no located cancer.
    """

    source: LabelledImage
    scores: tuple[float, ...]
    hits: tuple[bool, ...] | None

    @property
    def patient(self) -> str:
        return self.source.image.identity.patient_id


def score_example(
    network: RetinaNet, example: Example, engine: Engine, coarse_scale: float | None
) -> ScoredImage:
    """Find a cached picture's best box, without flips, which is quick enough to do during training."""
    picture = example.picture()
    corners, scores = find_boxes(
        [network], picture, engine, both_flips=False, coarse_scale=coarse_scale, is_wanted=lambda its: its > 1
    )
    cancers = possible_cancers(example.lesions) if example.is_malignant else []
    hits = _hits([Box(*corners[0].tolist())], cancers, partial(outline, shape=picture.shape))
    return ScoredImage(example.source, (scores[0].item(),), hits)


def score_image(detector: RetinaNetDetector, labelled: LabelledImage) -> ScoredImage | Skipped:
    """Score an image from its file, exactly as `predict` does."""
    if refusal := detector.refusal(labelled.image):
        return Skipped.from_image(labelled.image, refusal)
    try:
        findings = detector.prepare(load_mammogram(labelled.image)).findings
        cancers = possible_cancers(labelled.lesions) if labelled.is_malignant else []
        hits = _hits([finding.box for finding in findings], cancers, partial(stored_mask, labelled))
    except UnusableImageError as error:
        return Skipped.from_image(labelled.image, error.reason)
    return ScoredImage(labelled, tuple(finding.score for finding in findings), hits)


def _hits(
    boxes: Sequence[Box], cancers: Sequence[Lesion], mask_of: Callable[[Lesion], NDArray[np.bool_]]
) -> tuple[bool, ...] | None:
    """Whether each box's centre lies in a cancer's box and, where it has one, in its mask."""
    outlined = [(cancer.box, mask_of(cancer) if cancer.mask_path else None) for cancer in cancers]
    hits = tuple(
        any(
            box.contains(x, y) and (mask is None or mask[int(y) : int(y) + 1, int(x) : int(x) + 1].any())
            for box, mask in outlined
        )
        for x, y in (box.centre for box in boxes)
    )
    return hits if cancers else None


def selection_auc(scored: Sequence[ScoredImage]) -> float:
    """The mean of the data sets' image AUCs, weighted by their cancers. It is 0 if none has both classes."""
    areas, weights = [], []
    for members in _by_dataset(scored).values():
        labels, scores, _ = _images(members)
        if len(set(labels)) == 2:
            areas.append(auc(labels, scores))
            weights.append(sum(labels))
    return float(np.average(areas, weights=weights)) if areas else 0


def msp_threshold(scored: Sequence[ScoredImage]) -> float | None:
    """The highest score that 99% of the images with cancer reach."""
    scores = [image.scores[0] for image in scored if image.source.is_malignant]
    return float(np.quantile(scores, 1 - SENSITIVITY, method="lower")) if scores else None


def operating_point(scored: Sequence[ScoredImage], datasets: Collection[str] = ()) -> OperatingPoint:
    """The threshold that clears the usual share of exams without cancer, or of `datasets`' normal exams."""
    exams, words = _by_exam(scored), "validation exams"
    if datasets:
        words = f"normal validation exams of {' and '.join(datasets)}"
        exams = [
            exam
            for exam in exams
            if all(image.source.dataset in datasets and _is_normal(image) for image in exam)
        ]
    labels, scores, _ = _exams(exams)
    return thresholds.operating_point(labels, scores, SPECIFICITY, words)


def accuracy(scored: Sequence[ScoredImage], threshold: float | None = None) -> Iterator[Figure]:
    """Measure each data set apart, since a pooled AUC would reward telling the sets from each other."""
    for dataset, members in _by_dataset(scored).items():
        phantom = "phantom " if any(image.source.image.is_phantom for image in members) else ""
        data = f"{dataset}, {phantom}validation patients"
        for metric, cases in (("exam AUC", _exams(_by_exam(members))), ("image AUC", _images(members))):
            labels, scores, patients = cases
            if len(set(labels)) == 2:
                yield measured(metric, data, auc_statistic(labels, scores), patients)
        for metric, counts in _counts(members, threshold).items():
            if counts:
                clusters, values = zip(*counts, strict=True)
                yield measured(metric, data, _mean(np.array(values, float)), clusters)


def _counts(scored: Sequence[ScoredImage], threshold: float | None) -> dict[str, list[tuple[str, int]]]:
    """For each figure that is a mean over images: each image's patient, and what the image counts."""
    located = [(image, image.hits) for image in scored if image.hits]
    counts = {"best box on the cancer": [(image.patient, int(hits[0])) for image, hits in located]}
    if threshold is None:
        return counts

    def marks(image: ScoredImage) -> int:
        return sum(score >= threshold for score in image.scores)

    clear = [image for image in scored if not image.source.is_malignant]
    return counts | {
        "sensitivity: a mark on the cancer": [
            (image.patient, any(hits[: marks(image)])) for image, hits in located
        ],
        "false marks an image without cancer": [(image.patient, marks(image)) for image in clear],
        "false marks a normal image": [(image.patient, marks(image)) for image in clear if _is_normal(image)],
    }


def _mean(values: NDArray[np.float64]) -> Statistic:
    return Statistic(lambda weights: float(np.average(values, weights=weights)), len(values), len(values))


def _is_normal(image: ScoredImage) -> bool:
    return image.source.pathology == Pathology.NORMAL


def _by_dataset(scored: Sequence[ScoredImage]) -> dict[str, list[ScoredImage]]:
    members = defaultdict(list)
    for image in scored:
        members[image.source.dataset].append(image)
    return dict(sorted(members.items()))


def _by_exam(scored: Sequence[ScoredImage]) -> list[list[ScoredImage]]:
    exams = defaultdict(list)
    for image in scored:
        exams[image.patient, image.source.image.identity.exam_id].append(image)
    return list(exams.values())


def _images(scored: Sequence[ScoredImage]) -> tuple[list[bool], list[float], list[str]]:
    """Each image's label, score and patient."""
    return (
        [image.source.is_malignant for image in scored],
        [image.scores[0] for image in scored],
        [image.patient for image in scored],
    )


def _exams(exams: Sequence[Sequence[ScoredImage]]) -> tuple[list[bool], list[float], list[str]]:
    """Each exam's label, score and patient."""
    results = (
        [ImageResult(image.source.image, raw_score=image.scores[0]) for image in exam] for exam in exams
    )
    return (
        [any(image.source.is_malignant for image in exam) for exam in exams],
        [max(raw_breast_scores(images).values()) for images in results],
        [exam[0].patient for exam in exams],
    )
