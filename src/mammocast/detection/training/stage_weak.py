"""Stage 3: multiple-instance learning. An image is a cancer if its best box is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammocast.cohort.pathology import Pathology
from mammocast.detection.network import (
    AnchorOutputs,
    RetinaNet,
    box_centres,
    finest_anchor_count,
    score_logits,
)
from mammocast.detection.preprocessing import as_batch, reduced
from mammocast.detection.training.augmentation import Warp, vary_contrast
from mammocast.detection.training.box_losses import IGNORED, DetectorLoss, Targets, box_losses, cross_entropy
from mammocast.detection.training.examples import Example, outline, possible_cancers
from mammocast.detection.training.presets import Sampling, WeakSchedule
from mammocast.detection.training.sampling import datasets_with_both_classes
from mammocast.detection.training.scenes import Scene, Scenes
from mammocast.detection.training.stage_boxes import warped_boxes
from mammocast.exams.pixels.breast import Brightness
from mammocast.exams.results import Box

_REGRESSION_WEIGHT = 0.125


class WeakGroup(NamedTuple):
    """Pictures of one size, which pass through the network together, and what each may teach.

    Attributes:
        pictures: The network's input.
        labels: Whether each picture is malignant, or `IGNORED` if that must not be learnt.
        targets: Their lesions.
        teaches_boxes: Whether all that lies outside a picture's lesions may be taken for normal tissue.
        cancer_areas: A mask of each picture's cancer, which is empty if it has none or its place is unknown.
        coarse: The reduced copies, and the factors that take their boxes back to the pictures.
    """

    pictures: Tensor
    labels: Tensor
    targets: Targets
    teaches_boxes: Tensor
    cancer_areas: Tensor
    coarse: tuple[Tensor, Tensor] | None


class WeakLoss(DetectorLoss):
    def __init__(self, detector: RetinaNet, schedule: WeakSchedule) -> None:
        super().__init__(detector)
        self._schedule = schedule

    def forward(self, batch: Sequence[WeakGroup]) -> dict[str, Tensor]:
        groups = [self._by_picture(group) for group in batch]
        return {name: torch.cat([losses[name] for losses in groups]).mean() for name in groups[0]}

    def _by_picture(self, group: WeakGroup) -> dict[str, Tensor]:
        outputs, schedule = self._at_all_scales(group), self._schedule
        logits = score_logits(outputs.logits, outputs.is_factorised)
        image = cross_entropy(logits.amax(dim=1), group.labels.float()) * (group.labels != IGNORED)
        losses = {"image": image + 0 * outputs.offsets[:, 0, 0]}  # DDP wants a gradient for every weight
        if schedule.box_weight:
            shares = sum(box_losses(outputs, group.targets, _REGRESSION_WEIGHT).values())
            losses["boxes"] = schedule.box_weight * len(logits) * group.teaches_boxes * shares
        if schedule.location_weight:
            location = location_loss(logits, outputs.anchors, group.cancer_areas)
            losses["location"] = schedule.location_weight * location
        return losses

    def _at_all_scales(self, group: WeakGroup) -> AnchorOutputs:
        """The coarse copy's anchors join the picture's own, as they do when an image is scored."""
        fine: AnchorOutputs = self.detector(group.pictures)
        if group.coarse is None:
            return fine
        copies, factors = group.coarse
        coarse, first = self.detector(copies), finest_anchor_count(*copies.shape[2:])
        return AnchorOutputs(
            torch.cat([fine.logits, coarse.logits[:, first:]], dim=1),
            torch.cat([fine.offsets, coarse.offsets[:, first:]], dim=1),
            torch.cat([fine.anchors, coarse.anchors[first:] * factors]),
            fine.is_factorised,
        )


def location_loss(logits: Tensor, anchors: Tensor, areas: Tensor) -> Tensor:
    """For each picture, minus the log of the share that a softmax over all anchors gives to its lesion.

    It depends on the ranking alone, so raising every score alike does not change it. No lesion gives 0.
    """
    x, y = box_centres(anchors).long().T
    rows, columns = areas.shape[1:]
    is_on_lesion = areas[:, y.clamp(max=rows - 1), x.clamp(max=columns - 1)] & (y < rows) & (x < columns)
    is_elsewhere = ~is_on_lesion & is_on_lesion.any(dim=1, keepdim=True)
    return logits.logsumexp(dim=1) - logits.masked_fill(is_elsewhere, -torch.inf).logsumexp(dim=1)


def weakly_labelled(examples: Sequence[Example], schedule: WeakSchedule) -> list[Example]:
    """Select the examples for stage 3.

    The labels of a data set with one class would teach that its look means cancer or health. Such a set is
    used only to show where its cancers lie.
    """
    mixed = datasets_with_both_classes(examples)
    return [
        example
        for example in (examples if mixed else ())
        if example.source.dataset in mixed
        or (schedule.location_weight and example.is_malignant and possible_cancers(example.lesions))
    ]


class WeakPictures:
    """Batches of whole pictures, each with whatever its labels may teach."""

    def __init__(
        self,
        examples: Sequence[Example],
        schedule: WeakSchedule,
        sampling: Sampling,
        coarse_scale: float | None = None,
    ) -> None:
        self._schedule, self._sampling, self._coarse_scale = schedule, sampling, coarse_scale
        self._mixed = datasets_with_both_classes(examples)
        self._scenes = Scenes(examples, sampling)

    def draw_batch(self, rng: np.random.Generator, size: int) -> list[WeakGroup]:
        # Without a canvas they go one by one, since padding breasts to one size would be a third more work.
        return [self._group(rng, count) for count in ([size] if self._schedule.canvas_pixels else [1] * size)]

    def _group(self, rng: np.random.Generator, count: int) -> WeakGroup:
        schedule, strength = self._schedule, self._sampling.contrast_augmentation
        scenes = [self._scenes.draw(rng) for _ in range(count)]
        views = [(scene, self._warp(rng, scene)) for scene in scenes]
        pictures = [vary_contrast(rng, warp.picture(scene.picture), strength) for scene, warp in views]
        boxes, labels = zip(*(warped_boxes(scene.lesions, warp) for scene, warp in views), strict=True)
        is_mixed = torch.tensor([scene.example.source.dataset in self._mixed for scene in scenes])
        is_fully_boxed = torch.tensor([scene.example.source.is_fully_boxed for scene in scenes])
        return WeakGroup(
            as_batch(pictures),
            torch.where(is_mixed, torch.tensor([int(scene.is_malignant) for scene in scenes]), IGNORED),
            Targets.of(boxes, labels),
            is_fully_boxed & (is_mixed | schedule.boxes_of_cancer_sets),
            torch.from_numpy(np.stack([self._cancer_area(scene, warp) for scene, warp in views])),
            self._coarse(pictures),
        )

    def _warp(self, rng: np.random.Generator, scene: Scene) -> Warp:
        rows, columns = shape = scene.picture.shape
        if not (canvas := self._schedule.canvas_pixels):
            return Warp.whole(rng, shape, self._sampling)
        boxes = [lesion.box for lesion in scene.lesions]
        if scene.is_malignant:  # its label must stay true, so a cancer without a box keeps the whole picture
            cancers = [lesion.box for lesion in scene.lesions if lesion.pathology == Pathology.MALIGNANT]
            boxes = cancers or [Box(0, 0, columns, rows)]
        kept = boxes[rng.integers(len(boxes))] if boxes else None
        return Warp.onto_canvas(rng, shape, canvas, self._sampling, kept)

    def _cancer_area(self, scene: Scene, warp: Warp) -> NDArray[np.bool_]:
        cancers = possible_cancers(scene.lesions) if scene.is_malignant else []
        if not cancers or not self._schedule.location_weight:
            return np.zeros(warp.size[::-1], bool)
        union = np.any([outline(lesion, scene.picture.shape) for lesion in cancers], axis=0)
        return warp.picture(union.astype(np.float32)) > 0.5

    def _coarse(self, pictures: Sequence[Brightness]) -> tuple[Tensor, Tensor] | None:
        if not self._coarse_scale:
            return None
        copies, factors = zip(*(reduced(picture, self._coarse_scale) for picture in pictures), strict=True)
        return as_batch(list(copies)), factors[0]
