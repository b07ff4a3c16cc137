"""Stage 1: the backbone learns to classify patches, first by lesion type and then by pathology."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import Lesion, LesionType
from mammocast.detection.backbones import Backbone
from mammocast.detection.preprocessing import as_batch
from mammocast.detection.training.augmentation import Warp, point_in_breast, point_in_lesion, vary_contrast
from mammocast.detection.training.blending import diameter
from mammocast.detection.training.examples import Example
from mammocast.detection.training.presets import Sampling
from mammocast.detection.training.sampling import BalancedSampler
from mammocast.detection.training.scenes import Scene
from mammocast.errors import MammocastError
from mammocast.exams.pixels.breast import Brightness
from mammocast.exams.results import Box

# By stage. Class 0 is "no lesion".
CLASSES: dict[str, list[str | None]] = {
    "patch_types": [None, *LesionType],
    "patch_pathology": [None, Pathology.BENIGN, Pathology.MALIGNANT],
}
_ZOOM = 0.2
_MIN_BREAST_SHARE = 0.1
_IMAGES_TRIED, _PLACES_TRIED = 200, 20
_COARSE_SHARE_OF_BACKGROUND = 0.15


class PatchClassifier(nn.Module):
    def __init__(self, backbone: Backbone, stage: str) -> None:
        super().__init__()
        self.backbone = backbone
        self.classifier = nn.Linear(backbone.widths[-1], len(CLASSES[stage]))

    def forward(self, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        patches, labels = batch
        logits = self.classifier(self.backbone(patches)[-1].mean(dim=(2, 3)))
        return {"classification": nn.functional.cross_entropy(logits, labels)}


def fills_a_patch(example: Example, side: int) -> bool:
    """Whether the breast is large enough for stage 1, which needs a tenth of each patch to be tissue."""
    sample = np.load(example.path, mmap_mode="r")[::4, ::4]
    return bool(16 * np.count_nonzero(sample) >= _MIN_BREAST_SHARE * side**2)


class _Source(NamedTuple):
    example: Example
    lesion: Lesion | None
    label: int


class Patches:
    def __init__(
        self,
        examples: Sequence[Example],
        stage: str,
        side: int,
        sampling: Sampling,
        coarse_scale: float | None = None,
    ) -> None:
        self._coarse_scale = coarse_scale
        self._classes, self._side, self._sampling = CLASSES[stage], side, sampling
        self._sampler = BalancedSampler(examples, self._sources, sampling)

    def draw_batch(self, rng: np.random.Generator, size: int) -> tuple[Tensor, Tensor]:
        patches, labels = zip(*(self._draw(rng) for _ in range(size)), strict=True)
        return as_batch(list(patches)), torch.tensor(labels)

    def _sources(self, example: Example) -> Iterator[tuple[int, _Source]]:
        yield 0, _Source(example, None, 0)
        for lesion in example.lesions:
            for label, name in enumerate(self._classes):
                if name and name in (lesion.lesion_type, lesion.pathology):
                    yield label, _Source(example, lesion, label)

    def _draw(self, rng: np.random.Generator) -> tuple[Brightness, int]:
        # An image is passed over if its breast is too narrow, or too full of lesion, to give the patch.
        for _ in range(_IMAGES_TRIED):
            source = self._sampler.draw(rng)
            if (patch := self._patch(rng, source)) is not None:
                return vary_contrast(rng, patch, self._sampling.contrast_augmentation), source.label
        raise MammocastError(
            f"None of {_IMAGES_TRIED} images had a breast that fills a tenth of a patch of {self._side} "
            "pixels. Lower the setting patch_pixels, or raise preprocessing.height_pixels."
        )

    def _patch(self, rng: np.random.Generator, source: _Source) -> Brightness | None:
        side, scene, lesion = self._side, Scene.of(source.example), source.lesion
        is_coarse = diameter(lesion.box) > side if lesion else rng.random() < _COARSE_SHARE_OF_BACKGROUND
        if self._coarse_scale and is_coarse:
            scene = scene.coarse(self._coarse_scale)
            lesion = lesion and scene.lesions[source.example.lesions.index(lesion)]
        picture = scene.picture
        for _ in range(_PLACES_TRIED):
            centre = point_in_lesion(rng, lesion, picture) if lesion else point_in_breast(rng, picture)
            warp = Warp.turned(rng, centre, side, _ZOOM)
            if not lesion and any(_intrudes(warp.box(other.box), side) for other in scene.lesions):
                continue
            if ((patch := warp.picture(picture)) > 0).mean() >= _MIN_BREAST_SHARE:
                return patch
        return None


def _intrudes(box: Box, side: int) -> bool:
    return box.x0 < side and box.y0 < side and box.x1 > 0 and box.y1 > 0
