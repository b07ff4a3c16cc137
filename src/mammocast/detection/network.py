"""RetinaNet with a benign and a malignant class. A normal region is one that has neither."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.retinanet import RetinaNetHead
from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelP6P7

from mammocast.detection.backbones import new_backbone
from mammocast.detection.settings import Architecture

BENIGN, MALIGNANT = 0, 1
# In a factorised network, the first output is for a lesion of either kind.
LESION = 0
OFFSET_SCALE = 5.0
BOX_CODER = BoxCoder(weights=(OFFSET_SCALE,) * 4)

_STRIDES = (8, 16, 32, 64, 128)
_ANCHOR_SHAPES = [
    (2 ** (octave / 3) * aspect**0.5, 2 ** (octave / 3) / aspect**0.5)
    for octave in range(3)
    for aspect in (0.5, 1, 2)
]
ANCHORS_A_CELL = len(_ANCHOR_SHAPES)


class AnchorOutputs(NamedTuple):
    logits: Tensor  # picture, anchor, class
    offsets: Tensor  # picture, anchor, 4
    anchors: Tensor  # anchor, (x0, y0, x1, y1)
    is_factorised: bool = False


def score_logits(logits: Tensor, is_factorised: bool) -> Tensor:
    """The logit of each anchor's malignancy score, from its two outputs on the last axis."""
    if not is_factorised:
        return logits[..., MALIGNANT]
    # With odds of 1 to a and 1 to b, the product of the probabilities has odds of 1 to a + b + ab.
    return -torch.cat([-logits, -logits.sum(dim=-1, keepdim=True)], dim=-1).logsumexp(dim=-1)


class _CoarsestLevels(LastLevelP6P7):  # type: ignore[misc]
    """The two levels above the backbone's, which stay in float32 under mixed precision.

    In bfloat16, oneDNN gives random weight gradients for a strided convolution of a map one cell wide.
    """

    def forward(self, p: list[Tensor], c: list[Tensor], names: list[str]) -> tuple[list[Tensor], list[str]]:
        if torch.is_autocast_enabled("cpu"):
            with torch.autocast("cpu", enabled=False):
                return self.forward([*p[:-1], p[-1].float()], c, names)
        levels: tuple[list[Tensor], list[str]] = super().forward(p, c, names)
        return levels


class RetinaNet(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        channels = architecture.pyramid_channels
        self.smallest_anchor_pixels = architecture.smallest_anchor_pixels
        self.is_factorised = architecture.factorised
        self.backbone = new_backbone(architecture.backbone)
        self.pyramid = FeaturePyramidNetwork(
            self.backbone.widths[1:], channels, _CoarsestLevels(channels, channels)
        )
        self.head = RetinaNetHead(channels, ANCHORS_A_CELL, num_classes=2)
        # torchvision's fixed spread suits 256 channels; in a narrower head the signal would die out.
        for part in (self.head.classification_head, self.head.regression_head):
            part.conv = part.conv[: architecture.head_layers]
            for layer in part.conv.modules():
                if isinstance(layer, nn.Conv2d):
                    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        if self.is_factorised:  # lesions are rare, but half of them are malignant
            nn.init.zeros_(self.head.classification_head.cls_logits.bias[MALIGNANT::2])

    def forward(self, pictures: Tensor) -> AnchorOutputs:
        levels = self.levels(self.backbone(pictures)[1:])
        outputs = self.head(levels)
        anchors = self.anchors([maps.shape[2:] for maps in levels], pictures.device)
        logits, offsets = outputs["cls_logits"].float(), outputs["bbox_regression"].float()
        return AnchorOutputs(logits, offsets, anchors, self.is_factorised)

    def levels(self, stages: list[Tensor]) -> list[Tensor]:
        """Compute the pyramid's five levels from the backbone's last three stages."""
        return list(self.pyramid({str(level): maps for level, maps in enumerate(stages)}).values())

    def anchors(self, level_sizes: list[torch.Size], device: torch.device) -> Tensor:
        """Lay out the anchors at each level's true stride.

        torchvision derives the stride from the picture's size, which would differ between crops and images.
        """
        anchors, shapes = [], torch.tensor(_ANCHOR_SHAPES).to(device, non_blocking=True)
        for size, stride in zip(level_sizes, _STRIDES, strict=True):
            ys, xs = ((torch.arange(length, device=device) + 0.5) * stride for length in size)
            centres = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1).reshape(-1, 1, 2)
            half = shapes * self.smallest_anchor_pixels * stride / 16
            anchors.append(torch.cat([centres - half, centres + half], dim=-1).reshape(-1, 4))
        return torch.cat(anchors)


def mirrored_anchors(rows: int, columns: int) -> Tensor:
    """For each anchor of a picture, the one on the same tissue in its mirror image."""
    order: list[Tensor] = []
    for stride in _STRIDES:
        shape = torch.Size((-(-rows // stride), -(-columns // stride), ANCHORS_A_CELL))
        order.append(sum(map(len, order)) + torch.arange(shape.numel()).reshape(shape).flip(1).ravel())
    return torch.cat(order)


def finest_anchor_count(rows: int, columns: int) -> int:
    """How many anchors the finest level has. They come first, and a picture's coarse copy leaves them out.

    A lesion that small in the copy has lost its margin, so only the picture itself can judge it.
    """
    return -(-rows // _STRIDES[0]) * -(-columns // _STRIDES[0]) * ANCHORS_A_CELL


def box_centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2
