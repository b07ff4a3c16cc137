"""A trained risk model: four views in, five calibrated risks out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from mammocast.cohort.risk_factors import RiskFactors
from mammocast.errors import MammocastError
from mammocast.exams.exam import Image
from mammocast.exams.mammogram import Mammogram
from mammocast.exams.results import Risk
from mammocast.nn.card import ModelCard
from mammocast.nn.folder import load_weights, parse_settings, read_card
from mammocast.nn.resnet import prepare_for_scoring
from mammocast.risk.factors import encode
from mammocast.risk.network import SIDE_INDEX, VIEW_INDEX, RiskNetwork
from mammocast.risk.preprocessing import Pixels16, resized_and_aligned, windowed
from mammocast.risk.settings import Architecture, Preprocessing


@dataclass(frozen=True, slots=True)
class PreparedView:
    image: Image
    pixels: Pixels16


def empty_network(architecture: Architecture) -> RiskNetwork:
    """Without memory or random weights, for weights that are about to be assigned."""
    with torch.device("meta"):
        return RiskNetwork(architecture)


class RiskModel:
    """Keep one and reuse it; scoring changes nothing in it."""

    def __init__(self, card: ModelCard, network: RiskNetwork, device: torch.device) -> None:
        if card.calibration is None:
            raise MammocastError(f"The card of {card.name} has no calibration, so its outputs are not risks.")
        prepare_for_scoring(network, device)
        self.card = card
        self.risk_factors = Architecture.model_validate(card.architecture).risk_factors
        self._network, self._device, self._calibration = network, device, card.calibration
        self._preprocessing = Preprocessing.model_validate(card.preprocessing)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "RiskModel":
        card = read_card(folder)
        parse_settings(Preprocessing, card.preprocessing, folder)
        network = empty_network(parse_settings(Architecture, card.architecture, folder))
        load_weights(network, folder, card)
        return cls(card, network, device)

    @classmethod
    def from_weights(
        cls, card: ModelCard, weights: Mapping[str, torch.Tensor], device: torch.device
    ) -> "RiskModel":
        network = empty_network(Architecture.model_validate(card.architecture))
        network.load_state_dict(weights, assign=True)
        return cls(card, network, device)

    def prepare(self, mammogram: Mammogram) -> PreparedView:
        """Raises `UnusableImageError` for a picture that would give a meaningless risk."""
        self.card.require_suitable(mammogram.image)
        # Left and right are settled after resizing, by the model's own rule.
        pixels = replace(mammogram.orientation, mirror=False).upright(
            windowed(mammogram.image, mammogram.frame)
        )
        return PreparedView(mammogram.image, resized_and_aligned(pixels, self._preprocessing))

    @torch.inference_mode()
    def score(self, views: Sequence[PreparedView], factors: RiskFactors | None = None) -> Risk:
        def batch_of_one(values: Sequence[float]) -> torch.Tensor:
            return torch.tensor([values], device=self._device)

        blocks = encode(factors) if factors else {}
        given = {name: batch_of_one(blocks[name]) for name in self.risk_factors if name in blocks}
        outputs = self._network.aggregator(
            torch.stack([self._features(view.pixels) for view in views], dim=1),
            batch_of_one([VIEW_INDEX[view.image.view] for view in views]),
            batch_of_one([SIDE_INDEX[view.image.laterality] for view in views]),
            given,
        )
        if not outputs.logits.isfinite().all():
            raise MammocastError(f"{self.card.name} gave no finite risk. Its weights are faulty.")
        risks = self._calibration.apply(outputs.logits[0].sigmoid().tolist())
        return Risk(tuple(risks.tolist()), tuple(given), tuple(outputs.exam_vectors[0].tolist()))

    def _features(self, pixels: Pixels16) -> torch.Tensor:
        """One view at a time: four at once are no faster on a CPU, and need four times the memory."""
        picture = torch.from_numpy(np.ascontiguousarray(pixels, np.float32)).to(self._device)
        picture.sub_(self._preprocessing.mean).div_(self._preprocessing.standard_deviation)
        return self._network.encode(picture[None, None])
