"""Lesion by lesion: FROC, and the rule of the Duke tomosynthesis challenge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import Lesion
from mammocast.evaluation.inputs.findings import ScoredImage
from mammocast.evaluation.results import Block, Figure, Metric, Plot, Row, Section, Series, Table, noted
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Flags
from mammocast.stats.froc import (
    DUKE_FALSE_POSITIVE_RATES,
    Boxes,
    MatchedFindings,
    duke_statistic,
    froc_curve,
    froc_statistic,
    match_by_centre,
    match_by_duke_rule,
)

_RATES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)


def lesion_section(study: Study, images_of: Mapping[str, Sequence[ScoredImage]]) -> Section:
    """The report's section on how well the models' boxes find the true lesions.

    `images_of` holds, for each model, its scored images with their true boxes.
    """
    everyone, rows, duke_rows, curves = study.everyone, list[Row](), list[Row](), []
    analysed, cancers = set(everyone.rows.tolist()), set(everyone.rows[everyone.cancer].tolist())
    blocks: list[Block] = []
    for colour, model in enumerate(study.models):
        if not (images := [image for image in images_of.get(model.name, ()) if image.exam in analysed]):
            continue
        # In a cancer that nobody boxed, a true finding would count as false.
        unboxed = cancers - {image.exam for image in images if _malignant(image)}
        if unboxed:
            blocks.append(
                f"{model.name}: {len(unboxed):,} cancers have no malignant box, and are not in the FROC."
            )
        boxed = [image for image in images if image.exam not in unboxed]
        matched = match_by_centre(range(len(boxed)), *_boxes(boxed, [_malignant(image) for image in boxed]))
        sample = _image_sample(everyone, boxed, matched.has_lesion)
        drawn = sample.draw({rate: froc_statistic(matched, [rate]) for rate in _RATES} if boxed else {})
        metrics = []
        for rate in _RATES:
            result = drawn.get(rate, "there are no lesions")
            metric = sample.metric(model.name, f"froc_sensitivity_at_{rate:g}", result, "percent")
            metrics.append(_cautioned(metric, sample, matched, None, rate))
        rows.append((model.name, len(boxed), len(matched.lesion_images), *metrics))
        if not isinstance(curve := attempt(froc_curve, matched, weights=sample.weights), str):
            curves.append(
                Series("line", model.name, curve.false_positives_per_image, curve.sensitivity, colour)
            )
        if volumes := [image for image in images if any(lesion.frame for lesion in image.lesions)]:
            lesions = sum(len(image.lesions) for image in volumes)
            duke_rows.append((model.name, len(volumes), lesions, _duke_score(everyone, model.name, volumes)))

    caption = (
        "A finding hits a malignant lesion whose box holds its centre, in any slice. Only the boxes in "
        "findings.csv count, and predict keeps each image's best box and those that pass its threshold."
    )
    header = ("Model", "Images", "Lesions", *(f"At {rate:g}" for rate in _RATES))
    blocks.append(Table("Lesion sensitivity at a number of false positives per image", header, rows, caption))
    if duke_rows:
        caption = (
            "Mean sensitivity at 1, 2, 3 and 4 false positives, in volumes with a benign or malignant box."
        )
        blocks.append(Table("The Duke rule", ("Model", "Volumes", "Lesions", "Score"), duke_rows, caption))
    plot = Plot("froc", "", curves, "False positives per image", "Lesion sensitivity")
    return Section("Lesions", [*blocks, Figure("froc", "Free-response ROC curves.", [plot])])


def _malignant(image: ScoredImage) -> list[Lesion]:
    return [lesion for lesion in image.lesions if lesion.pathology == Pathology.MALIGNANT]


def _boxes(
    images: Sequence[ScoredImage], lesions: Sequence[Sequence[Lesion]]
) -> tuple[Boxes, Boxes, list[float]]:
    true = [(at, lesion.box, lesion.frame or 1) for at, some in enumerate(lesions) for lesion in some]
    found = [(at, box, frame) for at, image in enumerate(images) for box, frame, _ in image.findings]
    as_boxes = (Boxes(*([row[part] for row in rows] for part in range(3))) for rows in (true, found))
    return next(as_boxes), next(as_boxes), [score for image in images for _, _, score in image.findings]


def _image_sample(everyone: Sample, images: Sequence[ScoredImage], has_lesion: Flags) -> Sample:
    positions = np.searchsorted(everyone.rows, np.array([image.exam for image in images], np.intp))
    return replace(everyone.where(positions), cancer=has_lesion)


def _duke_score(everyone: Sample, model: str, volumes: Sequence[ScoredImage]) -> Metric:
    sample = _image_sample(everyone, volumes, np.ones(len(volumes), bool))
    for volume in volumes:
        frames = [*(lesion.frame for lesion in volume.lesions), *(frame for _, frame, _ in volume.findings)]
        if volume.frame_count is None:
            reason = (
                f"the number of slices of {volume.name} is not known; add a column frame_count to the boxes"
            )
            return sample.metric(model, "duke_score", reason)
        if not all(frame and frame <= volume.frame_count for frame in frames):
            reason = f"a box of {volume.name} has no frame, or one beyond its {volume.frame_count} slices"
            return sample.metric(model, "duke_score", reason)
    depths = [volume.frame_count or 1 for volume in volumes]
    matched = match_by_duke_rule(
        range(len(volumes)), depths, *_boxes(volumes, [volume.lesions for volume in volumes])
    )
    metric = sample.measure(model, "duke_score", duke_statistic(matched))
    return _cautioned(metric, sample, matched, matched.has_lesion, max(DUKE_FALSE_POSITIVE_RATES))


def _cautioned(
    metric: Metric, sample: Sample, matched: MatchedFindings, among: Flags | None, rate: float
) -> Metric:
    if (
        metric.value is None
        or (end := froc_curve(matched, among=among, weights=sample.weights).false_positives_per_image[-1])
        >= rate
    ):
        return metric
    return noted(metric, f"the findings end at {end:.2g} false positives per image, so this may be too low")
