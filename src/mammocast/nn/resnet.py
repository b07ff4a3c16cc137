"""The ResNet under all the models, for one grey channel. Importing torchvision's costs 1.5 s."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

Depth = Literal[18, 34, 50]
_BLOCK_COUNTS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3)}
_BOTTLENECK_EXPANSION = 4


class ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return self.norm(self.conv(maps))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            width = outputs // _BOTTLENECK_EXPANSION
            steps = [
                ConvNorm(inputs, width, 1),
                ConvNorm(width, width, 3, stride),
                ConvNorm(width, outputs, 1),
            ]
        else:
            steps = [ConvNorm(inputs, outputs, 3, stride), ConvNorm(outputs, outputs, 3)]
        self.steps = nn.ModuleList(steps)
        self.shortcut = nn.Identity() if inputs == outputs else ConvNorm(inputs, outputs, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        *inner, last = self.steps
        residual = maps
        for step in inner:
            residual = step(residual).relu_()
        summed: Tensor = last(residual).add_(self.shortcut(maps))
        return summed.relu_()


class ResNet(nn.Module):
    """Returns the maps of its stages, at strides 4, 8, 16 and 32."""

    def __init__(self, depth: Depth, stages: int = 4) -> None:
        super().__init__()
        bottleneck = depth == 50
        self.widths = [
            64 * 2**stage * (_BOTTLENECK_EXPANSION if bottleneck else 1) for stage in range(stages)
        ]
        self.stride = 2 ** (stages + 1)
        self.stem = ConvNorm(1, 64, 7, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(
                Block(inputs, outputs, 2 if stage else 1, bottleneck),
                *(Block(outputs, outputs, 1, bottleneck) for _ in range(_BLOCK_COUNTS[depth][stage] - 1)),
            )
            for stage, (inputs, outputs) in enumerate(pairwise([64, *self.widths]))
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps = [nn.functional.max_pool2d(self.stem(pictures), 3, 2, 1).relu_()]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]

    def imagenet_weights(self, timm_name: str) -> dict[str, Tensor]:
        import timm

        return self.weights_from_torchvision(timm.create_model(timm_name, True).state_dict())

    def weights_from_torchvision(self, weights: Mapping[str, Tensor], prefix: str = "") -> dict[str, Tensor]:
        """Our state from tensors with torchvision's names after `prefix`. A missing one raises KeyError.

        Three identical input channels act as one whose filters are their sum.
        """
        state = {}
        for name, module in self.named_modules():
            if not isinstance(module, ConvNorm):
                continue
            if name == "stem":
                conv, norm = "conv1", "bn1"
            else:
                _, stage, block, part, *step = name.split(".")
                layer = f"layer{int(stage) + 1}.{block}"
                if part == "shortcut":
                    conv, norm = f"{layer}.downsample.0", f"{layer}.downsample.1"
                else:
                    conv, norm = f"{layer}.conv{int(step[0]) + 1}", f"{layer}.bn{int(step[0]) + 1}"
            state[f"{name}.conv.weight"] = weights[f"{prefix}{conv}.weight"]
            state[f"{name}.norm.num_batches_tracked"] = torch.tensor(0)
            for statistic in ("weight", "bias", "running_mean", "running_var"):
                state[f"{name}.norm.{statistic}"] = weights[f"{prefix}{norm}.{statistic}"]
        state["stem.conv.weight"] = state["stem.conv.weight"].sum(dim=1, keepdim=True)
        return state
