"""A trained detector: mammograms in, findings out."""

from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from itertools import islice
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from mammocast.detection.committee import Committee, role_for
from mammocast.detection.ensemble import find_boxes
from mammocast.detection.msp import Projection, projection_of
from mammocast.detection.preprocessing import Crop
from mammocast.detection.settings import Preprocessing, Role
from mammocast.exams.exam import Kind, Laterality
from mammocast.exams.frame import Frame
from mammocast.exams.mammogram import Mammogram
from mammocast.exams.results import Box, Finding, ImageResult
from mammocast.nn.card import ModelCard
from mammocast.nn.engine import Engine
from mammocast.nn.folder import parse_settings, read_card

MAX_FINDINGS = 10


class Detector:
    """Keep one and reuse it; scoring changes nothing in it."""

    def __init__(self, card: ModelCard, committee: Committee, engine: Engine) -> None:
        engine.prepare(committee)
        self.card, self.committee, self.engine = card, committee, engine
        self.preprocessing = Preprocessing.model_validate(card.preprocessing)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Detector":
        card = read_card(folder)
        parse_settings(Preprocessing, card.preprocessing, folder)
        return cls(card, Committee.load(folder, card), Engine(device))

    def on(self, engine: Engine) -> "Detector":
        """A copy for another device, or for the plain path."""
        return Detector(self.card, deepcopy(self.committee), engine)

    def score(self, mammogram: Mammogram) -> ImageResult:
        """The image's score is its best malignant box's. A volume is scored by its projection."""
        image, committee = mammogram.image, self.committee
        self.card.require_suitable(image)
        crop = Crop.around_breast(mammogram, self.preprocessing)
        seen = self._projection(crop)
        networks = committee.members(role_for(image))
        corners, scores = find_boxes(networks, seen.picture, self.engine, is_wanted=self._are_marked)
        found = zip(map(Box._make, corners.tolist()), scores.tolist(), self._are_marked(scores), strict=True)
        findings = tuple(
            Finding(crop.box_to_stored(box), seen.frame_at(box), self._reported(score), bool(marked))
            for box, score, marked in islice(found, MAX_FINDINGS)
        )
        return ImageResult(image, findings[0].score, findings, scores[0].item())

    def project(self, volume: Mammogram) -> Frame:
        """The maximum suspicion projection at full size, as if it were one of the volume's frames."""
        self.card.require_suitable(volume.image)
        crop = Crop.around_breast(volume, self.preprocessing)
        return self._projection(crop).as_frame(crop)

    def _projection(self, crop: Crop) -> Projection:
        maker, threshold = self.committee.members(Role.MSP_MAKER)[0], self.committee.assembly.msp_threshold
        return projection_of(crop, maker, threshold, self.engine)

    def _are_marked(self, raw_scores: Tensor) -> Tensor:
        scores, threshold = raw_scores.double(), self.card.threshold()
        if calibration := self.card.calibration:
            scores = torch.from_numpy(calibration.apply(scores[:, None].numpy())[:, 0])
        return scores >= (torch.inf if threshold is None else threshold)

    def breast_scores(self, results: Iterable[ImageResult]) -> dict[Laterality, float]:
        return {side: self._reported(score) for side, score in raw_breast_scores(results).items()}

    def _reported(self, raw_score: float) -> float:
        calibration = self.card.calibration
        return calibration.apply([raw_score]).item() if calibration else raw_score


def raw_breast_scores(results: Iterable[ImageResult]) -> dict[Laterality, float]:
    """The mean over a breast's views. In a view, repeats are averaged, and then kinds such as 2D and 3D."""
    scores: dict[Laterality, dict[str, dict[Kind, list[float]]]]
    scores = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for result in results:
        if result.raw_score is not None:
            scores[result.image.laterality][result.image.view][result.image.kind].append(result.raw_score)
    return {
        side: fmean(fmean(map(fmean, kinds.values())) for kinds in views.values())
        for side, views in scores.items()
    }
