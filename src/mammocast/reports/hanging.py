"""Pictures for the report, hung as radiologists hang them: chest walls back to back."""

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
from mammocast.exams.results import Box, Finding, ImageResult

_MAX_SIDE_PIXELS = 1600
_MAX_SLICE_SIDE_PIXELS = 1200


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


def _scored_slices_first(mammogram: Mammogram) -> Iterator[tuple[Frame, Brightness]]:
    inner = mammogram.inner_depths
    yield from mammogram.slices(inner)
    if outer := set(range(mammogram.image.frames)).difference(inner):
        yield from mammogram.slices(outer)
