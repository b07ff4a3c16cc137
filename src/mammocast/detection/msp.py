"""Maximum suspicion projection: one picture of a volume, with each suspicious region from its best slice."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.ops import nms

from mammocast.detection.network import RetinaNet
from mammocast.detection.preprocessing import Crop
from mammocast.detection.search import SAME_LESION_IOU, Boxes, find_boxes
from mammocast.exams.pixels.breast import Brightness
from mammocast.exams.pixels.frame import Frame
from mammocast.exams.reading import read_frames
from mammocast.exams.results import Box
from mammocast.nn.inference.engine import Engine

SENSITIVITY = 0.99


class Projection(NamedTuple):
    """One picture of a volume. `frames` holds the number of the frame that each pixel came from."""

    picture: Brightness
    frames: NDArray[np.int16]

    @classmethod
    def of_centre(cls, crop: Crop) -> Projection:
        picture = crop.apply(crop.mammogram.picture)
        return cls(picture, np.full(picture.shape, crop.mammogram.frame.number, np.int16))

    def frame_at(self, box: Box) -> int:
        x, y = box.centre
        rows, columns = self.frames.shape
        return int(self.frames[min(int(y), rows - 1), min(int(x), columns - 1)])

    def as_frame(self, crop: Crop) -> Frame:
        """Assemble the same projection at full size, from the frames' stored values."""
        mammogram, centre = crop.mammogram, crop.mammogram.frame
        sources = crop.enlarged(self.frames, outside=centre.number)
        stored, wanted = centre.stored.copy(), np.unique(self.frames)
        upright = mammogram.orientation.upright
        frames = read_frames(mammogram.image, lambda number, _depth: number in wanted)
        for frame in map(mammogram.mended, frames):
            np.copyto(upright(stored), upright(frame.stored), where=sources == frame.number)
        return replace(centre, stored=stored)


ScoredSlice = tuple[int, Brightness, Boxes]


def scored_slices(maker: RetinaNet, crop: Crop, engine: Engine, threshold: float) -> Iterator[ScoredSlice]:
    """Find the boxes in each inner slice. Only a few slices are in memory at a time."""

    def scored(frame: Frame) -> ScoredSlice:
        picture = crop.apply(crop.mammogram.upright(frame))
        found = find_boxes([maker], picture, engine, both_flips=False, is_wanted=lambda its: its >= threshold)
        return frame.number, picture, found

    return engine.each(scored, crop.mammogram.frames(crop.mammogram.inner_depths))


def project(centre: Projection, slices: Iterable[ScoredSlice], threshold: float) -> Projection:
    """Paste each suspicious box over the centre slice. Only those patches are held, never the volume."""
    corners, scores, patches = [], [], []
    for number, picture, found in slices:
        for box, score in zip(found.corners.tolist(), found.scores.tolist(), strict=True):
            if score >= threshold:
                region = np.s_[int(box[1]) : math.ceil(box[3]), int(box[0]) : math.ceil(box[2])]
                corners.append(box)
                scores.append(score)
                patches.append((number, region, picture[region].copy()))
    result = Projection(centre.picture.copy(), centre.frames.copy())
    kept = nms(torch.tensor(corners).reshape(-1, 4), torch.tensor(scores), SAME_LESION_IOU)
    for index in reversed(kept.tolist()):  # where patches overlap, the more suspicious lies on top
        number, region, patch = patches[index]
        result.picture[region], result.frames[region] = patch, number
    return result


def projection_of(crop: Crop, maker: RetinaNet, threshold: float, engine: Engine) -> Projection:
    """Project a volume. A 2D image is returned as it is."""
    centre = Projection.of_centre(crop)
    is_volume = crop.mammogram.image.frames > 1
    return project(centre, scored_slices(maker, crop, engine, threshold), threshold) if is_volume else centre
