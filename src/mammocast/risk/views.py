"""From a mammogram to the pixels that a risk model sees, alike in training and in scoring."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from mammocast.errors import UnusableImageError
from mammocast.exams.exam import Image
from mammocast.exams.frame import Frame
from mammocast.exams.mammogram import Mammogram
from mammocast.nn.card import ModelCard
from mammocast.nn.engine import Engine
from mammocast.risk.preprocessing import Pixels16, resized_and_aligned, windowed
from mammocast.risk.settings import Preprocessing


class Projector(Protocol):
    """A detector, which makes one frame of a volume."""

    card: ModelCard

    def project(self, volume: Mammogram) -> Frame: ...
    def on(self, engine: Engine) -> "Projector": ...


@dataclass(frozen=True, slots=True)
class PreparedView:
    """`is_mirrored` compares `pixels` with the mammogram's upright picture."""

    image: Image
    pixels: Pixels16
    is_mirrored: bool


@dataclass(frozen=True)
class ViewReader:
    """`refusal` says why an image must not be used, if it must not."""

    preprocessing: Preprocessing
    refusal: Callable[[Image], str]
    projector: Projector | None = None

    def prepare(self, mammogram: Mammogram) -> PreparedView:
        """Raises `UnusableImageError` for a picture that would give a meaningless risk."""
        image, frame = mammogram.image, mammogram.frame
        if refusal := self.refusal(image):
            raise UnusableImageError(refusal)
        if image.frames > 1:
            if not self.projector:
                raise UnusableImageError("a volume, and the risk model's folder has no projector for it")
            frame = self.projector.project(mammogram)
        # Left and right are settled after resizing, by the model's own rule.
        unmirrored = replace(mammogram.orientation, mirror=False).upright(windowed(image, frame))
        pixels, was_mirrored = resized_and_aligned(unmirrored, self.preprocessing)
        return PreparedView(image, pixels, was_mirrored != mammogram.orientation.mirror)
