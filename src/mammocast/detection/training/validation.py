"""A detector's accuracy and thresholds, on the development patients."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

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
from mammocast.models.card import Figure, OperatingPoint
from mammocast.models.detector import raw_breast_scores
from mammocast.models.figures import measured
from mammocast.models.tasks import TASKS
from mammocast.nn.inference.engine import Engine
from mammocast.stats.bootstrap import share_statistic
from mammocast.stats.roc import auc, auc_statistic, threshold_at_specificity

SPECIFICITY = TASKS["detection"].usual_specificity


class Judged(NamedTuple):
    """`hit` says whether the best box's centre lies on the cancer, if there is one and its place is known."""

    source: LabelledImage
    score: float
    hit: bool | None


def judge_example(network: RetinaNet, example: Example, engine: Engine) -> Judged:
    """One pass over a cached picture: quick enough to run during training."""
    picture = example.picture()
    corners, scores = find_boxes([network], picture, engine, both_flips=False)
    x, y = Box(*corners[0].tolist()).centre
    hits = [
        lesion.box.contains(x, y) and (not lesion.mask_path or _covers(outline(lesion, picture.shape), x, y))
        for lesion in possible_cancers(example.lesions)
    ]
    return Judged(example.source, scores[0].item(), any(hits) if hits and example.is_malignant else None)


def judge_image(detector: RetinaNetDetector, labelled: LabelledImage) -> Judged | Skipped:
    """Exactly as `predict` scores it."""
    if refusal := detector.refusal(labelled.image):
        return Skipped.from_image(labelled.image, refusal)
    try:
        best = detector.prepare(load_mammogram(labelled.image)).findings[0]
        x, y = best.box.centre
        hits = [
            lesion.box.contains(x, y)
            and (not lesion.mask_path or _covers(stored_mask(labelled, lesion), x, y))
            for lesion in possible_cancers(labelled.lesions)
        ]
    except UnusableImageError as error:
        return Skipped.from_image(labelled.image, error.reason)
    return Judged(labelled, best.score, any(hits) if hits and labelled.is_malignant else None)


def _covers(mask: np.typing.NDArray[np.bool_], x: float, y: float) -> bool:
    return bool(mask[int(y) : int(y) + 1, int(x) : int(x) + 1].any())


def selection_auc(judged: Sequence[Judged]) -> float:
    """Image AUCs within data sets, weighted by their cancers. With none, all rate alike and the last wins."""
    areas, weights = [], []
    for members in _by_dataset(judged).values():
        labels, scores, _ = _images(members)
        if len(set(labels)) == 2:
            areas.append(auc(labels, scores))
            weights.append(sum(labels))
    return float(np.average(areas, weights=weights)) if areas else 0


def msp_threshold(judged: Sequence[Judged]) -> float | None:
    """The highest score that 99% of the images with cancer reach."""
    scores = [one.score for one in judged if one.source.is_malignant]
    return float(np.quantile(scores, 1 - SENSITIVITY, method="lower")) if scores else None


def operating_point(judged: Sequence[Judged]) -> OperatingPoint:
    labels, scores, _ = _exams(judged)
    return OperatingPoint(
        threshold=threshold_at_specificity(labels, scores, SPECIFICITY),
        basis=f"{SPECIFICITY:.0%} specificity on {labels.count(False)} validation exams without cancer",
    )


def accuracy(judged: Sequence[Judged]) -> Iterator[Figure]:
    """Each data set apart: pooled, an AUC would reward telling the sets from each other."""
    for dataset, members in _by_dataset(judged).items():
        phantom = "phantom " if any(one.source.image.is_phantom for one in members) else ""
        data = f"{dataset}, {phantom}validation patients"
        for metric, cases in (("exam AUC", _exams(members)), ("image AUC", _images(members))):
            labels, scores, patients = cases
            if len(set(labels)) == 2:
                yield measured(metric, data, auc_statistic(labels, scores), patients)
        if located := [one for one in members if one.hit is not None]:
            hits = np.array([one.hit for one in located])
            share = share_statistic(hits, np.ones_like(hits), "")
            yield measured("best box on the cancer", data, share, _images(located)[2])


def _by_dataset(judged: Sequence[Judged]) -> dict[str, list[Judged]]:
    members = defaultdict(list)
    for one in judged:
        members[one.source.dataset].append(one)
    return dict(sorted(members.items()))


def _images(judged: Sequence[Judged]) -> tuple[list[bool], list[float], list[str]]:
    return (
        [one.source.is_malignant for one in judged],
        [one.score for one in judged],
        [one.source.image.identity.patient_id for one in judged],
    )


def _exams(judged: Sequence[Judged]) -> tuple[list[bool], list[float], list[str]]:
    exams = defaultdict(list)
    for one in judged:
        exams[one.source.image.identity.patient_id, one.source.image.identity.exam_id].append(one)
    results = (
        [ImageResult(one.source.image, raw_score=one.score) for one in members] for members in exams.values()
    )
    return (
        [any(one.source.is_malignant for one in members) for members in exams.values()],
        [max(raw_breast_scores(images).values()) for images in results],
        [patient for patient, _ in exams],
    )
