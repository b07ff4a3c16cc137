"""One decoded frame, and the limits on what is decoded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammocast.exams.codes import FileCode
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.pixels.codes import PictureCode
from mammocast.exams.pixels.greyscale import Greyscale, Stored

# The largest detectors have 28 million pixels, and thick breasts give about 200 slices.
MAX_PIXELS = 80_000_000
MAX_FRAMES = 1000
_MAX_COLOURED_SHARE = 0.001

# Says from a frame's number and its depth (its place along the volume, from 0) whether to decode it.
FrameFilter = Callable[[int, int], bool]


@dataclass(frozen=True, slots=True)
class Frame:
    """The stored pixels of one frame, with the rules for displaying them.

    `number` is the frame's place in the file, from 1, and `depth` its place along the volume, from 0.
    """

    stored: Stored
    greyscale: Greyscale
    number: int = 1
    depth: int = 0


def require_within_limits(rows: int, columns: int, frames: int) -> None:
    if not 0 < rows * columns <= MAX_PIXELS or not 0 < frames <= MAX_FRAMES:
        raise UnusableImageError(
            FileCode.OVER_LIMIT,
            f"{frames} frames of {rows} x {columns} pixels are outside the limits "
            f"({MAX_FRAMES:,} frames of {MAX_PIXELS:,} pixels)",
        )


def grey_channel(pixels: NDArray[Any]) -> Stored:
    """Grey pictures are often saved as RGB. Real colour means drawings, or no mammogram at all."""
    if pixels.ndim == 2:
        return pixels
    spread = np.ptp(pixels[::4, ::4, :3], axis=2)
    if (spread > 0.1 * pixels.max()).mean() > _MAX_COLOURED_SHARE:
        raise UnusableImageError(PictureCode.COLOUR, "a colour picture, not a plain mammogram")
    return pixels[..., 1]
