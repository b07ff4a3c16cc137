"""Pictures for the report, hung as radiologists hang them: chest walls back to back."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image

from mammocast.exams.breast import resized
from mammocast.exams.exam import Laterality
from mammocast.exams.mammogram import Mammogram
from mammocast.exams.results import Box, Finding, ImageResult

_MAX_SIDE_PIXELS = 1600


@dataclass(frozen=True, slots=True)
class HungImage:
    """`boxes` are in the pixels of the hung image at full size, which is `columns` by `rows`."""

    result: ImageResult
    file_name: str
    rows: int
    columns: int
    frame: int
    boxes: tuple[tuple[Box, Finding], ...]


def hang(mammogram: Mammogram, result: ImageResult, path: Path) -> HungImage:
    """Save the picture as a JPEG. Of a volume, it is the slice with the best finding."""
    frame = result.findings[0].frame if result.findings else mammogram.frame.number
    picture, orientation = mammogram.picture_of(frame), mammogram.orientation
    if mammogram.image.laterality == Laterality.RIGHT:
        picture, orientation = np.fliplr(picture), replace(orientation, mirror=not orientation.mirror)
    rows, columns = picture.shape
    scale = min(1, _MAX_SIDE_PIXELS / max(rows, columns))
    small = resized(picture, max(round(rows * scale), 1), max(round(columns * scale), 1))
    PIL.Image.fromarray(np.rint(small * 255).astype(np.uint8)).save(path, quality=88)
    boxes = tuple((orientation.box_to_upright(one.box), one) for one in result.findings if one.frame == frame)
    return HungImage(result, path.name, rows, columns, frame, boxes)
