"""Mirai's network: an image encoder, a transformer over the views, risk-factor heads and hazards."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mammocast.nn.resnet import ResNet
from mammocast.risk.factors import FACTOR_WIDTHS
from mammocast.risk.settings import OLDEST_PRIOR_YEARS, Architecture, Method
from mammocast.stats.risk_labels import HORIZON_YEARS

VIEWS = 4
NO_EXAM = OLDEST_PRIOR_YEARS + 1
# For views in the order of `STANDARD_LABELS`: CC is 0 and MLO 1; right is 0 and left 1.
_VIEW_INDEX, _SIDE_INDEX = [0, 1, 0, 1], [1, 1, 0, 0]
_EMBEDDING_WIDTH = 32


class Context(NamedTuple):
    """Each exam's priors' ages and its risk factors. Visit 0 is the exam itself, and the rest are priors."""

    years_ago: Tensor  # exam, visit; NO_EXAM pads
    factors: Tensor  # exam, the blocks side by side
    is_given: Tensor  # exam, factor


class RiskOutputs(NamedTuple):
    logits: Tensor  # exam, year
    exam_vectors: Tensor  # exam, width
    joint: Tensor  # exam, width and the factors' blocks: what the hazard layer sees
    view_vectors: Tensor  # exam, view, width
    view_weights: Tensor  # exam, view


def _embedding_table(rows: int) -> nn.Parameter:
    # Random weights are not drawn on the meta device, where that would import SymPy and cost 0.4 s.
    return nn.Parameter(torch.randn(rows, _EMBEDDING_WIDTH, device="cpu"))


class ViewConditioning(nn.Module):
    """Scales and shifts a view's features by which view, time and side it is. Last rows are padding."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(features, width)
        self.views, self.times, self.sides = map(_embedding_table, (3, NO_EXAM + 1, 3))
        self.scale = nn.Linear(3 * _EMBEDDING_WIDTH, width)
        self.shift = nn.Linear(3 * _EMBEDDING_WIDTH, width)
        # All views start alike, so that what is learnt from one holds for the others.
        nn.init.zeros_(self.scale.weight)
        nn.init.ones_(self.scale.bias)

    def forward(self, features: Tensor, years_ago: Tensor) -> Tensor:
        parts = self.views[_VIEW_INDEX], self.times[years_ago][:, :, None], self.sides[_SIDE_INDEX]
        position = torch.cat(torch.broadcast_tensors(*parts), dim=-1)
        return self.scale(position) * self.projection(features) + self.shift(position)


