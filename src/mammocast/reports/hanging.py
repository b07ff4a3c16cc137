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
from mammocast.exams.pixels.frame import Frame
from mammocast.exams.pixels.greyscale import Greyscale
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.results import Assessment, Box, ExamResult, Finding, ImageResult
from mammocast.reports.one_scale import drawn_pixel_sizes_mm
from mammocast.reports.overlays import RISK_COLOURS, SALIENCY_COLOURS, Overlay
from mammocast.reports.stored_pixels import Tile, around_boxes, whole_frame

_MAX_SIDE_PIXELS = 2048
_MAX_SLICE_SIDE_PIXELS = 1200
_HANGING_ORDER = (("R CC", "L CC"), ("R MLO", "L MLO"))
_MARGIN_MM = 7
_JPEG_QUALITY = 80
_BAND_ROWS = 64
# The margins of the stored pixels round findings shrink until they take no more than this many JPEGs.
_ROOM_FOR_TILES = 1.0
# How many slices above and below a finding keep their stored pixels too.
_NEIGHBOURING_SLICES = 2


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
        breast: The box round the breast.
        greyscale: How the file was displayed.
        value_range: The least and greatest of the values that its window takes.
        tiles: Its stored pixels, as far as they are kept.
        pixel_mm: The size at which a pixel is drawn, which is a guess if the image has no spacing.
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
    tiles: tuple[Tile, ...] = ()
    pixel_mm: float = 1
    layers: tuple[Layer, ...] = ()
    risk_map: Overlay | None = None
    risk_weight: float = 0

    @property
    def boxes(self) -> tuple[tuple[Box, Finding], ...]:
        """The first detector's findings, each with its box in the hung image."""
        return _hung_boxes(self, self.result)

    @property
    def is_right(self) -> bool:
        """Whether it shows a right breast, which hangs with its chest wall on the right."""
        return self.result.image.laterality == Laterality.RIGHT


class Hanging(NamedTuple):
    """`rows` holds the 2D images and then the volumes, in pairs of views. `others` are repeats.

    `outline` is the box that holds every breast and finding, in millimetres from the middle of the picture's
    edge at the chest wall. `leading_layer` is the number of the detector to show first, which is the first
    that scored any image.
    """

    images: list[HungImage]
    rows: list[list[list[tuple[str, HungImage | None]]]]
    others: list[HungImage]
    outline: Box
    leading_layer: int = 0

    def window(self, hung: HungImage) -> Box:
        """The part to show. It has one size in millimetres in all views, so that they have one scale."""
        _, top, width, bottom = (edge / hung.pixel_mm for edge in self.outline)
        left = hung.columns - width if hung.is_right else 0
        return Box(left, hung.rows / 2 + top, left + width, hung.rows / 2 + bottom)


