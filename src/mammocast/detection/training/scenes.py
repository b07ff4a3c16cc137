"""The pictures that stages 2 to 4 draw: real examples, and normal ones with a lesion blended in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import Lesion, LesionType
from mammocast.detection.preprocessing import reduced
from mammocast.detection.training.blending import blend
from mammocast.detection.training.examples import Example
from mammocast.detection.training.presets import Sampling
from mammocast.detection.training.sampling import BalancedSampler, by_malignancy
from mammocast.exams.pixels.breast import Brightness
from mammocast.exams.results import Box


class Scene(NamedTuple):
    """A picture with its lesions. `example` is the image that it was made from."""

    picture: Brightness
    lesions: tuple[Lesion, ...]
    is_malignant: bool
    example: Example

    @classmethod
    def of(cls, example: Example) -> Scene:
        return cls(example.picture(), example.lesions, example.is_malignant, example)

    def coarse(self, scale: float) -> Scene:
        """The reduced copy that a detector with a coarse scale also searches."""
        picture, factors = reduced(self.picture, scale)
        lesions = tuple(
            Lesion(Box(*(lesion.box / factors.numpy()).tolist()), lesion.lesion_type, lesion.pathology)
            for lesion in self.lesions
        )
        return self._replace(picture=picture, lesions=lesions)


class Scenes:
    def __init__(self, examples: Sequence[Example], sampling: Sampling) -> None:
        self._real = BalancedSampler(examples, by_malignancy, sampling)
        self._hosts = BalancedSampler(examples, _if_normal, sampling)
        self._donors = BalancedSampler(examples, _masses, sampling)
        self._blended_share = sampling.blended_share if self._hosts and self._donors else 0

    def draw(self, rng: np.random.Generator) -> Scene:
        if rng.random() >= self._blended_share:
            return Scene.of(self._real.draw(rng))
        host, (donor, lesion) = self._hosts.draw(rng), self._donors.draw(rng)
        picture, lesion = blend(rng, host.picture(), donor.picture(), lesion)
        return Scene(picture, (lesion,), lesion.pathology == Pathology.MALIGNANT, host)


def _if_normal(example: Example) -> list[tuple[None, Example]]:
    return [(None, example)] if example.source.pathology == Pathology.NORMAL else []


def _masses(example: Example) -> Iterator[tuple[Pathology, tuple[Example, Lesion]]]:
    """Benign masses are blended too, so that the seam of a blend is no sign of cancer."""
    for lesion in example.lesions:
        if lesion.pathology and lesion.lesion_type == LesionType.MASS:
            yield lesion.pathology, (example, lesion)
