"""Pictures for the reports, hung as radiologists hang them: chest walls back to back."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import PIL.Image

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image, Laterality
from mammocast.exams.pixels.breast import resized
from mammocast.exams.pixels.frame import Frame
from mammocast.exams.pixels.greyscale import Greyscale
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.results import Assessment, Box, ExamResult, Finding, ImageResult
from mammocast.reports.overlays import RISK_COLOURS, SALIENCY_COLOURS, Overlay

_MAX_SIDE_PIXELS = 2048
_MAX_SLICE_SIDE_PIXELS = 1200
_HANGING_ORDER = (("R CC", "L CC"), ("R MLO", "L MLO"))
_MARGIN = 0.03


class Layer(NamedTuple):
    """What one detector shows on a hung image. Without a `score`, `refusal` says why it has none."""

    score: float | None
    refusal: str
    boxes: tuple[tuple[Box, Finding], ...]
    saliency: Overlay | None


@dataclass(frozen=True, slots=True)
class HungImage:
    """An image as it is shown. Boxes and overlays are in its pixels at full size, `columns` by `rows`.

    Attributes:
        result: The image, with the first detector's score and findings.
        jpegs: A small picture of each frame, in the order of depth.
        frame: The frame to show first.
        orientation: The way from the file's stored pixels to the hung ones.
        breast: The breast's box with the chest wall on the left, in shares of the picture's height.
        greyscale: How the file was displayed.
        value_range: The least and greatest of the values that its window takes.
        layers: What each detector shows on it, in the order of the detectors.
        risk_map: Where in it the risk comes from.
        risk_weight: Its share in the risk.
    """

    result: ImageResult
    jpegs: dict[int, bytes]
    rows: int
    columns: int
    frame: int
    orientation: Orientation
    breast: Box
    greyscale: Greyscale
    value_range: tuple[float, float]
    layers: tuple[Layer, ...] = ()
    risk_map: Overlay | None = None
    risk_weight: float = 0

    @property
    def boxes(self) -> tuple[tuple[Box, Finding], ...]:
        """The first detector's findings, each with its box in the hung image."""
        return _hung_boxes(self, self.result)


class Hanging(NamedTuple):
    """`rows` holds the 2D images and then the volumes, in pairs of views. `others` are repeats.

    `outline` is the box, like a `HungImage.breast`, that holds every breast. `leading_layer` is the number
    of the detector to show first, which is the first that scored any image.
    """

    images: list[HungImage]
    rows: list[list[list[tuple[str, HungImage | None]]]]
    others: list[HungImage]
    outline: Box
    leading_layer: int = 0

    def window(self, hung: HungImage) -> Box:
        """The part to show. It is alike in all views, so that the breasts keep their sizes."""
        _, top, width, bottom = (edge * hung.rows for edge in self.outline)
        left = hung.columns - width if hung.result.image.laterality == Laterality.RIGHT else 0
        return Box(left, top, left + width, bottom)


