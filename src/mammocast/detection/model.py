"""A trained detector: mammograms in, findings out."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

import torch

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
from mammocast.nn.folder import parse_settings, read_card
from mammocast.nn.resnet import prepare_for_scoring

MAX_FINDINGS = 10


class Detector:
    """Keep one and reuse it; scoring changes nothing in it."""

    def __init__(self, card: ModelCard, committee: Committee, device: torch.device) -> None:
        prepare_for_scoring(committee, device)
        self.card, self.committee = card, committee
        self.preprocessing = Preprocessing.model_validate(card.preprocessing)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Detector":
        card = read_card(folder)
        parse_settings(Preprocessing, card.preprocessing, folder)
        return cls(card, Committee.load(folder, card), device)

    def score(self, mammogram: Mammogram) -> ImageResult:
        """The image's score is its best malignant box's. A volume is scored by its projection."""
        image, committee = mammogram.image, self.committee
        self.card.require_suitable(image)
        crop = Crop.around_breast(mammogram, self.preprocessing)
        seen = self._projection(crop)
        corners, scores = find_boxes(committee.members(role_for(image)), seen.picture)

        findings: list[Finding] = []
        threshold = self.card.threshold()
        for box, raw_score in zip(map(Box._make, corners.tolist()), scores.tolist(), strict=True):
            score = self._reported(raw_score)
            marked = threshold is not None and score >= threshold
            if not findings or (marked and len(findings) < MAX_FINDINGS):
                findings.append(Finding(crop.box_to_stored(box), seen.frame_at(box), score, marked))
        return ImageResult(image, findings[0].score, tuple(findings), scores[0].item())

    def project(self, volume: Mammogram) -> Frame:
        """The maximum suspicion projection at full size, as if it were one of the volume's frames."""
        self.card.require_suitable(volume.image)
        crop = Crop.around_breast(volume, self.preprocessing)
        return self._projection(crop).as_frame(crop)

    def _projection(self, crop: Crop) -> Projection:
        committee = self.committee
        return projection_of(crop, committee.members(Role.MSP_MAKER)[0], committee.assembly.msp_threshold)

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
