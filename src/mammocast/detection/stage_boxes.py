"""Stage 2: RetinaNet learns from boxes."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import box_iou, sigmoid_focal_loss

from mammocast.cohort.images import Pathology
from mammocast.detection.augmentation import Warp, point_in_breast, point_in_lesion, vary_contrast
from mammocast.detection.examples import BalancedSampler, Example
from mammocast.detection.network import BENIGN, BOX_CODER, MALIGNANT, RetinaNet
from mammocast.detection.preprocessing import as_batch
from mammocast.detection.settings import Preset
from mammocast.exams.breast import Brightness

# For a lesion of unknown pathology, or one that a crop cuts through: neither lesion nor background.
IGNORED = -1
_LABELS = {Pathology.BENIGN: BENIGN, Pathology.MALIGNANT: MALIGNANT, None: IGNORED}
_ZOOM = 0.15
_LESION_IOU, _BACKGROUND_IOU = 0.5, 0.4
_SHARE_OF_CROPS_ON_A_LESION = 0.6
_MIN_VISIBLE_SHARE = 0.7


class BoxLoss(nn.Module):
    """Focal loss on every anchor, and smooth L1 on the offsets of those that match a lesion."""

    def __init__(self, detector: RetinaNet, regression_weight: float) -> None:
        super().__init__()
        self.detector = detector
        self.regression_weight = regression_weight

    def train(self, mode: bool = True) -> Self:
        # A batch of one image or a few crops is too small for batch statistics; stage 1's are kept.
        super().train(mode)
        self.detector.backbone.eval()
        return self

    def forward(self, batch: tuple[Tensor, list[Tensor], list[Tensor]]) -> dict[str, Tensor]:
        pictures, all_boxes, all_labels = batch
        all_logits, all_offsets, anchors = self.detector(pictures)
        classification = regression = all_offsets.sum() * 0
        lesion_anchors = 0
        for logits, offsets, boxes, labels in zip(
            all_logits, all_offsets, all_boxes, all_labels, strict=True
        ):
            matched, is_lesion, is_background = match_anchors(anchors, boxes, labels)
            targets = torch.zeros_like(logits)
            targets[is_lesion, labels[matched[is_lesion]]] = 1
            classification = (
                classification + sigmoid_focal_loss(logits, targets)[is_lesion | is_background].sum()
            )
            wanted = BOX_CODER.encode_single(boxes[matched[is_lesion]], anchors[is_lesion])
            regression = regression + nn.functional.smooth_l1_loss(
                offsets[is_lesion], wanted, reduction="sum", beta=1 / 9
            )
            lesion_anchors += int(is_lesion.sum())
        return {
            "classification": classification / max(lesion_anchors, 1),
            # The mean over a box's four offsets.
            "regression": self.regression_weight * regression / (4 * max(lesion_anchors, 1)),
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
    centres = (anchors[:, None, :2] + anchors[:, None, 2:]) / 2
    ignored = boxes[labels == IGNORED]
    in_ignored = ((centres > ignored[:, :2]) & (centres < ignored[:, 2:])).all(dim=2).any(dim=1)
    is_lesion = (overlap >= _LESION_IOU) & (labels[matched] != IGNORED)
    return matched, is_lesion, (overlap < _BACKGROUND_IOU) & ~in_ignored


class BoxedPictures:
    def __init__(self, examples: Sequence[Example], preset: Preset) -> None:
        self._preset = preset
        self._sampler = BalancedSampler(examples, _by_malignancy, preset.dataset_exponent)

    def draw_batch(self, rng: np.random.Generator, size: int) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        pictures, boxes, labels = zip(*(self._draw(rng) for _ in range(size)), strict=True)
        return as_batch(list(pictures)), list(boxes), list(labels)

    def _draw(self, rng: np.random.Generator) -> tuple[Brightness, Tensor, Tensor]:
        example = self._sampler.draw(rng)
        picture = example.picture()
        warp = self._warp(rng, example, picture)
        boxes = torch.tensor([warp.box(lesion.box) for lesion in example.lesions]).reshape(-1, 4)
        labels = torch.tensor([_LABELS[lesion.pathology] for lesion in example.lesions], dtype=torch.long)
        visible = boxes.clamp(min=0).minimum(torch.tensor(warp.size * 2))
        shares = (visible[:, 2:] - visible[:, :2]).prod(dim=1) / (boxes[:, 2:] - boxes[:, :2]).prod(dim=1)
        labels[shares < _MIN_VISIBLE_SHARE] = IGNORED
        return vary_contrast(rng, warp.picture(picture), self._preset.contrast_augmentation), boxes, labels

    def _warp(self, rng: np.random.Generator, example: Example, picture: Brightness) -> Warp:
        side = self._preset.box_crop_pixels
        if side is None:
            rows, columns = picture.shape
            size = round(columns * (1 + _ZOOM)), round(rows * (1 + _ZOOM))
            return Warp.random(rng, (columns / 2, rows / 2), size, _ZOOM, turn=False)
        if example.lesions and rng.random() < _SHARE_OF_CROPS_ON_A_LESION:
            x, y = point_in_lesion(rng, example.lesions[rng.integers(len(example.lesions))].box)
            centre = x + rng.uniform(-0.25, 0.25) * side, y + rng.uniform(-0.25, 0.25) * side
        else:
            centre = point_in_breast(rng, picture)
        # Half stay upright, so that the pectoral muscle and the nipple are learnt where they belong.
        return Warp.random(rng, centre, (side, side), _ZOOM, turn=rng.random() < 0.5)


def _by_malignancy(example: Example) -> list[tuple[bool, Example]]:
    return [(example.is_malignant, example)]