class Hanger:
    """Takes an exam's images while they are decoded, and keeps only small pictures of them."""

    def __init__(self, *, all_slices: bool = True) -> None:
        self._all_slices = all_slices
        self._hung: dict[Image, HungImage] = {}

    def add(self, mammogram: Mammogram, result: ImageResult) -> None:
        """A volume opens on the slice with its best finding."""
        image, orientation = mammogram.image, mammogram.orientation
        is_right = image.laterality == Laterality.RIGHT
        orientation = replace(orientation, mirror=orientation.mirror != is_right)
        rows, columns = orientation.upright_shape
        scale = min(
            1, (_MAX_SLICE_SIDE_PIXELS if image.frames > 1 else _MAX_SIDE_PIXELS) / max(rows, columns)
        )
        first = result.findings[0].frame if result.findings else mammogram.frame.number
        saved = []
        for frame in _readable_frames(mammogram):
            if self._all_slices or frame.number == first:
                size = max(round(rows * scale), 1), max(round(columns * scale), 1)
                small = resized(mammogram.upright(frame), *size)[:, :: -1 if is_right else 1]
                jpeg = io.BytesIO()
                PIL.Image.fromarray(np.rint(small * 255).astype(np.uint8)).save(jpeg, "JPEG", quality=88)
                saved.append((frame.depth, frame.number, jpeg.getvalue()))
                if not self._all_slices:
                    break
        jpegs = {number: jpeg for _, number, jpeg in sorted(saved)}
        ys, xs = np.nonzero(mask := mammogram.breast.mask)
        breast = Box(*(np.array([0, ys.min(), xs.max() + 1, ys.max() + 1]) / len(mask)).tolist())
        greyscale, stored = mammogram.frame.greyscale, mammogram.frame.stored
        low, high = sorted(greyscale.modality_values(np.array([stored.min(), stored.max()], float)).tolist())
        self._hung[image] = HungImage(
            result, jpegs, rows, columns, first, orientation, breast, greyscale, (low, high)
        )

    def hanging(self, exam: ExamResult) -> Hanging:
        """A view's most suspicious image is hung; its others go below."""
        detections = exam.assessments_for("detection")
        images = [_with_overlays(self._hung[result.image], exam, detections) for result in exam.images]
        leading = next((at for at, assessment in enumerate(detections) if assessment.images), 0)
        if detections:
            images.sort(key=lambda hung: -(hung.layers[leading].score or 0))
        first = {(one.result.image.frames > 1, one.result.image.label): one for one in reversed(images)}
        rows = [
            [
                [(label, first.get((is_volume, label))) for label in pair]
                for pair in _HANGING_ORDER
                if any((is_volume, label) in first for label in pair)
            ]
            for is_volume in sorted({is_volume for is_volume, _ in first})
        ]
        _, tops, widths, bottoms = zip(*([one.breast for one in images] or [Box(0, 0, 1, 1)]), strict=True)
        outline = Box(0, max(min(tops) - _MARGIN, 0), max(widths) + _MARGIN, min(max(bottoms) + _MARGIN, 1))
        return Hanging(images, rows, [one for one in images if one not in first.values()], outline, leading)


def _with_overlays(hung: HungImage, exam: ExamResult, detections: Sequence[Assessment]) -> HungImage:
    image = hung.result.image
    hung = replace(hung, layers=tuple(_layer(hung, assessment) for assessment in detections))
    if view := next((view for view in (exam.risk.views if exam.risk else ()) if view.image == image), None):
        whole = Box(0, 0, hung.columns, hung.rows)
        risk_map = Overlay.of(view.heat, image.laterality, whole, RISK_COLOURS)
        return replace(hung, risk_map=risk_map, risk_weight=view.weight)
    return hung


def _layer(hung: HungImage, assessment: Assessment) -> Layer:
    image = hung.result.image
    result = next((result for result in assessment.images if result.image == image), ImageResult(image))
    refusal = next((file.reason for file in assessment.refused if file.source == image.source), "")
    overlay = None
    if saliency := result.saliency:
        box = hung.orientation.box_to_upright(saliency.box)
        overlay = Overlay.of(saliency.heat, image.laterality, box, SALIENCY_COLOURS)
    return Layer(result.score, refusal, _hung_boxes(hung, result), overlay)


def _hung_boxes(hung: HungImage, result: ImageResult) -> tuple[tuple[Box, Finding], ...]:
    return tuple((hung.orientation.box_to_upright(finding.box), finding) for finding in result.findings)


def _readable_frames(mammogram: Mammogram) -> Iterator[Frame]:
    """A slice that cannot be decoded took no part in the score, and must not stop the run."""
    inner = mammogram.inner_depths
    yield mammogram.frame
    for depths in (set(inner), set(range(mammogram.image.frames)).difference(inner)):
        if others := depths - {mammogram.frame.depth}:
            with suppress(UnusableImageError):
                yield from mammogram.frames(others)
