"""Stages 2 and 4: the pictures and boxes that RetinaNet learns from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_area

from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import Lesion
from mammocast.detection.network import BENIGN, MALIGNANT
from mammocast.detection.preprocessing import as_batch
from mammocast.detection.training.augmentation import Warp, point_in_breast, point_in_lesion, vary_contrast
from mammocast.detection.training.blending import diameter
from mammocast.detection.training.box_losses import IGNORED, Targets
from mammocast.detection.training.examples import Example
from mammocast.detection.training.presets import Sampling
from mammocast.detection.training.scenes import Scenes
from mammocast.exams.pixels.breast import Brightness

_LABELS = {Pathology.BENIGN: BENIGN, Pathology.MALIGNANT: MALIGNANT, None: IGNORED}
_SHARE_OF_CROPS_ON_A_LESION = 0.65
_COARSE_SHARE, _COARSE_SHARE_OF_LARGE_LESIONS = 0.25, 0.7
# A lesion wider than this share of a crop is mostly shown at the coarse scale, where it fits.
_LARGE_SHARE_OF_CROP = 0.5
_MIN_VISIBLE_SHARE = 0.7


def warped_boxes(lesions: Sequence[Lesion], warp: Warp) -> tuple[Tensor, Tensor]:
    boxes = torch.tensor([warp.box(lesion.box) for lesion in lesions]).reshape(-1, 4)
    labels = torch.tensor([_LABELS[lesion.pathology] for lesion in lesions], dtype=torch.long)
    visible = boxes.clamp(min=0).minimum(torch.tensor(warp.size * 2))
    labels[box_area(visible) < _MIN_VISIBLE_SHARE * box_area(boxes)] = IGNORED
    return boxes, labels


class BoxedPictures:
    """Batches of whole pictures, or of square crops, with their boxes and labels."""

    def __init__(
        self,
        examples: Sequence[Example],
        crop_pixels: int | None,
        sampling: Sampling,
        coarse_scale: float | None = None,
    ) -> None:
        self._side, self._sampling, self._coarse_scale = crop_pixels, sampling, coarse_scale
        self._scenes = Scenes(examples, sampling)

    def draw_batch(self, rng: np.random.Generator, size: int) -> tuple[Tensor, Targets]:
        pictures, boxes, labels = zip(*(self._draw(rng) for _ in range(size)), strict=True)
        return as_batch(list(pictures)), Targets.of(boxes, labels)

    def _draw(self, rng: np.random.Generator) -> tuple[Brightness, Tensor, Tensor]:
        scene = self._scenes.draw(rng)
        is_on_lesion = scene.lesions and rng.random() < _SHARE_OF_CROPS_ON_A_LESION
        target = int(rng.integers(len(scene.lesions))) if is_on_lesion else None
        odds = _COARSE_SHARE
        if self._side and target is not None:
            is_large = diameter(scene.lesions[target].box) > _LARGE_SHARE_OF_CROP * self._side
            odds = _COARSE_SHARE_OF_LARGE_LESIONS if is_large else 0
        if self._coarse_scale and rng.random() < odds:
            scene = scene.coarse(self._coarse_scale)
        warp = self._warp(rng, scene.picture, None if target is None else scene.lesions[target])
        varied = vary_contrast(rng, warp.picture(scene.picture), self._sampling.contrast_augmentation)
        return varied, *warped_boxes(scene.lesions, warp)

    def _warp(self, rng: np.random.Generator, picture: Brightness, lesion: Lesion | None) -> Warp:
        side, sampling = self._side, self._sampling
        if side is None:
            return Warp.whole(rng, picture.shape, sampling)
        if lesion:
            x, y = point_in_lesion(rng, lesion, picture)
            centre = x + rng.uniform(-0.25, 0.25) * side, y + rng.uniform(-0.25, 0.25) * side
        else:
            centre = point_in_breast(rng, picture)
        # Half stay upright, so that the pectoral muscle and the nipple are learnt where they belong.
        if rng.random() < 0.5:
            return Warp.upright(rng, centre, side, sampling)
        return Warp.turned(rng, centre, side, sampling.zoom, sampling.stretch)
