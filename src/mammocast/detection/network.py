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
BOX_CODER = BoxCoder(weights=(5.0, 5.0, 5.0, 5.0))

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


class RetinaNet(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        channels = architecture.pyramid_channels
        self.smallest_anchor_pixels = architecture.smallest_anchor_pixels
        self.backbone = new_backbone(architecture.backbone)
        self.pyramid = FeaturePyramidNetwork(
            self.backbone.widths[1:], channels, LastLevelP6P7(channels, channels)
        )
        self.head = RetinaNetHead(channels, ANCHORS_A_CELL, num_classes=2)
        # torchvision's fixed spread suits 256 channels; in a narrower head the signal would die out.
        for part in (self.head.classification_head, self.head.regression_head):
            part.conv = part.conv[: architecture.head_layers]
            for layer in part.conv.modules():
                if isinstance(layer, nn.Conv2d):
                    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def forward(self, pictures: Tensor) -> AnchorOutputs:
        levels = self.levels(self.backbone(pictures)[1:])
        outputs = self.head(levels)
        anchors = self.anchors([maps.shape[2:] for maps in levels], pictures.device)
        return AnchorOutputs(outputs["cls_logits"].float(), outputs["bbox_regression"].float(), anchors)

    def levels(self, stages: list[Tensor]) -> list[Tensor]:
        """From the backbone's last three stages."""
        return list(self.pyramid({str(level): maps for level, maps in enumerate(stages)}).values())

    def anchors(self, level_sizes: list[torch.Size], device: torch.device) -> Tensor:
        """At the true stride. torchvision's follow the picture's size, so crops and wholes would differ."""
        anchors = []
        for size, stride in zip(level_sizes, _STRIDES, strict=True):
            ys, xs = ((torch.arange(length, device=device) + 0.5) * stride for length in size)
            centres = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1).reshape(-1, 1, 2)
            half = torch.tensor(_ANCHOR_SHAPES, device=device) * self.smallest_anchor_pixels * stride / 16
            anchors.append(torch.cat([centres - half, centres + half], dim=-1).reshape(-1, 4))
        return torch.cat(anchors)


def mirrored_anchors(rows: int, columns: int) -> Tensor:
    """For each anchor of a picture, the one on the same tissue in its mirror image."""
    order: list[Tensor] = []
    for stride in _STRIDES:
        shape = torch.Size((-(-rows // stride), -(-columns // stride), ANCHORS_A_CELL))
        order.append(sum(map(len, order)) + torch.arange(shape.numel()).reshape(shape).flip(1).ravel())
    return torch.cat(order)


def box_centres(boxes: Tensor) -> Tensor:
    return (boxes[:, :2] + boxes[:, 2:]) / 2
