"""What a RetinaNet is charged for its boxes, and which anchors stand for which lesion."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torchvision.ops import box_iou, sigmoid_focal_loss

from mammocast.detection.network import (
    BENIGN,
    BOX_CODER,
    LESION,
    MALIGNANT,
    AnchorOutputs,
    RetinaNet,
    box_centres,
    score_logits,
)

# The label of a lesion of unknown pathology, or one that a crop cuts: neither lesion nor background.
IGNORED = -1
_LESION_IOU, _BACKGROUND_IOU = 0.5, 0.4
_FEWEST_ANCHORS_COUNTED = 16
# A box this near to a cancer, as a share of its size, is not taken for a false one.
_MARGIN_SHARE = 0.25
_PATHOLOGY_WEIGHT, _LABEL_SMOOTHING = 0.7, 0.05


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
    def __init__(self, detector: RetinaNet, regression_weight: float, best_box_weight: float = 0) -> None:
        super().__init__(detector)
        self.regression_weight, self.best_box_weight = regression_weight, best_box_weight

    def forward(self, batch: tuple[Tensor, list[Tensor], list[Tensor]]) -> dict[str, Tensor]:
        pictures, boxes, labels = batch
        outputs = self.detector(pictures)
        losses = box_losses(outputs, boxes, labels, self.regression_weight)
        if self.best_box_weight:
            losses["best_box"] = self.best_box_weight * best_box_loss(outputs, boxes, labels)
        return losses


def box_losses(
    outputs: AnchorOutputs,
    all_boxes: Sequence[Tensor],
    all_labels: Sequence[Tensor],
    regression_weight: float,
) -> dict[str, Tensor]:
    """Focal loss on every anchor, and smooth L1 on the offsets of those that match a lesion.

    A factorised network has the focal loss on its lesion output, and cross-entropy on its lesions' pathology.
    """
    all_logits, all_offsets, anchors, is_factorised = outputs
    classification = regression = pathology = all_offsets.new_zeros(())
    lesion_anchors = 0
    for logits, offsets, boxes, labels in zip(all_logits, all_offsets, all_boxes, all_labels, strict=True):
        matched, is_lesion, is_background = match_anchors(anchors, boxes, labels)
        classes = labels[matched[is_lesion]]
        if is_factorised:
            focal = sigmoid_focal_loss(logits[:, LESION], is_lesion.float())
            is_malignant = torch.where(classes == MALIGNANT, 1 - _LABEL_SMOOTHING, _LABEL_SMOOTHING)
            pathology = pathology + _cross_entropy(logits[is_lesion, MALIGNANT], is_malignant)
        else:
            targets = torch.zeros_like(logits)
            targets[is_lesion, classes] = 1
            focal = sigmoid_focal_loss(logits, targets)
        classification = classification + focal[is_lesion | is_background].sum()
        wanted = BOX_CODER.encode_single(boxes[matched[is_lesion]], anchors[is_lesion])
        regression = regression + nn.functional.smooth_l1_loss(
            offsets[is_lesion], wanted, reduction="sum", beta=1 / 9
        )
        lesion_anchors += int(is_lesion.sum())
    # A picture without a lesion would otherwise weigh as much as dozens that have one.
    lesion_anchors = max(lesion_anchors, _FEWEST_ANCHORS_COUNTED)
    losses = {
        "classification": classification / lesion_anchors,
        "regression": regression_weight * regression / lesion_anchors,
    }
    return (
        losses | {"pathology": _PATHOLOGY_WEIGHT * pathology / len(all_logits)} if is_factorised else losses
    )


def best_box_loss(
    outputs: AnchorOutputs, all_boxes: Sequence[Tensor], all_labels: Sequence[Tensor]
) -> Tensor:
    """Cross-entropy of each picture's best score on its cancers, and of its best score away from them."""
    losses = []
    all_logits = score_logits(outputs.logits, outputs.is_factorised)
    for logits, boxes, labels in zip(all_logits, all_boxes, all_labels, strict=True):
        on_cancer = _centred_in(outputs.anchors, boxes[labels == MALIGNANT])
        suspect = boxes[labels != BENIGN]
        margins = _MARGIN_SHARE * (suspect[:, 2:] - suspect[:, :2])
        is_clear = ~_centred_in(outputs.anchors, suspect + torch.cat([-margins, margins], dim=1))
        for competing, target in ((logits[on_cancer], 1), (logits[is_clear], 0)):
            best = competing.topk(min(len(competing), 1)).values
            losses.append(_cross_entropy(best, torch.full_like(best, target)))
    return torch.stack(losses).sum() / len(all_logits)


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean binary cross-entropy, which is 0 for no logits."""
    total = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
    return total / max(len(logits), 1)


def _centred_in(anchors: Tensor, boxes: Tensor) -> Tensor:
    centres = box_centres(anchors)[:, None]
    return ((centres > boxes[:, :2]) & (centres < boxes[:, 2:])).all(dim=2).any(dim=1)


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
    in_ignored = _centred_in(anchors, boxes[labels == IGNORED])
    is_lesion = (overlap >= _LESION_IOU) & (labels[matched] != IGNORED)
    return matched, is_lesion, (overlap < _BACKGROUND_IOU) & ~in_ignored
