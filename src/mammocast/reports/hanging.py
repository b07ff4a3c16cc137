"""Pictures for the reports, hung as radiologists hang them: chest walls back to back."""

import base64
import io
from collections.abc import Iterator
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
from mammocast.exams.results import Box, ExamResult, Finding, ImageResult, RiskView

_MAX_SIDE_PIXELS = 2048
_MAX_SLICE_SIDE_PIXELS = 1200
_HANGING_ORDER = (("R CC", "L CC"), ("R MLO", "L MLO"))
_MARGIN = 0.03
# Red, green, blue and opacity, from cold to hot. Unlike the colours of boxes.
_RISK_COLOURS = ((130, 215, 255), (40, 40, 90), (220, 170, 120), (0, 80, 165))


@dataclass(frozen=True, slots=True)
class HungImage:
    """`boxes` are in the pixels of the hung image at full size, which is `columns` by `rows`.

    `jpegs` holds each frame's picture, in the order of depth. `frame` is the one to show first.
    `breast` is its box with the chest wall on the left, in shares of the picture's height.
    `greyscale` is how the file was displayed, and `value_range` spans the values that its window takes.
    """

    result: ImageResult
    jpegs: dict[int, bytes]
    rows: int
    columns: int
    frame: int
    boxes: tuple[tuple[Box, Finding], ...]
    breast: Box
    greyscale: Greyscale
    value_range: tuple[float, float]
    risk_map: str = ""
    risk_weight: float = 0


class Hanging(NamedTuple):
    """`rows` holds the 2D images and then the volumes, in pairs of views. `others` are repeats.

    `outline` is the box, like a `HungImage.breast`, that holds every breast.
    """

    images: list[HungImage]
    rows: list[list[list[tuple[str, HungImage | None]]]]
    others: list[HungImage]
    outline: Box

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
        boxes = tuple((orientation.box_to_upright(one.box), one) for one in result.findings)
        ys, xs = np.nonzero(mask := mammogram.breast.mask)
        breast = Box(*(np.array([0, ys.min(), xs.max() + 1, ys.max() + 1]) / len(mask)).tolist())
        greyscale, stored = mammogram.frame.greyscale, mammogram.frame.stored
        low, high = sorted(greyscale.modality_values(np.array([stored.min(), stored.max()], float)).tolist())
        self._hung[image] = HungImage(
            result, jpegs, rows, columns, first, boxes, breast, greyscale, (low, high)
        )

    def hanging(self, exam: ExamResult) -> Hanging:
        """A view's most suspicious image is hung; its others go below."""
        hung = dict(self._hung)
        for view in exam.risk.views if exam.risk else ():
            hung[view.image] = _with_risk_map(hung[view.image], view)
        images = [hung[result.image] for result in sorted(exam.images, key=lambda one: -(one.score or 0))]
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
        return Hanging(images, rows, [one for one in images if one not in first.values()], outline)


def _with_risk_map(hung: HungImage, view: RiskView) -> HungImage:
    """A colour layer that is clear where nothing raised the risk. The browser enlarges it smoothly."""
    heat = view.heat[:, :: -1 if view.image.laterality == Laterality.RIGHT else 1]
    levels = np.arange(256)
    palette = np.stack([np.interp(levels, (0, 110, 255), stops) for stops in _RISK_COLOURS], axis=1)
    png = io.BytesIO()
    PIL.Image.fromarray(palette.astype(np.uint8)[heat]).save(png, "PNG")
    address = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return replace(hung, risk_map=address, risk_weight=view.weight)


def _readable_frames(mammogram: Mammogram) -> Iterator[Frame]:
    """A slice that cannot be decoded took no part in the score, and must not stop the run."""
    inner = mammogram.inner_depths
    yield mammogram.frame
    for depths in (set(inner), set(range(mammogram.image.frames)).difference(inner)):
        if others := depths - {mammogram.frame.depth}:
            with suppress(UnusableImageError):
                yield from mammogram.frames(others)
