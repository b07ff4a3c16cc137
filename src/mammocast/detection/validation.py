"""A new detector's accuracy and operating point, on the development patients."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from mammocast.cohort.images import Pathology
from mammocast.cohort.labelled import LabelledImage
from mammocast.detection.model import raw_breast_scores
from mammocast.exams.results import ImageResult
from mammocast.nn.card import Figure, OperatingPoint
from mammocast.stats.bootstrap import Statistic, interval, share_statistic
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.roc import auc_statistic, threshold_at_specificity

Scored = Sequence[tuple[LabelledImage, ImageResult]]

SPECIFICITY = 0.9


def operating_point(scored: Scored) -> OperatingPoint:
    labels, scores, _ = _exams(scored)
    return OperatingPoint(
        threshold=threshold_at_specificity(labels, scores, SPECIFICITY),
        basis=f"{SPECIFICITY:.0%} specificity on {labels.count(False)} validation exams without cancer",
    )


def accuracy(scored: Scored) -> Iterator[Figure]:
    """Each data set apart: pooled, an AUC would reward telling the sets from each other."""
    for dataset in sorted({labelled.dataset for labelled, _ in scored}):
        members = [pair for pair in scored if pair[0].dataset == dataset]
        phantom = "phantom " if any(labelled.image.is_phantom for labelled, _ in members) else ""
        data = f"{dataset}, {phantom}validation patients"
        images = (
            [labelled.is_malignant for labelled, _ in members],
            [result.findings[0].score for _, result in members],
            [labelled.image.identity.patient_id for labelled, _ in members],
        )
        for metric, (labels, scores, patients) in (("exam AUC", _exams(members)), ("image AUC", images)):
            if len(set(labels)) == 2:
                yield _figure(metric, data, auc_statistic(labels, scores), patients)
        if cancers := [pair for pair in members if pair[0].is_malignant and pair[0].is_fully_boxed]:
            hits = np.array([_hits_cancer(*pair) for pair in cancers])
            patients = [labelled.image.identity.patient_id for labelled, _ in cancers]
            yield _figure(
                "best box on the cancer", data, share_statistic(hits, np.ones_like(hits), ""), patients
            )


def _figure(metric: str, data: str, statistic: Statistic, patients: Sequence[str]) -> Figure:
    """Too few patients leave a figure without an interval; they must not cost the trained model."""
    low = high = None
    with suppress(UndefinedStatisticError):
        estimate = interval(statistic, clusters=patients)
        low, high = estimate.low, estimate.high
    return Figure(metric=metric, data=data, value=statistic.value(), low=low, high=high, n=len(patients))


def _hits_cancer(labelled: LabelledImage, result: ImageResult) -> bool:
    cancers = [lesion.box for lesion in labelled.lesions if lesion.pathology == Pathology.MALIGNANT]
    return any(box.contains(*result.findings[0].box.centre) for box in cancers)


def _exams(scored: Scored) -> tuple[list[bool], list[float], list[str]]:
    exams = defaultdict(list)
    for labelled, result in scored:
        exams[labelled.image.identity.patient_id, labelled.image.identity.exam_id].append((labelled, result))
    return (
        [any(labelled.is_malignant for labelled, _ in members) for members in exams.values()],
        [max(raw_breast_scores(result for _, result in members).values()) for members in exams.values()],
        [patient for patient, _ in exams],
    )
