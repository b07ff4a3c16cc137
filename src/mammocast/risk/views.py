"""From a mammogram to the pixels that a risk model sees, alike in training and in scoring."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from mammocast.errors import MammocastError
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image
from mammocast.exams.pixels.codes import PictureCode
from mammocast.exams.pixels.frame import Frame
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.models.card import ModelCard
from mammocast.models.codes import RefusalCode
from mammocast.models.loading import load_model
from mammocast.nn.inference.engine import Engine
from mammocast.notes import Note
from mammocast.risk.preprocessing import Pixels16, resized_and_aligned, uses_voi_table, windowed
from mammocast.risk.settings import Preprocessing


@runtime_checkable
class Projector(Protocol):
    """A detector that can reduce a volume to one frame, its maximum suspicion projection."""

    card: ModelCard

    def project(self, volume: Mammogram) -> Frame: ...
    def with_engine(self, engine: Engine) -> Projector: ...


def load_projector(folder: Path, device: str) -> Projector:
    if not isinstance(model := load_model(folder, device), Projector):
        raise MammocastError(
            f"{model.card.name} cannot project volumes. Give a detector from `train detector`."
        )
    return model


@dataclass(frozen=True, slots=True)
class PreparedView:
    """One view as the risk model sees it. `is_mirrored` compares `pixels` with the upright picture."""

    image: Image
    pixels: Pixels16
    is_mirrored: bool


@dataclass(frozen=True)
class ViewReader:
    """Prepares a risk model's views. `refusal` says why an image must not be used, or gives None."""

    preprocessing: Preprocessing
    refusal: Callable[[Image], Note | None]
    projector: Projector | None = None

    def prepare(self, mammogram: Mammogram) -> PreparedView:
        """Raises `UnusableImageError` for a picture that would give a meaningless risk."""
        image, frame = mammogram.image, mammogram.frame
        if refusal := self.refusal(image):
            raise UnusableImageError(refusal.code, refusal)
        if not mammogram.field_is_known:
            raise UnusableImageError(
                PictureCode.UNKNOWN_FIELD,
                "the picture is padded with air, and risk needs its original size, which is unknown",
            )
        stated = mammogram.replaced_greyscale or frame.greyscale
        if mammogram.replaced_greyscale and uses_voi_table(image, stated):
            raise UnusableImageError(
                PictureCode.UNUSABLE_TABLE, "the file's VOI table hides the tissue, and risk needs that table"
            )
        if image.frames > 1:
            if not self.projector:
                raise UnusableImageError(
                    RefusalCode.KIND_REFUSED, "a volume, and the risk model's folder has no projector for it"
                )
            frame = self.projector.project(mammogram)
        # Left and right are settled after resizing, by the model's own rule.
        orientation = replace(mammogram.orientation, mirror=False)
        field = replace(frame, stored=orientation.cropped(frame.stored), greyscale=stated)
        unmirrored = orientation.turned(windowed(image, field))
        pixels, was_mirrored = resized_and_aligned(unmirrored, self.preprocessing)
        return PreparedView(image, pixels, was_mirrored != mammogram.orientation.mirror)
