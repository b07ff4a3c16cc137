"""timm's EfficientNetV2, with two layers rewritten so that a CPU computes their gradients sooner."""

from typing import Any

import timm
import torch
from timm.models._efficientnet_blocks import InvertedResidual, SqueezeExcite
from torch import Tensor, nn


def efficientnet_v2(name: str, pretrained: bool, **options: Any) -> nn.Module:
    """Padding is symmetric. TensorFlow's, which the ImageNet weights had, depends on the picture's size."""
    network = timm.create_model(
        f"tf_{name.removeprefix('tf_')}", pretrained, pad_type="", se_layer=_SqueezeExcite, **options
    )
    for block in network.modules():
        if isinstance(block, InvertedResidual) and block.conv_dw.stride == (2, 2):
            block.conv_dw.__class__ = _HalvingDepthwise
    return network


class _SqueezeExcite(SqueezeExcite):
    def forward(self, maps: Tensor) -> Tensor:
        # The gradient of `mean` is not channels-last, and adding it to one that is takes a tenth of a step.
        mean = maps.sum((2, 3), keepdim=True) / (maps.shape[2] * maps.shape[3])
        gate: Tensor = self.gate(self.conv_expand(self.act1(self.conv_reduce(mean))))
        return maps * gate


class _HalvingDepthwise(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if maps.device.type != "cpu" or not torch.is_grad_enabled():
            return super().forward(maps)
        # oneDNN has a quick gradient for a depthwise convolution only at stride 1.
        whole = nn.functional.conv2d(maps, self.weight, self.bias, 1, self.padding, groups=self.groups)
        return nn.functional.avg_pool2d(whole, kernel_size=1, stride=2)
