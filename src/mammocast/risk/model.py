"""A trained risk model: four views in, five calibrated risks and their explanation out."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from mammocast.cohort.risk_factors import RiskFactors
from mammocast.errors import MammocastError
from mammocast.exams.exam import STANDARD_LABELS
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Assessment, ImageResult, Risk, RiskView
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode
from mammocast.models.folder import parse_settings, projector_in
from mammocast.models.interface import Model, PreparedExam
from mammocast.models.tasks import RISK_COLUMNS
from mammocast.nn.inference.devices import choose_engine
from mammocast.nn.inference.engine import Engine
from mammocast.nn.weights import load_weights
from mammocast.notes import Note
from mammocast.risk.explanation import EncodedView, encode_views, risk_maps
from mammocast.risk.factors import side_by_side
from mammocast.risk.network import Context, RiskNetwork
from mammocast.risk.notes import risk_notes, view_gap
from mammocast.risk.preprocessing import standardised
from mammocast.risk.priors import Prior, priors_among
from mammocast.risk.settings import Architecture, Method, Preprocessing
from mammocast.risk.views import PreparedView, Projector, ViewReader, load_projector

_LOGIT_NUDGE = 1e-3


def empty_network(architecture: Architecture, dropout: float = 0) -> RiskNetwork:
    """Build a network without allocating its weights, which the caller is about to load."""
    with torch.device("meta"):
        return RiskNetwork(architecture, dropout)


def load(folder: Path, card: ModelCard, device: str) -> RiskModel:
    parse_settings(Preprocessing, card.preprocessing, folder)
    network = empty_network(parse_settings(Architecture, card.architecture, folder))
    load_weights(network, folder, card)
    projector = projector_in(folder)
    return RiskModel(
        card, network, choose_engine(device), load_projector(projector, device) if projector else None
    )


class RiskModel(Model[PreparedView]):
    """Mirai's network, or one of the paper's two baselines, with its calibration."""

    takes_one_image_a_view = True

    def __init__(
        self, card: ModelCard, network: RiskNetwork, engine: Engine, projector: Projector | None = None
    ) -> None:
        if card.calibration is None:
            raise MammocastError(f"The card of {card.name} has no calibration, so its outputs are not risks.")
        engine.prepare(network)
        self.card, self.architecture = card, Architecture.model_validate(card.architecture)
        self.reader = ViewReader(Preprocessing.model_validate(card.preprocessing), card.refusal, projector)
        self.uses_priors = bool(self.architecture.max_priors)
        self._network, self.engine, self._calibration = network, engine, card.calibration

    @classmethod
    def from_weights(cls, card: ModelCard, weights: Mapping[str, Tensor], device: str) -> Self:
        network = empty_network(Architecture.model_validate(card.architecture))
        network.load_state_dict(weights, assign=True)
        return cls(card, network, choose_engine(device))

    def on(self, device: str) -> Self:
        return self.with_engine(choose_engine(device))

    def with_engine(self, engine: Engine) -> Self:
        """A copy that runs on another device, or by the plain path."""
        projector = self.reader.projector and self.reader.projector.with_engine(engine)
        return type(self)(self.card, deepcopy(self._network), engine, projector)

    def scoring_settings(self) -> object:
        return self.card, self.engine, self.reader.projector and self.reader.projector.card

    def prepare(self, mammogram: Mammogram) -> PreparedView:
        return self.reader.prepare(mammogram)

    def finish(self, exam: PreparedExam[PreparedView]) -> Assessment:
        card, identity = self.card, exam.exam.identity
        if gap := view_gap(exam.prepared, exam.refused, exam.exam.skipped) or self._factor_gap(exam.factors):
            return Assessment(card.model_id, gap=gap)
        views = sorted(exam.prepared.values(), key=lambda view: STANDARD_LABELS.index(view.image.label))
        encoded = self.encode(views)
        priors = priors_among(identity, exam.earlier, self.architecture.max_priors)
        exam.earlier.append((identity, torch.stack([view.features for view in encoded])))
        risk = self.aggregate(views, encoded, exam.factors, priors)
        threshold = card.threshold_for(risk)
        return Assessment(
            card.model_id,
            values=dict(zip(RISK_COLUMNS, risk.by_year, strict=True)),
            is_positive=None if threshold is None else risk.by_year[-1] >= threshold,
            images=tuple(map(ImageResult, exam.prepared)),
            notes=(*risk_notes(card, self.architecture, identity, risk), *self.engine.notes),
            risk=risk,
        )

    def _factor_gap(self, factors: RiskFactors | None) -> Note | None:
        """Hybrid DL cannot predict risk factors from the images, so it needs at least one."""
        _, known = side_by_side(factors, self.architecture.risk_factors)
        if self.architecture.method != Method.HYBRID or any(known):
            return None
        return Note(
            ModelCode.NO_RISK, f"no risk: {self.card.name} needs risk factors, and this exam has none"
        )

    def encode(self, views: Sequence[PreparedView]) -> list[EncodedView]:
        pictures = [standardised(view.pixels[None], self.reader.preprocessing) for view in views]
        return encode_views(self._network.encoder, pictures, self.engine)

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
        blocks = by_joint.split([outputs.exam_vectors.shape[1], *head.widths.values()])
        density = head.factor_logits(outputs.exam_vectors[0].detach()).get("density")
        heats = risk_maps(views, encoded, by_feature, self._network.encoder.stride)
        return Risk(
            by_year=tuple(risks.tolist()),
            risk_factors_given=tuple(name for name, given in zip(names, is_given, strict=True) if given),
            exam_vector=tuple(outputs.exam_vectors[0].tolist()),
            views=tuple(
                map(
                    RiskView,
                    (one.image for one in views),
                    outputs.view_weights[0].tolist(),
                    heats,
                    strict=True,
                )
            ),
            density=() if density is None else tuple(density.softmax(0).tolist()),
            saliency={
                name: block.norm().item() for name, block in zip(("image", *names), blocks, strict=True)
            },
            priors=tuple(prior.identity for prior in priors),
        )
