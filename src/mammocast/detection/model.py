"""A trained detector: mammograms in, findings out."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torchvision.ops import clip_boxes_to_image, nms

from mammocast.detection.network import BOX_CODER, MALIGNANT, RetinaNet
from mammocast.detection.preprocessing import Crop, as_batch
from mammocast.detection.settings import Architecture, Preprocessing
from mammocast.errors import UnusableImageError
from mammocast.exams.breast import Brightness
from mammocast.exams.exam import Kind, Laterality
from mammocast.exams.mammogram import Mammogram
from mammocast.exams.results import Box, Finding, ImageResult
from mammocast.nn.card import ModelCard
from mammocast.nn.folder import load_weights, parse_settings, read_card
from mammocast.nn.resnet import prepare_for_scoring

MAX_FINDINGS = 10
_CANDIDATE_ANCHORS = 1000
_SAME_LESION_IOU = 0.2
_NOISY_SHARE_AT_EACH_END = 0.1


class Detector:
    """Keep one and reuse it; scoring changes nothing in it."""

    def __init__(self, card: ModelCard, network: RetinaNet, device: torch.device) -> None:
        prepare_for_scoring(network, device)
        self.card = card
        self._network, self._device = network, device
        self._preprocessing = Preprocessing.model_validate(card.preprocessing)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Detector":
        card = read_card(folder)
        parse_settings(Preprocessing, card.preprocessing, folder)
        network = RetinaNet(parse_settings(Architecture, card.architecture, folder))
        load_weights(network, folder, card)
        return cls(card, network, device)

    def score(self, mammogram: Mammogram) -> ImageResult:
        """The image's score is its best malignant box's; a volume's, the best over its inner slices."""
        image = mammogram.image
        self.card.require_suitable(image)
        crop = Crop.around_breast(mammogram, self._preprocessing)
        trimmed = int(image.frames * _NOISY_SHARE_AT_EACH_END)
        frames: list[int] = []
        found = []
        for number, picture in mammogram.slices(range(trimmed, image.frames - trimmed)):
            found.append(self._boxes(crop.apply(picture)))
            frames += [number] * len(found[-1][0])
        boxes, scores = (torch.cat(parts) for parts in zip(*found, strict=True))

        findings: list[Finding] = []
        threshold = self.card.threshold()
        for index in nms(boxes, scores, _SAME_LESION_IOU)[:MAX_FINDINGS].tolist():
            score = self._reported(scores[index].item())
            marked = threshold is not None and score >= threshold
            if marked or not findings:
                box = crop.box_to_stored(Box(*boxes[index].tolist()))
                findings.append(Finding(box, frames[index], score, marked))
        return ImageResult(image, findings[0].score, tuple(findings), scores.max().item())

    def breast_scores(self, results: Iterable[ImageResult]) -> dict[Laterality, float]:
        return {side: self._reported(score) for side, score in raw_breast_scores(results).items()}

    def _reported(self, raw_score: float) -> float:
        calibration = self.card.calibration
        return calibration.apply([raw_score]).item() if calibration else raw_score

    @torch.inference_mode()
    def _boxes(self, picture: Brightness) -> tuple[Tensor, Tensor]:
        logits, offsets, anchors = self._network(as_batch([picture]).to(self._device))
        if not (logits.isfinite().all() and offsets.isfinite().all()):
            raise UnusableImageError(f"{self.card.name} gave no finite score")
        scores = logits[0, :, MALIGNANT].sigmoid()
        scores, best = scores.topk(min(_CANDIDATE_ANCHORS, len(scores)))
        boxes = clip_boxes_to_image(BOX_CODER.decode_single(offsets[0, best], anchors[best]), picture.shape)
        kept = nms(boxes, scores, _SAME_LESION_IOU)[:MAX_FINDINGS]
        return boxes[kept].cpu(), scores[kept].cpu()


def raw_breast_scores(results: Iterable[ImageResult]) -> dict[Laterality, float]:
    """The mean over a breast's views. Repeats of a view are averaged first, kind by kind."""
    scores: dict[Laterality, dict[str, dict[Kind, list[float]]]]
    scores = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for result in results:
        if result.raw_score is not None:
            scores[result.image.laterality][result.image.view][result.image.kind].append(result.raw_score)
    return {
        side: fmean(fmean(map(fmean, kinds.values())) for kinds in views.values())
        for side, views in scores.items()
    }
