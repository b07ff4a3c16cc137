"""A phantom tomosynthesis view. Layers of tissue lie apart in its slices, and overlap in its 2D image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.exams.exam import View
from mammocast.exams.results import Box
from mammocast.phantom.breast import Anatomy, Outline
from mammocast.phantom.dicom import stored_values
from mammocast.phantom.lesions import PlannedLesion

_LAYERS = 8
_BULK_MM = 12
_LESION_CONTRAST = 0.7


class Volume(NamedTuple):
    """Stored values. The lesion is sharpest in `frame`, counted from 1."""

    slices: NDArray[np.uint16]
    synthetic: NDArray[np.uint16]
    box: Box | None
    frame: int


def render_volume(
    rng: np.random.Generator,
    anatomy: Anatomy,
    view: View,
    rows: int,
    count: int,
    lesion: PlannedLesion | None,
) -> Volume:
    outline = Outline(rng, anatomy, view, rows)
    layers = np.stack([outline.tissue() for _ in range(_LAYERS)])
    bulk = ndimage.gaussian_filter(layers.mean(axis=0), _BULK_MM / outline.pixel_mm)
    layers -= bulk
    bulk += outline.muscle()
    lump = np.zeros_like(bulk)
    box = outline.add_lesion(lump, lesion)
    lump *= _LESION_CONTRAST
    lesion_at = int(rng.uniform(0.25, 0.75) * count)

    slices = np.empty((count, *outline.shape), np.uint16)
    for at in range(count):
        focus = np.exp(-((np.arange(_LAYERS) + 0.5 - (at + 0.5) * _LAYERS / count) ** 2)).astype(np.float32)
        in_focus = np.tensordot(focus / np.linalg.norm(focus), layers, 1)
        sharpness = float(np.exp(-(((at - lesion_at) * _LAYERS / count) ** 2)))
        slices[at] = stored_values(outline.exposed(bulk + in_focus + sharpness * lump))
    # Independent layers add up as the square root of their number, and the lesion is in only one.
    overlapped = bulk + (layers.sum(axis=0) + lump) / _LAYERS**0.5
    return Volume(slices, stored_values(outline.exposed(overlapped)), box, lesion_at + 1)
