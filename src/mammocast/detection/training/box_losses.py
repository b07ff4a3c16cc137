"""What a RetinaNet is charged for its boxes, and which anchors stand for which lesion.

The losses take a whole batch at once, and select by masks and not by index, so a GPU never waits for Python.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_iou, sigmoid_focal_loss

from mammocast.detection.network import (
    BENIGN,
    LESION,
    MALIGNANT,
    OFFSET_SCALE,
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
# A logit that loses to any other, and yet has a finite loss.
_NO_CHANCE = -1e4


class Targets(NamedTuple):
    """The lesions of each picture in a batch. A picture that has fewer is filled up with empty boxes."""

    boxes: Tensor  # picture, lesion, (x0, y0, x1, y1)
    labels: Tensor  # picture, lesion

    @classmethod
    def of(cls, boxes: Sequence[Tensor], labels: Sequence[Tensor]) -> Targets:
        # The extra picture gives even a batch without lesions one column.
        return cls(
            pad_sequence([torch.zeros(1, 4), *boxes], batch_first=True)[1:],
            pad_sequence([torch.tensor([IGNORED]), *labels], batch_first=True, padding_value=IGNORED)[1:],
        )


class DetectorLoss(nn.Module):
    def __init__(self, detector: RetinaNet, batch_statistics: bool = False) -> None:
        super().__init__()
        self.detector, self._batch_statistics = detector, batch_statistics

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.detector.modules():
            if isinstance(layer, nn.BatchNorm2d) and not self._batch_statistics:
                layer.eval()
        return self


class BoxLoss(DetectorLoss):
    def __init__(
        self,
        detector: RetinaNet,
        regression_weight: float,
        best_box_weight: float = 0,
        batch_statistics: bool = False,
    ) -> None:
        super().__init__(detector, batch_statistics)
        self.regression_weight, self.best_box_weight = regression_weight, best_box_weight

    def forward(self, batch: tuple[Tensor, Targets]) -> dict[str, Tensor]:
        pictures, targets = batch
        outputs = self.detector(pictures)
        shares = box_losses(outputs, targets, self.regression_weight)
        losses = {name: share.sum() for name, share in shares.items()}
        if self.best_box_weight:
            losses["best_box"] = self.best_box_weight * best_box_loss(outputs, targets)
        return losses


def box_losses(outputs: AnchorOutputs, targets: Targets, regression_weight: float) -> dict[str, Tensor]:
    """Each picture's share of the focal loss on all anchors, and of smooth L1 on its lesions' offsets.

    A factorised network has the focal loss on its lesion output, and cross-entropy on its lesions' pathology.
    """
    logits, offsets, anchors, is_factorised = outputs
    matched, is_lesion, is_background = match_anchors(anchors, targets)
    classes, losses = targets.labels.gather(1, matched), {}
    if is_factorised:
        focal = sigmoid_focal_loss(logits[..., LESION], is_lesion.float())
        is_malignant = torch.where(classes == MALIGNANT, 1 - _LABEL_SMOOTHING, _LABEL_SMOOTHING)
        pathology = (cross_entropy(logits[..., MALIGNANT], is_malignant) * is_lesion).sum(dim=1)
        losses["pathology"] = _PATHOLOGY_WEIGHT * pathology / is_lesion.sum(dim=1).clamp(min=1) / len(logits)
    else:
        is_class = classes[..., None] == torch.arange(2, device=classes.device)
        focal = sigmoid_focal_loss(logits, (is_class & is_lesion[..., None]).float()).sum(dim=2)
    boxes = torch.where(is_lesion[..., None], targets.boxes.take_along_dim(matched[..., None], 1), anchors)
    errors = nn.functional.smooth_l1_loss(offsets, _offsets(anchors, boxes), reduction="none", beta=1 / 9)
    # A picture without a lesion would otherwise weigh as much as dozens that have one.
    lesion_anchors = is_lesion.sum().clamp(min=_FEWEST_ANCHORS_COUNTED)
    return losses | {
        "classification": (focal * (is_lesion | is_background)).sum(dim=1) / lesion_anchors,
        "regression": regression_weight * (errors.sum(dim=2) * is_lesion).sum(dim=1) / lesion_anchors,
    }


def best_box_loss(outputs: AnchorOutputs, targets: Targets) -> Tensor:
    """Cross-entropy of each picture's best score on its cancers, and of its best score away from them."""
    logits, (boxes, labels) = score_logits(outputs.logits, outputs.is_factorised), targets
    on_cancer = _centred_in(outputs.anchors, boxes, labels == MALIGNANT)
    margins = _MARGIN_SHARE * (boxes[..., 2:] - boxes[..., :2])
    is_clear = ~_centred_in(outputs.anchors, boxes + torch.cat([-margins, margins], dim=2), labels != BENIGN)
    losses = []
    for competes, target in ((on_cancer, 1), (is_clear, 0)):
        best = logits.masked_fill(~competes, _NO_CHANCE).amax(dim=1)
        losses.append(cross_entropy(best, torch.full_like(best, target)) * competes.any(dim=1))
    return torch.stack(losses).sum() / len(logits)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def match_anchors(anchors: Tensor, targets: Targets) -> tuple[Tensor, Tensor, Tensor]:
    """Match each picture's anchors to its lesions.

    Returns each anchor's nearest box, whether the anchor is that lesion, and whether it is background.
    """
    boxes, labels = targets
    overlaps = box_iou(boxes, anchors.expand(len(boxes), -1, -1))
    overlap, matched = overlaps.max(dim=1)
    # Every lesion keeps its best anchor, however small or narrow it is.
    best_overlap, best_anchor = overlaps.max(dim=2)
    overlap = overlap.scatter_reduce(1, best_anchor, (best_overlap > 0).float(), "amax")
    is_lesion = (overlap >= _LESION_IOU) & (labels.gather(1, matched) != IGNORED)
    return matched, is_lesion, (overlap < _BACKGROUND_IOU) & ~_centred_in(anchors, boxes, labels == IGNORED)


def _centred_in(anchors: Tensor, boxes: Tensor, counts: Tensor) -> Tensor:
    """For each picture and anchor, whether its centre lies in one of the picture's boxes that count."""
    centres, boxes = box_centres(anchors), boxes[:, :, None]
    is_inside = ((centres > boxes[..., :2]) & (centres < boxes[..., 2:])).all(dim=3)
    return (is_inside & counts[..., None]).any(dim=1)


def _offsets(anchors: Tensor, boxes: Tensor) -> Tensor:
    """The outputs that `BOX_CODER` would decode to these boxes. Its own encoder takes no batch."""
    sizes = anchors[:, 2:] - anchors[:, :2]
    shifts = (box_centres(boxes) - box_centres(anchors)) / sizes
    return OFFSET_SCALE * torch.cat([shifts, ((boxes[..., 2:] - boxes[..., :2]) / sizes).log()], dim=-1)
