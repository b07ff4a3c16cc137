"""The pixels that Mirai was trained on: DCMTK's conversion to 16 bits, then Pillow's resizing.

They are not what a workstation shows. Window tags are ignored, as they were in training.
"""

import re

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image
from mammocast.exams.pixels.breast import resized
from mammocast.exams.pixels.frame import Frame
from mammocast.exams.pixels.greyscale import Greyscale, Values, Window, map_values
from mammocast.models.codes import RefusalCode
from mammocast.risk.settings import Preprocessing

WHITE = 65535
Pixels16 = NDArray[np.uint16]

_GENERAL_ELECTRIC = re.compile(r"\b(GE|GEMS|GEHC|GENERAL ELECTRIC)\b")
_C_VIEW_WINDOW = Window(540, 580)
_LARGEST_14_BIT_VALUE = 2**14 - 1


def windowed(image: Image, frame: Frame) -> Pixels16:
    """Convert a frame to 16 bits as Mirai's training did. Picture files must already be converted."""
    if image.is_dicom:
        return map_values(
            frame.stored, lambda levels: _window(image, frame.greyscale, levels).astype(np.uint16)
        )
    if frame.stored.dtype == np.uint8:
        raise UnusableImageError(RefusalCode.BIT_DEPTH, "an 8-bit picture; risk needs DICOM or a 16-bit PNG")
    if (brightest := frame.stored.max()) <= _LARGEST_14_BIT_VALUE:
        raise UnusableImageError(
            RefusalCode.BIT_DEPTH,
            f"a 16-bit picture whose values end at {brightest}; risk needs one windowed to the full range",
        )
    return frame.stored.astype(np.uint16, copy=False)


def uses_voi_table(image: Image, greyscale: Greyscale) -> bool:
    """Whether to window by the file's VOI table. In Mirai's training, only GE's images were."""
    return bool(greyscale.voi_table and _GENERAL_ELECTRIC.search(image.manufacturer))


def resized_and_aligned(pixels: Pixels16, preprocessing: Preprocessing) -> tuple[Pixels16, bool]:
    """Stretch to the model's size and put the chest wall on the right. Also says whether that mirrored it."""
    small = resized(pixels, preprocessing.rows, preprocessing.columns).astype(np.uint16)
    quarter = preprocessing.columns // 4
    is_brighter_on_left = small[:, :quarter].sum(dtype=np.int64) > small[:, -quarter:].sum(dtype=np.int64)
    return np.fliplr(small) if is_brighter_on_left else small, bool(is_brighter_on_left)


def standardised(pixels: NDArray[np.uint16], preprocessing: Preprocessing) -> Tensor:
    """Turn pixels of shape (view, row, column) into the encoder's input."""
    pictures = torch.from_numpy(np.array(pixels, np.float32, order="C"))[:, None]
    return pictures.sub_(preprocessing.mean).div_(preprocessing.standard_deviation)


def _window(image: Image, greyscale: Greyscale, levels: Values) -> Values:
    values = greyscale.modality_values(levels)
    table = greyscale.voi_table
    if table and uses_voi_table(image, greyscale):
        share = table.apply(values) / 2**table.bits
        # DCMTK's range is its last value less its first, plus one, in either direction.
        return np.clip(WHITE - share * (WHITE - 1) if greyscale.inverted else share * (WHITE + 1), 0, WHITE)

    low, high = float(values.min()), float(values.max())
    is_c_view = table and "C-View" in image.series_description
    window = _C_VIEW_WINDOW if is_c_view else Window((low + high + 1) / 2, high - low + 1)
    if greyscale.window_function == "SIGMOID":
        with np.errstate(over="ignore"):
            scaled = WHITE / (1 + np.exp(-4 * (values - window.centre) / window.width))
        return WHITE - scaled if greyscale.inverted else scaled
    return _linear(values, window, greyscale.inverted)


def _linear(values: Values, window: Window, inverted: bool) -> Values:
    """The standard's ramp in DCMTK's order of operations, which decides how some values truncate."""
    centre, width = window.centre - 0.5, window.width - 1
    start, span = (WHITE, -WHITE) if inverted else (0, WHITE)
    ramp = (start + span) - (centre / width + 0.5) * span + values * (span / width)
    return np.select([values <= centre - width / 2, values > centre + width / 2], [start, start + span], ramp)
