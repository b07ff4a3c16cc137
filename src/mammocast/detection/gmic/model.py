"""GMIC as a detector: one to five networks, whose probabilities and saliency maps are averaged."""

from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mammocast.detection.gmic.findings import salient_regions
from mammocast.detection.gmic.network import CELL_PIXELS, MALIGNANT, Outputs, empty_ensemble
from mammocast.detection.gmic.picture import NYU_SPACING_MM, Picture, in_nyu_form, too_coarse
from mammocast.detection.gmic.release import Architecture
from mammocast.detection.gmic.window import Window, place_window
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image, Laterality
from mammocast.exams.pixels.codes import PictureCode
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Box
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode, RefusalCode
from mammocast.models.detector import MAX_FINDINGS, Candidate, Detection, Detector
from mammocast.models.folder import parse_settings
from mammocast.nn.inference.devices import choose_engine
from mammocast.nn.inference.engine import Engine
from mammocast.nn.weights import load_weights
from mammocast.notes import Note

_NOTED_LOST_SHARE = 0.05
# No detector has fewer pixels along its longer side.
_FULL_RESOLUTION_PIXELS = 2000


def load(folder: Path, card: ModelCard, device: str) -> GmicDetector:
    networks = empty_ensemble(len(parse_settings(Architecture, card.architecture, folder).pooling_shares))
    load_weights(networks, folder, card)
    return GmicDetector(card, networks, choose_engine(device))


class GmicDetector(Detector):
    """An image's score is the mean malignant probability. Its findings come from the saliency map."""

    def __init__(self, card: ModelCard, networks: nn.ModuleList, engine: Engine) -> None:
        super().__init__(card)
        engine.prepare(networks)
        self.networks, self.engine = networks, engine

    @classmethod
    def from_weights(cls, card: ModelCard, weights: Mapping[str, Tensor], device: str) -> Self:
        networks = empty_ensemble(len(Architecture.model_validate(card.architecture).pooling_shares))
        networks.load_state_dict(weights, assign=True)
        return cls(card, networks, choose_engine(device))

    def on(self, device: str) -> Self:
        return self.with_engine(choose_engine(device))

    def with_engine(self, engine: Engine) -> Self:
        """A copy that runs on another device, or by the plain path."""
        return type(self)(self.card, deepcopy(self.networks), engine)

    def scoring_settings(self) -> object:
        return self.card, self.engine

    def refusal(self, image: Image) -> Note | None:
        if image.frames > 1:  # whichever kind a table calls it
            return Note(RefusalCode.KIND_REFUSED, f"{self.card.name} does not take volumes")
        return super().refusal(image) or too_coarse(image)

    def notes_for(self, images: Collection[Image]) -> Iterator[Note]:
        yield from super().notes_for(images)
        yield from self.engine.notes

    def find(self, mammogram: Mammogram) -> Detection:
        """The highest peak of the saliency map carries the image's score, and lower ones a share of it."""
        picture, window = framed(mammogram)
        outputs = self.outputs(window)
        score = float(np.mean([output.scores[MALIGNANT].item() for output in outputs]))
        saliency = torch.stack([output.saliency[MALIGNANT] for output in outputs]).mean(dim=0).numpy()
        if not np.isfinite(score + saliency.sum()):
            raise UnusableImageError(RefusalCode.NOT_FINITE, f"{self.card.name} gave no finite score")

        def upright(box: Box) -> Box:
            return mammogram.orientation.box_to_upright(picture.box_to_stored(box))

        def from_cells(box: Box) -> Box:
            edges = np.multiply(box, CELL_PIXELS) + window.box[:2] * 2
            return upright(Box(*edges.clip(0, picture.pixels.shape[::-1] * 2)))

        regions = islice(salient_regions(saliency, _tissue_cells(window)), MAX_FINDINGS)
        candidates = [Candidate(from_cells(box), score * share) for box, share in regions]
        return Detection(
            candidates, saliency, upright(window.box), [*_notes(mammogram.image, picture, window)]
        )

    def outputs(self, window: Window) -> list[Outputs]:
        """What each network makes of the window."""
        (batch,) = self.engine.batches([torch.from_numpy(window.standardised())[None, None]])

        @torch.inference_mode()
        def run(network: nn.Module) -> Outputs:
            return network(batch, self.engine)

        return list(self.engine.each(run, self.networks))


def framed(mammogram: Mammogram) -> tuple[Picture, Window]:
    """The picture in NYU's form, and the window of it that the networks see."""
    picture, image = in_nyu_form(mammogram), mammogram.image
    is_mirrored = image.laterality == Laterality.RIGHT
    return picture, place_window(picture.pixels, image.view, is_mirrored, picture.interior)


def _tissue_cells(window: Window) -> NDArray[np.bool_]:
    """The cells whose centre is tissue, so that no finding lies in the air or beyond the picture."""
    is_tissue = window.pixels[CELL_PIXELS // 2 :: CELL_PIXELS, CELL_PIXELS // 2 :: CELL_PIXELS] > 0
    if not is_tissue.any():
        raise UnusableImageError(PictureCode.BLANK, "GMIC's window holds none of the breast")
    return is_tissue


def _notes(image: Image, picture: Picture, window: Window) -> Iterator[Note]:
    if picture.changes:
        changes = ", ".join(picture.changes)
        yield Note(ModelCode.PICTURE_CONVERTED, f"brought to the form that GMIC learned from ({changes})")
    if not image.pixel_spacing_mm and max(image.rows, image.columns) < _FULL_RESOLUTION_PIXELS:
        yield Note(
            ModelCode.LOW_RESOLUTION,
            f"small, and without a pixel spacing; GMIC took its pixels for {NYU_SPACING_MM} mm",
        )
    if window.lost_share > _NOTED_LOST_SHARE:
        yield Note(
            ModelCode.TISSUE_UNSEEN, f"over {_NOTED_LOST_SHARE:.0%} of the breast lies outside GMIC's window"
        )