class Hanger:
    """Takes an exam's images while they are decoded, and keeps only what will be shown of them.

    That is a small picture of each image. For the report it is also every slice of a volume, and the stored
    pixels around the findings or, with `full_resolution`, all of them.
    """

    def __init__(self, *, for_report: bool = True, full_resolution: bool = False) -> None:
        self._for_report, self._full_resolution = for_report, full_resolution
        self._hung: dict[Image, HungImage] = {}

    def add(self, mammogram: Mammogram, results: Sequence[ImageResult]) -> None:
        """Keep an image, given each detector's result for it. A volume opens on its best finding's slice."""
        image, orientation = mammogram.image, mammogram.orientation
        is_right = image.laterality == Laterality.RIGHT
        orientation = replace(orientation, mirror=orientation.mirror != is_right)
        findings = [finding for result in results for finding in result.findings]
        first = findings[0].frame if findings else mammogram.frame.number
        saved, tiles = [], []
        for frame in _readable_frames(mammogram):
            if self._for_report or frame.number == first:
                jpeg = _small_picture(mammogram, frame)
                saved.append((frame.depth, frame.number, jpeg))
                if not self._for_report:
                    break
                tiles += self._tiles(frame, orientation, findings, _ROOM_FOR_TILES * len(jpeg))
        jpegs = {number: jpeg for _, number, jpeg in sorted(saved)}
        greyscale, stored = mammogram.frame.greyscale, mammogram.frame.stored
        low, high = sorted(greyscale.modality_values(np.array([stored.min(), stored.max()], float)).tolist())
        rows, columns = orientation.upright_shape
        top, _, bottom, depth = (edge * rows / len(mammogram.breast.mask) for edge in mammogram.breast.bounds)
        breast = Box(columns - depth, top, columns, bottom) if is_right else Box(0, top, depth, bottom)
        self._hung[image] = HungImage(
            ImageResult(image),
            jpegs,
            rows,
            columns,
            first,
            orientation,
            breast,
            greyscale,
            (low, high),
            tuple(tiles),
        )

    def _tiles(
        self, frame: Frame, orientation: Orientation, findings: Sequence[Finding], room_bytes: float
    ) -> list[Tile]:
        if self._full_resolution:
            return whole_frame(frame, orientation)
        near = (finding for finding in findings if abs(finding.frame - frame.number) <= _NEIGHBOURING_SLICES)
        boxes = [(orientation.box_to_upright(finding.box), finding.marked) for finding in near]
        return around_boxes(frame, orientation, boxes, room_bytes)

    def hanging(self, exam: ExamResult) -> Hanging:
        """A view's most suspicious image is hung; its others go below."""
        detections = exam.assessments_for("detection")
        sizes = drawn_pixel_sizes_mm({result.image: self._hung[result.image].rows for result in exam.images})
        finished = (
            replace(self._hung[one.image], result=one, pixel_mm=sizes[one.image]) for one in exam.images
        )
        images = [_with_overlays(hung, exam, detections) for hung in finished]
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
        others = [one for one in images if one not in first.values()]
        return Hanging(images, rows, others, _outline(images), leading)


def _small_picture(mammogram: Mammogram, frame: Frame) -> bytes:
    """The hung frame as a JPEG. It is cut to 8 bits first, which makes reducing it twice as fast."""
    image = mammogram.image
    picture = mammogram.upright(frame)[:, :: -1 if image.laterality == Laterality.RIGHT else 1]
    grey = np.empty(picture.shape, np.uint8)
    for top in range(0, len(grey), _BAND_ROWS):
        grey[top : top + _BAND_ROWS] = picture[top : top + _BAND_ROWS] * 255 + 0.5
    scale = min(1, (_MAX_SLICE_SIDE_PIXELS if image.frames > 1 else _MAX_SIDE_PIXELS) / max(grey.shape))
    rows, columns = (max(round(side * scale), 1) for side in grey.shape)
    small, jpeg = (
        PIL.Image.fromarray(grey).resize((columns, rows), PIL.Image.Resampling.BILINEAR),
        io.BytesIO(),
    )
    small.save(jpeg, "JPEG", quality=_JPEG_QUALITY)
    return jpeg.getvalue()


def _outline(images: Sequence[HungImage]) -> Box:
    """Fields of different sizes share their middle, since the breast is centred on the detector."""
    edges = [(0.0, 0.0, 0.0)]
    for hung in images:
        for box in (hung.breast, *(box for layer in hung.layers for box, _ in layer.boxes)):
            depth, middle, size = (
                hung.columns - box.x0 if hung.is_right else box.x1,
                hung.rows / 2,
                hung.pixel_mm,
            )
            top, bottom = max(box.y0 - _MARGIN_MM / size, 0), min(box.y1 + _MARGIN_MM / size, hung.rows)
            edges.append(((top - middle) * size, min(depth, hung.columns) * size, (bottom - middle) * size))
    tops, depths, bottoms = zip(*edges, strict=True)
    return Box(0, min(tops), max(depths) + _MARGIN_MM, max(bottoms))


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
