"""A trained risk model: four views in, five calibrated risks and their explanation out."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor

from mammocast.cohort.risk_factors import RiskFactors
from mammocast.errors import MammocastError
from mammocast.exams.exam import Identity
from mammocast.exams.results import Risk, RiskView
from mammocast.nn.card import ModelCard
from mammocast.nn.engine import Engine
from mammocast.nn.folder import load_weights, parse_settings, read_card
from mammocast.risk.explanation import EncodedView, encode_views, risk_maps
from mammocast.risk.factors import side_by_side
from mammocast.risk.network import Context, RiskNetwork
from mammocast.risk.preprocessing import standardised
from mammocast.risk.priors import History, Prior
from mammocast.risk.settings import Architecture, Method, Preprocessing
from mammocast.risk.views import PreparedView, Projector, ViewReader

_LOGIT_NUDGE = 1e-3


def empty_network(architecture: Architecture, dropout: float = 0) -> RiskNetwork:
    """Without memory or random weights, for weights that are about to be assigned."""
    with torch.device("meta"):
        return RiskNetwork(architecture, dropout)


class RiskModel:
    """Keep one and reuse it; scoring changes nothing in it."""

    def __init__(
        self, card: ModelCard, network: RiskNetwork, engine: Engine, projector: Projector | None = None
    ) -> None:
        if card.calibration is None:
            raise MammocastError(f"The card of {card.name} has no calibration, so its outputs are not risks.")
        engine.prepare(network)
        self.card, self.architecture = card, Architecture.model_validate(card.architecture)
        self.reader = ViewReader(Preprocessing.model_validate(card.preprocessing), card.refusal, projector)
        self._network, self.engine, self._calibration = network, engine, card.calibration

    @classmethod
    def load(cls, folder: Path, device: torch.device, projector: Projector | None = None) -> "RiskModel":
        card = read_card(folder)
        parse_settings(Preprocessing, card.preprocessing, folder)
        network = empty_network(parse_settings(Architecture, card.architecture, folder))
        load_weights(network, folder, card)
        return cls(card, network, Engine(device), projector)

    @classmethod
    def from_weights(
        cls, card: ModelCard, weights: Mapping[str, Tensor], device: torch.device
    ) -> "RiskModel":
        network = empty_network(Architecture.model_validate(card.architecture))
        network.load_state_dict(weights, assign=True)
        return cls(card, network, Engine(device))

    def on(self, engine: Engine) -> "RiskModel":
        """A copy for another device, or for the plain path."""
        projector = self.reader.projector
        return RiskModel(self.card, deepcopy(self._network), engine, projector and projector.on(engine))

    def new_history(self) -> History[Tensor]:
        return History(self.architecture.max_priors)

    def lacks_risk_factors(self, factors: RiskFactors | None) -> bool:
        """Hybrid DL cannot predict them."""
        known = side_by_side(factors, self.architecture.risk_factors)[1]
        return self.architecture.method == Method.HYBRID and not any(known)

    def encode(self, views: Sequence[PreparedView]) -> list[EncodedView]:
        pictures = [standardised(view.pixels[None], self.reader.preprocessing) for view in views]
        return encode_views(self._network.encoder, pictures, self.engine)

    def score(
        self,
        views: Sequence[PreparedView],
        factors: RiskFactors | None = None,
        *,
        history: History[Tensor] | None = None,
        identity: Identity | None = None,
    ) -> Risk:
        """`views` are in the order of `STANDARD_LABELS`. `history` gives the priors, and gains this exam."""
        encoded = self.encode(views)
        features = torch.stack([one.features for one in encoded])
        priors = history.add(identity, features) if history and identity else []
        return self.aggregate(views, encoded, factors, priors)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def aggregate(
        self,
        views: Sequence[PreparedView],
        encoded: Sequence[EncodedView],
        factors: RiskFactors | None,
        priors: Sequence[Prior[Tensor]],
    ) -> Risk:
        names, head = self.architecture.risk_factors, self._network.aggregator
        values, is_given = side_by_side(factors, names)
        parts = [0, *(prior.years_ago for prior in priors)], values, is_given
        context = Context(*(torch.tensor([part], device=self.engine.device) for part in parts))
        features = torch.stack([one.features for one in encoded]).requires_grad_()
        outputs = head(torch.stack([features, *(prior.content for prior in priors)])[None], context)
        if not outputs.logits.isfinite().all():
            raise MammocastError(f"{self.card.name} gave no finite risk. Its weights are faulty.")
        by_feature, by_joint = torch.autograd.grad(outputs.logits[0, -1], (features, outputs.joint))

        logits = outputs.logits[0].detach().cpu().double()
        risks, nudged = self._calibration.apply(
            torch.stack([logits, logits + _LOGIT_NUDGE]).sigmoid().numpy()
        )
        by_joint = by_joint[0] * float(nudged[-1] - risks[-1]) / _LOGIT_NUDGE
        blocks = by_joint.split([outputs.exam_vectors.shape[1], *head.widths.values()])[1:]
        density = head.factor_logits(outputs.exam_vectors[0].detach()).get("density")
        heats = risk_maps(views, encoded, by_feature, self._network.encoder.stride)
        return Risk(
            by_year=tuple(risks.tolist()),
            risk_factors_given=tuple(name for name, given in zip(names, is_given, strict=True) if given),
            exam_vector=tuple(outputs.exam_vectors[0].tolist()),
            views=tuple(map(RiskView, (one.image for one in views), outputs.view_weights[0].tolist(), heats)),
            density=() if density is None else tuple(density.softmax(0).tolist()),
            saliency={name: block.norm().item() for name, block in zip(names, blocks, strict=True)},
            priors=tuple(prior.identity for prior in priors),
        )
