"""GMIC's networks: a thin one maps the whole window, and a ResNet-18 looks closely at six patches of it."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from mammocast.nn.inference.engine import Engine, dense
from mammocast.nn.resnet import ConvNorm, ResNet

BENIGN, MALIGNANT = 0, 1
CELL_PIXELS = 64
PATCHES, PATCH_CELLS = 6, 4
_GLOBAL_WIDTHS = (16, 32, 64, 128, 256)
_LOCAL_WIDTH, _ATTENTION_WIDTH = 512, 128


class Outputs(NamedTuple):
    """What one network makes of one window. Pairs are benign and then malignant.

    Attributes:
        scores: The pair of fusion probabilities.
        saliency: A pair of maps from 0 to 1, with a cell for each 64 x 64 pixels.
        patches: The top row and left column of each patch, in the order of choice.
        attention: Each patch's weight.
    """

    scores: Tensor
    saliency: Tensor
    patches: list[tuple[int, int]]
    attention: Tensor


class PreActivationBlock(nn.Module):
    """A residual block that normalises before it convolves. A stage's first block projects its shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int, is_first: bool) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(inputs)
        self.first = ConvNorm(inputs, outputs, 3, stride)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if is_first else None

    def forward(self, maps: Tensor) -> Tensor:
        active = self.norm(maps).relu_()
        return self.second(self.first(active).relu_()).add_(self.shortcut(active) if self.shortcut else maps)


class GlobalNetwork(nn.Module):
    """Gives 256 features for each cell of the window."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(1, _GLOBAL_WIDTHS[0], 7, 2, 3, bias=False)
        self.stages = nn.Sequential()
        for stage, (inputs, outputs) in enumerate(pairwise([_GLOBAL_WIDTHS[0], *_GLOBAL_WIDTHS])):
            first = PreActivationBlock(inputs, outputs, 2 if stage else 1, is_first=True)
            self.stages.append(nn.Sequential(first, PreActivationBlock(outputs, outputs, 1, is_first=False)))
        self.norm = nn.BatchNorm2d(_GLOBAL_WIDTHS[-1])

    def forward(self, window: Tensor) -> list[Tensor]:
        return [self.norm(self.stages(functional.max_pool2d(self.stem(window), 3, 2))).relu_()]


class GmicNetwork(nn.Module):
    """One of the released models."""

    def __init__(self) -> None:
        super().__init__()
        self.whole = GlobalNetwork()
        self.local = ResNet(18)
        self.saliency = nn.Conv2d(_GLOBAL_WIDTHS[-1], 2, 1, bias=False)
        self.attention_content = nn.Linear(_LOCAL_WIDTH, _ATTENTION_WIDTH, bias=False)
        self.attention_gate = nn.Linear(_LOCAL_WIDTH, _ATTENTION_WIDTH, bias=False)
        self.attention_weight = nn.Linear(_ATTENTION_WIDTH, 1, bias=False)
        self.fusion = nn.Linear(_GLOBAL_WIDTHS[-1] + _LOCAL_WIDTH, 2)

    def forward(self, window: Tensor, engine: Engine | None = None) -> Outputs:
        """Score one window of a picture.

        `window` is (1, 1, row, column). Without an engine, torch alone does the work.
        """
        engine = engine or Engine(window.device, plain=True)
        features = dense(engine.run(self.whole, window)[-1])
        saliency = self.saliency(features)[0].sigmoid()
        corners, side = choose_patches(saliency.cpu()), PATCH_CELLS * CELL_PIXELS
        patches = torch.cat([window[..., top : top + side, left : left + side] for top, left in corners])
        vectors = dense(engine.run(self.local, patches)[-1]).mean(dim=(2, 3))
        gated = self.attention_content(vectors).tanh() * self.attention_gate(vectors).sigmoid()
        attention = self.attention_weight(gated)[:, 0].softmax(0)
        scores = self.fusion(torch.cat([features[0].amax(dim=(1, 2)), attention @ vectors])).sigmoid()
        return Outputs(scores.cpu(), saliency.cpu(), corners, attention.cpu())


def choose_patches(saliency: Tensor) -> list[tuple[int, int]]:
    """Take the most salient block of cells, clear it, and go on. Both maps count equally."""
    raised = saliency - saliency.amin(dim=(1, 2), keepdim=True)
    spans = raised.amax(dim=(1, 2), keepdim=True)
    remaining = (raised / spans.where(spans > 0, 1)).sum(dim=0)
    corners = []
    for _ in range(PATCHES):
        means = functional.avg_pool2d(remaining[None], PATCH_CELLS, stride=1)[0]
        row, column = divmod(int(means.argmax()), means.shape[1])
        remaining[row : row + PATCH_CELLS, column : column + PATCH_CELLS] = 0
        corners.append((row * CELL_PIXELS, column * CELL_PIXELS))
    return corners


def empty_ensemble(members: int) -> nn.ModuleList:
    """Build the networks without allocating their weights, which the caller is about to assign."""
    with torch.device("meta"):
        return nn.ModuleList(GmicNetwork() for _ in range(members))
