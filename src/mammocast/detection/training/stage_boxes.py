"""Stages 2 and 4: RetinaNet learns from boxes."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import box_area, box_iou, sigmoid_focal_loss

from mammocast.cohort.pathology import Pathology
from mammocast.detection.network import BENIGN, BOX_CODER, MALIGNANT, AnchorOutputs, RetinaNet, box_centres
from mammocast.detection.preprocessing import as_batch
from mammocast.detection.training.augmentation import Warp, point_in_breast, point_in_lesion, vary_contrast
from mammocast.detection.training.examples import Example
from mammocast.detection.training.presets import Sampling
from mammocast.detection.training.sampling import BalancedSampler, by_malignancy
from mammocast.exams.pixels.breast import Brightness

# For a lesion of unknown pathology, or one that a crop cuts through: neither lesion nor background.
IGNORED = -1
_LABELS = {Pathology.BENIGN: BENIGN, Pathology.MALIGNANT: MALIGNANT, None: IGNORED}
ZOOM = 0.15
_LESION_IOU, _BACKGROUND_IOU = 0.5, 0.4
_SHARE_OF_CROPS_ON_A_LESION = 0.75
_FEWEST_ANCHORS_COUNTED = 16
_MIN_VISIBLE_SHARE = 0.7


class DetectorLoss(nn.Module):
    def __init__(self, detector: RetinaNet) -> None:
        super().__init__()
        self.detector = detector

    def train(self, mode: bool = True) -> Self:
        # A batch of one image or a few crops is too small for batch statistics; stage 1's are kept.
        super().train(mode)
        self.detector.backbone.eval()
        return self


class BoxLoss(DetectorLoss):
    def __init__(self, detector: RetinaNet, regression_weight: float) -> None:
        super().__init__(detector)
        self.regression_weight = regression_weight

    def forward(self, batch: tuple[Tensor, list[Tensor], list[Tensor]]) -> dict[str, Tensor]:
        pictures, boxes, labels = batch
        return box_losses(self.detector(pictures), boxes, labels, self.regression_weight)


def box_losses(
    outputs: AnchorOutputs,
    all_boxes: Sequence[Tensor],
    all_labels: Sequence[Tensor],
    regression_weight: float,
) -> dict[str, Tensor]:
    """Focal loss on every anchor, and smooth L1 on the offsets of those that match a lesion."""
    all_logits, all_offsets, anchors = outputs
    classification = regression = all_offsets.new_zeros(())
    lesion_anchors = 0
    for logits, offsets, boxes, labels in zip(all_logits, all_offsets, all_boxes, all_labels, strict=True):
        matched, is_lesion, is_background = match_anchors(anchors, boxes, labels)
        targets = torch.zeros_like(logits)
        targets[is_lesion, labels[matched[is_lesion]]] = 1
        classification = classification + sigmoid_focal_loss(logits, targets)[is_lesion | is_background].sum()
        wanted = BOX_CODER.encode_single(boxes[matched[is_lesion]], anchors[is_lesion])
        regression = regression + nn.functional.smooth_l1_loss(
            offsets[is_lesion], wanted, reduction="sum", beta=1 / 9
        )
        lesion_anchors += int(is_lesion.sum())
    # A picture without a lesion would otherwise weigh as much as dozens that have one.
    lesion_anchors = max(lesion_anchors, _FEWEST_ANCHORS_COUNTED)
    return {
        "classification": classification / lesion_anchors,
        "regression": regression_weight * regression / (4 * lesion_anchors),  # the mean of four offsets
    }


def match_anchors(anchors: Tensor, boxes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each anchor: its nearest box, whether it is that lesion, and whether it is background."""
    if not len(boxes):
        nowhere = torch.zeros(len(anchors), dtype=torch.bool, device=anchors.device)
        return nowhere.long(), nowhere, ~nowhere
    overlaps = box_iou(anchors, boxes)
    overlap, matched = overlaps.max(dim=1)
    # Every lesion keeps its best anchor, however small or narrow it is.
    best_overlap, best_anchor = overlaps.max(dim=0)
    overlap[best_anchor[best_overlap > 0]] = 1
    centres = box_centres(anchors)[:, None]
    ignored = boxes[labels == IGNORED]
    in_ignored = ((centres > ignored[:, :2]) & (centres < ignored[:, 2:])).all(dim=2).any(dim=1)
    is_lesion = (overlap >= _LESION_IOU) & (labels[matched] != IGNORED)
    return matched, is_lesion, (overlap < _BACKGROUND_IOU) & ~in_ignored


def warped_boxes(example: Example, warp: Warp) -> tuple[Tensor, Tensor]:
    boxes = torch.tensor([warp.box(lesion.box) for lesion in example.lesions]).reshape(-1, 4)
    labels = torch.tensor([_LABELS[lesion.pathology] for lesion in example.lesions], dtype=torch.long)
    visible = boxes.clamp(min=0).minimum(torch.tensor(warp.size * 2))
    labels[box_area(visible) < _MIN_VISIBLE_SHARE * box_area(boxes)] = IGNORED
    return boxes, labels


class BoxedPictures:
    def __init__(self, examples: Sequence[Example], crop_pixels: int | None, sampling: Sampling) -> None:
        self._side, self._sampling = crop_pixels, sampling
        self._sampler = BalancedSampler(examples, by_malignancy, sampling.dataset_exponent)

    def draw_batch(self, rng: np.random.Generator, size: int) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        pictures, boxes, labels = zip(*(self._draw(rng) for _ in range(size)), strict=True)
        return as_batch(list(pictures)), list(boxes), list(labels)

    def _draw(self, rng: np.random.Generator) -> tuple[Brightness, Tensor, Tensor]:
        example = self._sampler.draw(rng)
        picture = example.picture()
        warp = self._warp(rng, example, picture)
        varied = vary_contrast(rng, warp.picture(picture), self._sampling.contrast_augmentation)
        return varied, *warped_boxes(example, warp)

    def _warp(self, rng: np.random.Generator, example: Example, picture: Brightness) -> Warp:
        if (side := self._side) is None:
            return Warp.whole(rng, picture.shape, ZOOM)
        if example.lesions and rng.random() < _SHARE_OF_CROPS_ON_A_LESION:
            x, y = point_in_lesion(rng, example.lesions[rng.integers(len(example.lesions))], picture)
            centre = x + rng.uniform(-0.25, 0.25) * side, y + rng.uniform(-0.25, 0.25) * side
        else:
            centre = point_in_breast(rng, picture)
        # Half stay upright, so that the pectoral muscle and the nipple are learnt where they belong.
        return Warp.random(rng, centre, (side, side), ZOOM, turn=rng.random() < 0.5)
