"""Stage 3: multiple-instance learning. An image is a cancer if its best box is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mammocast.detection.network import (
    AnchorOutputs,
    RetinaNet,
    box_centres,
    finest_anchor_count,
    score_logits,
)
from mammocast.detection.preprocessing import as_batch, reduced
from mammocast.detection.training.augmentation import Warp, vary_contrast
from mammocast.detection.training.box_losses import DetectorLoss, box_losses
from mammocast.detection.training.examples import Example, outline, possible_cancers
from mammocast.detection.training.presets import Sampling, WeakSchedule
from mammocast.detection.training.sampling import datasets_with_both_classes
from mammocast.detection.training.scenes import Scenes
from mammocast.detection.training.stage_boxes import warped_boxes

_REGRESSION_WEIGHT = 0.125


class WeakExample(NamedTuple):
    """A picture with its targets. A target that is not known, or must not be learnt, is None."""

    picture: Tensor
    is_malignant: bool | None
    boxes: tuple[Tensor, Tensor] | None
    cancer_area: Tensor | None
    # The reduced copy, and the factors that take its boxes back to the picture.
    coarse: tuple[Tensor, Tensor] | None = None


class WeakLoss(DetectorLoss):
    def __init__(self, detector: RetinaNet, schedule: WeakSchedule) -> None:
        super().__init__(detector)
        self._schedule = schedule

    def forward(self, batch: Sequence[WeakExample]) -> dict[str, Tensor]:
        terms: dict[str, list[Tensor]] = {"image": [], "boxes": [], "location": []}
        for example in batch:  # one by one, since padding breasts to one size would be a third more work
            outputs = self._at_all_scales(example)
            logits = score_logits(outputs.logits[0], outputs.is_factorised)
            for losses in terms.values():  # DDP wants a gradient for every weight
                losses.append(0 * (outputs.offsets[0, 0, 0] + logits[0]))
            if example.is_malignant is not None:
                best = logits.max()
                target = torch.full_like(best, example.is_malignant)
                terms["image"].append(nn.functional.binary_cross_entropy_with_logits(best, target))
            if example.boxes:
                boxes, labels = example.boxes
                both = box_losses(outputs, [boxes], [labels], _REGRESSION_WEIGHT)
                terms["boxes"] += [self._schedule.box_weight * loss for loss in both.values()]
            if example.cancer_area is not None:
                loss = location_loss(logits, outputs.anchors, example.cancer_area)
                terms["location"].append(self._schedule.location_weight * loss)
        return {name: torch.stack(losses).sum() / len(batch) for name, losses in terms.items()}

    def _at_all_scales(self, example: WeakExample) -> AnchorOutputs:
        """The coarse copy's anchors join the picture's own, as they do when an image is scored."""
        fine: AnchorOutputs = self.detector(example.picture)
        if example.coarse is None:
            return fine
        copy, factors = example.coarse
        coarse, first = self.detector(copy), finest_anchor_count(*copy.shape[2:])
        return AnchorOutputs(
            torch.cat([fine.logits, coarse.logits[:, first:]], dim=1),
            torch.cat([fine.offsets, coarse.offsets[:, first:]], dim=1),
            torch.cat([fine.anchors, coarse.anchors[first:] * factors]),
            fine.is_factorised,
        )


def location_loss(logits: Tensor, anchors: Tensor, area: Tensor) -> Tensor:
    """Minus the log of the share that a softmax over all anchors gives to the lesion.

    It depends on the ranking alone, so raising every score alike does not change it.
    """
    x, y = box_centres(anchors).long().T
    rows, columns = area.shape
    is_on_lesion = area[y.clamp(max=rows - 1), x.clamp(max=columns - 1)] & (y < rows) & (x < columns)
    return logits.logsumexp(0) - logits[is_on_lesion if is_on_lesion.any() else ...].logsumexp(0)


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

    def draw_batch(self, rng: np.random.Generator, size: int) -> list[WeakExample]:
        return [self._draw(rng) for _ in range(size)]

    def _draw(self, rng: np.random.Generator) -> WeakExample:
        scene = self._scenes.draw(rng)
        shape, source = scene.picture.shape, scene.example.source
        warp = Warp.whole(rng, shape, self._sampling)
        is_mixed, area, coarse = source.dataset in self._mixed, None, None
        cancers = possible_cancers(scene.lesions) if scene.is_malignant else []
        if cancers and self._schedule.location_weight:
            union = np.any([outline(lesion, shape) for lesion in cancers], axis=0)
            area = torch.from_numpy(warp.picture(union.astype(np.float32)) > 0.5)
        may_teach_boxes = self._schedule.box_weight and (is_mixed or self._schedule.boxes_of_cancer_sets)
        picture = vary_contrast(rng, warp.picture(scene.picture), self._sampling.contrast_augmentation)
        if self._coarse_scale:
            copy, factors = reduced(picture, self._coarse_scale)
            coarse = as_batch([copy]), factors
        return WeakExample(
            as_batch([picture]),
            scene.is_malignant if is_mixed else None,
            warped_boxes(scene.lesions, warp) if may_teach_boxes and source.is_fully_boxed else None,
            area,
            coarse,
        )
