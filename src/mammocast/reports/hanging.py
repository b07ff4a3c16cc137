"""Pictures for the report, hung as radiologists hang them: chest walls back to back."""

import base64
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image

from mammocast.errors import UnusableImageError
from mammocast.exams.breast import Brightness, resized
from mammocast.exams.exam import Laterality
from mammocast.exams.frame import Frame
from mammocast.exams.mammogram import Mammogram
from mammocast.exams.results import Box, Finding, ImageResult, RiskView

_MAX_SIDE_PIXELS = 1600
_MAX_SLICE_SIDE_PIXELS = 1200
# Red, green, blue and opacity, from cold to hot. Unlike the colours of boxes.
_RISK_COLOURS = ((130, 215, 255), (40, 40, 90), (220, 170, 120), (0, 80, 165))


@dataclass(frozen=True, slots=True)
class HungImage:
    """`boxes` are in the pixels of the hung image at full size, which is `columns` by `rows`.

    `files` names each frame's picture, in the order of depth. `frame` is the one to show first.
    """

    result: ImageResult
    files: dict[int, str]
    rows: int
    columns: int
    frame: int
    boxes: tuple[tuple[Box, Finding], ...]
    risk_map: str = ""
    risk_weight: float = 0


def hang(mammogram: Mammogram, result: ImageResult, stem: Path) -> HungImage:
    """Save each frame as a JPEG. A volume opens on the slice with its best finding."""
    image, orientation = mammogram.image, mammogram.orientation
    is_right = image.laterality == Laterality.RIGHT
    orientation = replace(orientation, mirror=orientation.mirror != is_right)
    rows, columns = orientation.upright_shape
    scale = min(1, (_MAX_SLICE_SIDE_PIXELS if image.frames > 1 else _MAX_SIDE_PIXELS) / max(rows, columns))
    saved = []
    # An outer slice that cannot be decoded took no part in the score, and must not stop the run.
    with suppress(UnusableImageError):
        for frame, picture in _scored_slices_first(mammogram):
            small = resized(picture, max(round(rows * scale), 1), max(round(columns * scale), 1))
            path = stem.with_name(f"{stem.name}-{frame.number}.jpg")
            grey = np.rint(small[:, :: -1 if is_right else 1] * 255).astype(np.uint8)
            PIL.Image.fromarray(grey).save(path, quality=88)
            saved.append((frame.depth, frame.number, path.name))
    first = result.findings[0].frame if result.findings else mammogram.frame.number
    boxes = tuple((orientation.box_to_upright(one.box), one) for one in result.findings)
    return HungImage(result, {number: name for _, number, name in sorted(saved)}, rows, columns, first, boxes)


def with_risk_map(hung: HungImage, view: RiskView) -> HungImage:
    """A colour layer that is clear where nothing raised the risk. The browser enlarges it smoothly."""
    heat = view.heat[:, :: -1 if view.image.laterality == Laterality.RIGHT else 1]
    levels = np.arange(256)
    palette = np.stack([np.interp(levels, (0, 110, 255), stops) for stops in _RISK_COLOURS], axis=1)
    png = io.BytesIO()
    PIL.Image.fromarray(palette.astype(np.uint8)[heat]).save(png, "PNG")
    address = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return replace(hung, risk_map=address, risk_weight=view.weight)


def _scored_slices_first(mammogram: Mammogram) -> Iterator[tuple[Frame, Brightness]]:
    inner = mammogram.inner_depths
    yield from mammogram.slices(inner)
    if outer := set(range(mammogram.image.frames)).difference(inner):
        yield from mammogram.slices(outer)
