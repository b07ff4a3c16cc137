"""Mirai's network: an image encoder, a transformer over the views, risk-factor heads and hazards."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mammocast.exams.exam import Laterality, View
from mammocast.nn.resnet import ResNet
from mammocast.risk.factors import FACTOR_WIDTHS
from mammocast.risk.settings import YEARS, Architecture

VIEW_INDEX = {View.CC: 0, View.MLO: 1}
SIDE_INDEX = {Laterality.RIGHT: 0, Laterality.LEFT: 1}
_EMBEDDING_WIDTH = 32


class RiskOutputs(NamedTuple):
    logits: Tensor  # exam, year
    exam_vectors: Tensor  # exam, width
    predicted_factors: dict[str, Tensor]  # exam, block


def _embedding_table(rows: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, _EMBEDDING_WIDTH))


class ViewConditioning(nn.Module):
    """Scales and shifts a view's features by which view, time and side it is. Last rows are padding."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(features, width)
        self.views, self.times, self.sides = _embedding_table(3), _embedding_table(11), _embedding_table(3)
        self.scale = nn.Linear(3 * _EMBEDDING_WIDTH, width)
        self.shift = nn.Linear(3 * _EMBEDDING_WIDTH, width)

    def forward(self, features: Tensor, views: Tensor, sides: Tensor) -> Tensor:
        position = torch.cat(
            [self.views[views], self.times[torch.zeros_like(views)], self.sides[sides]], dim=-1
        )
        return self.scale(position) * self.projection(features) + self.shift(position)


class AdditiveHazard(nn.Module):
    """Each year adds a hazard that is never negative, so risk never falls with time."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.base = nn.Linear(inputs, 1)
        self.yearly = nn.Linear(inputs, YEARS)

    def forward(self, joint: Tensor) -> Tensor:
        return self.base(joint) + self.yearly(joint).relu().cumsum(dim=-1)


class Aggregator(nn.Module):
    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__()
        width, factors = architecture.width, architecture.risk_factors
        self.conditioning = ViewConditioning(features, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, architecture.heads, width, dropout=0, batch_first=True)
            for _ in range(architecture.layers)
        )
        self.pooling = architecture.pooling
        if self.pooling == "attention":
            self.view_attention = nn.Linear(width, 1)
        self.factor_heads = nn.ModuleDict(
            {f"{name}_head": nn.Linear(width, FACTOR_WIDTHS[name]) for name in factors}
        )
        self.hazard = AdditiveHazard(width + sum(FACTOR_WIDTHS[name] for name in factors))

    def forward(
        self, features: Tensor, views: Tensor, sides: Tensor, given_factors: Mapping[str, Tensor]
    ) -> RiskOutputs:
        """`features` is (exam, view, feature). Factors that are not given are predicted."""
        tokens = self.conditioning(features, views, sides)
        for layer in self.layers:
            tokens = layer(tokens)
        exam_vectors = self._pool(tokens)
        predicted = {}
        for key, head in self.factor_heads.items():
            logits = head(exam_vectors)
            predicted[key.removesuffix("_head")] = (
                logits.softmax(-1) if logits.shape[-1] > 1 else logits.sigmoid()
            )
        blocks = [given_factors.get(name, block) for name, block in predicted.items()]
        return RiskOutputs(
            self.hazard(torch.cat([exam_vectors, *blocks], dim=-1).relu()), exam_vectors, predicted
        )

    def _pool(self, tokens: Tensor) -> Tensor:
        if self.pooling == "attention":
            return (tokens * torch.softmax(self.view_attention(tokens), dim=1)).sum(dim=1)
        return tokens.amax(dim=1) if self.pooling == "max" else tokens.mean(dim=1)


class RiskNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.encoder = ResNet(18)
        self.aggregator = Aggregator(self.encoder.widths[-1], architecture)

    def encode(self, pictures: Tensor) -> Tensor:
        return self.encoder(pictures)[-1].amax(dim=(2, 3))
