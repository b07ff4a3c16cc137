"""The detector of Lotter et al.: an ensemble of RetinaNets, which sees a volume through its projection."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Self

import torch

from mammocast.detection.ensemble import Ensemble, role_for
from mammocast.detection.msp import Projection, projection_of
from mammocast.detection.preprocessing import Crop
from mammocast.detection.search import find_boxes
from mammocast.detection.settings import Preprocessing, Role
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image
from mammocast.exams.pixels.frame import Frame
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Box
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode
from mammocast.models.detector import Candidate, Detector
from mammocast.models.folder import parse_settings
from mammocast.nn.inference.devices import choose_engine
from mammocast.nn.inference.engine import Engine
from mammocast.notes import Note


def load(folder: Path, card: ModelCard, device: str) -> RetinaNetDetector:
    parse_settings(Preprocessing, card.preprocessing, folder)
    return RetinaNetDetector(card, Ensemble.load(folder, card), choose_engine(device))


class RetinaNetDetector(Detector):
    def __init__(self, card: ModelCard, ensemble: Ensemble, engine: Engine) -> None:
        super().__init__(card)
        engine.prepare(ensemble)
        self.ensemble, self.engine = ensemble, engine
        self.preprocessing = Preprocessing.model_validate(card.preprocessing)

    def on(self, device: str) -> Self:
        return self.with_engine(choose_engine(device))

    def with_engine(self, engine: Engine) -> Self:
        """A copy that runs on another device, or by the plain path."""
        return type(self)(self.card, deepcopy(self.ensemble), engine)

    def scoring_settings(self) -> object:
        return self.card, self.engine

    def find(self, mammogram: Mammogram) -> list[Candidate]:
        """The malignant boxes. A volume is scored by its maximum suspicion projection."""
        crop = Crop.around_breast(mammogram, self.preprocessing)
        seen = self._projection(crop)
        corners, scores = find_boxes(
            self.ensemble.members(role_for(mammogram.image)),
            seen.picture,
            self.engine,
            coarse_scale=self.preprocessing.coarse_scale,
            is_wanted=lambda scores: torch.from_numpy(self.are_marked(scores.numpy())),
        )
        return [
            Candidate(crop.box_to_upright(box), score, seen.frame_at(box))
            for box, score in zip(map(Box._make, corners.tolist()), scores.tolist(), strict=True)
        ]

    def notes_for(self, images: Collection[Image]) -> Iterator[Note]:
        if any(image.frames > 1 for image in images) and Role.THREE_D not in self.ensemble.assembly.roles:
            yield Note(
                ModelCode.NO_VOLUME_TRAINING,
                f"{self.card.name} learned from no whole volume, so its threshold may not suit tomosynthesis",
            )
        yield from super().notes_for(images)
        yield from self.engine.notes

    def project(self, volume: Mammogram) -> Frame:
        """The maximum suspicion projection at full size, as if it were one of the volume's frames."""
        if refusal := self.refusal(volume.image):
            raise UnusableImageError(refusal.code, refusal)
        crop = Crop.around_breast(volume, self.preprocessing)
        return self._projection(crop).as_frame(crop)

    def _projection(self, crop: Crop) -> Projection:
        maker, threshold = self.ensemble.members(Role.MSP_MAKER)[0], self.ensemble.assembly.msp_threshold
        return projection_of(crop, maker, threshold, self.engine)