class AdditiveHazard(nn.Module):
    """Each year adds a hazard that is never negative, so risk never falls with time."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.base = nn.Linear(inputs, 1)
        self.yearly = nn.Linear(inputs, HORIZON_YEARS)
        # If the first risks were too high, their gradients would push every year below its ReLU for good.
        nn.init.zeros_(self.base.weight)
        nn.init.constant_(self.base.bias, -3)
        nn.init.zeros_(self.yearly.weight)
        nn.init.constant_(self.yearly.bias, 0.2)

    def forward(self, joint: Tensor) -> Tensor:
        return self.base(joint) + self.yearly(joint).relu().cumsum(dim=-1)


class RiskHead(nn.Module):
    """From a vector and the risk factors to five logits. Factors that are not given are predicted."""

    def __init__(self, width: int, architecture: Architecture, dropout: float) -> None:
        super().__init__()
        self.widths = {name: FACTOR_WIDTHS[name] for name in architecture.risk_factors}
        predicted = self.widths if architecture.method == Method.MIRAI else {}
        self.factor_heads = nn.ModuleDict(
            {f"{name}_head": nn.Linear(width, size) for name, size in predicted.items()}
        )
        inputs = width + sum(self.widths.values())
        self.hazard = (
            nn.Linear(inputs, HORIZON_YEARS) if architecture.independent_years else AdditiveHazard(inputs)
        )
        self.dropout = nn.Dropout(dropout)

    def factor_logits(self, vectors: Tensor) -> dict[str, Tensor]:
        return {key.removesuffix("_head"): head(vectors) for key, head in self.factor_heads.items()}

    def hazards(self, vectors: Tensor, context: Context) -> tuple[Tensor, Tensor]:
        """The logits, and the joint vectors that they came from."""
        blocks = list(context.factors.split(list(self.widths.values()), dim=1)) if self.widths else []
        for at, logits in enumerate(self.factor_logits(vectors).values()):
            predicted = logits.softmax(-1) if logits.shape[-1] > 1 else logits.sigmoid()
            blocks[at] = torch.where(context.is_given[:, at, None], blocks[at], predicted)
        joint = torch.cat([self.dropout(vectors), *blocks], dim=-1).relu()
        return self.hazard(joint), joint


class ViewByView(RiskHead):
    """Phase 1's head, and the paper's baselines. An exam has the risk of its riskiest view."""

    def forward(self, features: Tensor, context: Context) -> RiskOutputs:
        views = features[:, 0]
        worst = torch.stack([self.hazards(view, context)[0][:, -1] for view in views.unbind(1)]).argmax(0)
        weights = nn.functional.one_hot(worst, views.shape[1]).to(views.dtype)
        vectors = (views * weights[..., None]).sum(dim=1)
        logits, joint = self.hazards(vectors, context)
        return RiskOutputs(logits, vectors, joint, views, weights)


class PrincipalComponents(nn.Module):
    """Projects features on their principal components. One scale serves all, so weak ones stay weak."""

    def __init__(self, features: int, components: int) -> None:
        super().__init__()
        self.mean, self.axes = nn.Buffer(torch.zeros(features)), nn.Buffer(torch.eye(features, components))

    def fit(self, features: Tensor) -> None:
        views = features.flatten(0, -2)
        spread, mean = torch.std_mean(views, dim=0)
        spread += 0.1 * spread.mean()  # a feature that hardly ever fires is not blown up
        variances, axes = torch.linalg.eigh(((views - mean) / spread).T.cov())
        largest = slice(-self.axes.shape[1], None)
        self.mean.copy_(mean)
        self.axes.copy_(axes[:, largest] / variances[largest].mean().sqrt() / spread[:, None])

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.axes


class Aggregator(RiskHead):
    def __init__(self, features: int, architecture: Architecture, dropout: float) -> None:
        super().__init__(width := architecture.width, architecture, dropout)
        components = architecture.principal_components
        self.reduction = PrincipalComponents(features, components) if components else nn.Identity()
        features = components or features
        self.conditioning = ViewConditioning(features, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, architecture.heads, width, dropout=0, batch_first=True)
            for _ in range(architecture.layers)
        )
        for module in self.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = dropout
        self.pooling = architecture.pooling
        if self.pooling == "attention":
            self.view_attention = nn.Linear(width, 1)

    def forward(self, features: Tensor, context: Context) -> RiskOutputs:
        features = self.reduction(features)
        # A prior's features enter as their difference from today's.
        features = torch.cat([features[:, :1], features[:, :1] - features[:, 1:]], dim=1)
        tokens = self.conditioning(features, context.years_ago).flatten(1, 2)
        is_padding = (context.years_ago == NO_EXAM).repeat_interleave(VIEWS, dim=1)
        mask = is_padding if is_padding.any() else None  # checking a mask imports SymPy too
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=mask)
        weights = self._pooling_weights(tokens, is_padding[..., None])
        vectors = (tokens * weights).sum(dim=1)
        logits, joint = self.hazards(vectors, context)
        by_view = weights.mean(dim=-1).unflatten(1, (-1, VIEWS)).sum(dim=1)
        return RiskOutputs(logits, vectors, joint, tokens[:, :VIEWS], by_view)

    def _pooling_weights(self, tokens: Tensor, is_padding: Tensor) -> Tensor:
        if self.pooling == "max":
            winners = tokens.masked_fill(is_padding, -torch.inf).argmax(dim=1, keepdim=True)
            return torch.zeros_like(tokens).scatter(1, winners, 1)
        scores = self.view_attention(tokens) if self.pooling == "attention" else torch.zeros_like(tokens)
        return scores.masked_fill(is_padding, -torch.inf).softmax(dim=1)


class RiskNetwork(nn.Module):
    def __init__(self, architecture: Architecture, dropout: float = 0) -> None:
        super().__init__()
        self.encoder = ResNet(18, architecture.encoder_stages)
        head = Aggregator if architecture.method == Method.MIRAI else ViewByView
        self.aggregator: RiskHead = head(self.encoder.widths[-1], architecture, dropout)


def encoded(encoder: ResNet, pictures: Tensor) -> Tensor:
    return encoder(pictures)[-1].amax(dim=(2, 3))
