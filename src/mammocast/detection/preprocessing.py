"""From an upright picture to the detector's input, and boxes between the two."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammocast.detection.settings import Preprocessing
from mammocast.exams.pixels.breast import Brightness, resized
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Box

# A strip that is far wider than high would otherwise be enlarged without bound.
_MAX_WIDTH_TO_HEIGHT = 2
# The densest tissue is 1, so this leaves room for calcifications and clips.
MAX_BRIGHTNESS = 1.25


@dataclass(frozen=True, slots=True)
class Crop:
    """Where the breast lies in the resized picture. One crop serves all slices of a volume."""

    mammogram: Mammogram
    rows: int
    columns: int
    top: int
    left: int
    mask: NDArray[np.bool_]

    @classmethod
    def around_breast(cls, mammogram: Mammogram, preprocessing: Preprocessing) -> Crop:
        height, width = mammogram.picture.shape
        scale = preprocessing.height_pixels / max(height, width / _MAX_WIDTH_TO_HEIGHT)
        rows, columns = max(round(height * scale), 8), max(round(width * scale), 8)
        mask = resized(mammogram.breast.mask.astype(np.float32), rows, columns) > 0.5
        ys, xs = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        return cls(
            mammogram, rows, columns, int(ys[0]), int(xs[0]), mask[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
        )

    def apply(self, picture: Brightness) -> Brightness:
        """Resize, crop and scale a picture, so that air and labels are 0 and the densest tissue about 1."""
        air, dense = self.mammogram.breast.air_brightness, self.mammogram.breast.dense_brightness
        return np.clip((self.resample(picture) - air) / (dense - air), 0, MAX_BRIGHTNESS) * self.mask

    def resample(self, picture: Brightness) -> Brightness:
        rows, columns = self.mask.shape
        return resized(picture, self.rows, self.columns)[self.top :, self.left :][:rows, :columns]

    def enlarged(self, labels: NDArray[np.int16], outside: int) -> NDArray[np.int16]:
        """Enlarge a map of labels from the crop's pixels to the upright picture's, without blending them."""
        whole = np.full((self.rows, self.columns), outside, labels.dtype)
        whole[self.top :, self.left :][: labels.shape[0], : labels.shape[1]] = labels
        ys, xs = (
            (2 * np.arange(large) + 1) * small // (2 * large)
            for small, large in zip(whole.shape, self.mammogram.picture.shape, strict=True)
        )
        return whole[np.ix_(ys, xs)]

    def box_from_stored(self, stored: Box) -> Box:
        upright = np.array(self.mammogram.orientation.box_to_upright(stored))
        return Box(*(upright * self._scale - self._offset).tolist())

    def box_to_upright(self, box: Box) -> Box:
        return Box(*((np.array(box) + self._offset) / self._scale).tolist())

    @property
    def _scale(self) -> NDArray[np.float64]:
        height, width = self.mammogram.picture.shape
        return np.array([self.columns / width, self.rows / height] * 2)

    @property
    def _offset(self) -> NDArray[np.float64]:
        return np.array([self.left, self.top] * 2, np.float64)


def reduced(picture: Brightness, scale: float) -> tuple[Brightness, Tensor]:
    """The coarse copy of a picture, and the factors that take a box in it back to the picture."""
    rows, columns = (max(round(length * scale), 1) for length in picture.shape)
    factors = torch.tensor([picture.shape[1] / columns, picture.shape[0] / rows] * 2)
    return resized(picture, rows, columns), factors


def as_batch(pictures: list[Brightness]) -> Tensor:
    """Pad with air to one size, a multiple of the backbone's stride, and centre as ImageNet is."""
    rows, columns = (-(-max(picture.shape[axis] for picture in pictures) // 32) * 32 for axis in (0, 1))
    batch = np.zeros((len(pictures), 1, rows, columns), np.float32)
    for slot, picture in zip(batch, pictures, strict=True):
        slot[0, : picture.shape[0], : picture.shape[1]] = picture
    return torch.from_numpy((batch - 0.5) * 4)
