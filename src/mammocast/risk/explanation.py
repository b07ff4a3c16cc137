"""Where a risk came from. Max pooling takes each feature from one place, so no backward pass must find it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammocast.nn.inference.engine import Engine, dense
from mammocast.nn.resnet import ResNet
from mammocast.risk.views import PreparedView

_HEAT_SHAPE = 64, 52
_BLUR_CELLS = 0.7


class EncodedView(NamedTuple):
    """For each feature: its maximum, the cell that gave it, and how far that stands above the map's mean."""

    features: Tensor
    cells: Tensor
    prominence: Tensor
    grid: tuple[int, int]

    @classmethod
    def of(cls, maps: Tensor) -> EncodedView:
        features, cells = maps.flatten(1).max(dim=1)
        return cls(features, cells, features - maps.mean(dim=(1, 2)), (maps.shape[1], maps.shape[2]))


def encode_views(encoder: ResNet, pictures: Sequence[Tensor], engine: Engine) -> list[EncodedView]:
    """Run the views through the encoder, which `engine` must have prepared."""

    @torch.no_grad()
    def encode(batch: Tensor) -> list[EncodedView]:
        return [EncodedView.of(maps) for maps in dense(engine.run(encoder, batch)[-1])]

    # Backwards, an MLO view comes first. They hold more tissue, so the cores then finish together.
    return [view for views in engine.each(encode, engine.batches(pictures[::-1])) for view in views][::-1]


def risk_maps(
    views: Sequence[PreparedView], encoded: Sequence[EncodedView], gradients: Tensor, stride: int
) -> list[NDArray[np.uint8]]:
    """Map where in each view the risk comes from.

    Each cell holds the risk that would go, to first order, if the feature fell to its mean.
    """
    maps = []
    for view, one, gradient in zip(views, encoded, gradients, strict=True):
        shares = (gradient * one.prominence).cpu()
        grid = torch.bincount(one.cells.cpu(), shares, one.grid[0] * one.grid[1]).reshape(one.grid).numpy()
        down, across = map(
            _spreading, _HEAT_SHAPE, one.grid, np.divide(view.pixels.shape, stride), strict=True
        )
        maps.append(np.maximum(down @ grid @ across.T, 0)[:, :: -1 if view.is_mirrored else 1])
    hottest = np.max(maps) or 1
    return [np.rint(255 * heat / hottest).astype(np.uint8) for heat in maps]


def _spreading(points: int, cells: int, length_in_cells: float) -> NDArray[np.float64]:
    """A ResNet's cell is centred on the first pixel of its stride, not on the middle one."""
    positions = (np.arange(points)[:, None] + 0.5) / points * length_in_cells
    return np.exp(-0.5 * ((positions - np.arange(cells)) / _BLUR_CELLS) ** 2)
