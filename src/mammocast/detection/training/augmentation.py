"""Random views of a training picture."""

from dataclasses import dataclass, replace

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.datasets.boxes import Lesion
from mammocast.detection.preprocessing import MAX_BRIGHTNESS
from mammocast.detection.training.examples import outline
from mammocast.detection.training.presets import Sampling
from mammocast.exams.pixels.breast import Brightness
from mammocast.exams.results import Box

_MAX_TILT = np.radians(25)


@dataclass(frozen=True, slots=True)
class Warp:
    """A turn, zoom and flip that takes `centre` to the middle of a picture of `size` (x, y)."""

    matrix: NDArray[np.float64]
    centre: NDArray[np.float64]
    size: tuple[int, int]

    @classmethod
    def turned(
        cls, rng: np.random.Generator, centre: tuple[float, float], side: int, zoom: float, stretch: float = 0
    ) -> Warp:
        """A square at any angle, in either flip."""
        rotation = _rotation(rng.uniform(0, 2 * np.pi))
        return cls(rotation @ _zoom_and_flips(rng, zoom, stretch, True), np.array(centre), (side, side))

    @classmethod
    def upright(
        cls, rng: np.random.Generator, centre: tuple[float, float], side: int, sampling: Sampling
    ) -> Warp:
        """A square that is flipped and zoomed, but not turned."""
        matrix = _zoom_and_flips(rng, sampling.zoom, sampling.stretch, sampling.mirror)
        return cls(matrix, np.array(centre), (side, side))

    @classmethod
    def whole(cls, rng: np.random.Generator, shape: tuple[int, ...], sampling: Sampling) -> Warp:
        """Flips and a zoom that keep all of the picture."""
        warp = cls.upright(rng, (shape[1] / 2, shape[0] / 2), 0, sampling)
        width, height = np.abs(warp.matrix @ shape[::-1]).round().astype(int).tolist()
        return replace(warp, size=(width, height))

    @classmethod
    def onto_canvas(
        cls,
        rng: np.random.Generator,
        shape: tuple[int, ...],
        canvas: tuple[int, int],
        sampling: Sampling,
        kept: Box | None,
    ) -> Warp:
        """Place a picture on a canvas of (rows, columns), which may cut off any part but the box `kept`."""
        size, middle = np.array(canvas[::-1]), np.array(shape[::-1]) / 2
        matrix = _zoom_and_flips(rng, sampling.zoom, sampling.stretch, sampling.mirror)
        if rng.random() < 0.5:
            matrix = _rotation(rng.uniform(-_MAX_TILT, _MAX_TILT)) @ matrix
        if kept:
            half = np.abs(matrix) @ [kept.x1 - kept.x0, kept.y1 - kept.y0] / 2
            shrinking = min(1, (size / 2 / np.maximum(half, 1)).min())
            matrix, half = shrinking * matrix, shrinking * half
        # Half the time the picture's edge lies on the canvas's, as it does when an image is scored.
        shift = rng.uniform(-2, 2, 2).clip(-1, 1) * (np.abs(matrix) @ middle - size / 2)
        if kept:
            place, room = matrix @ (kept.centre - middle), size / 2 - half
            shift = shift.clip(place - room, place + room)
        return cls(matrix, middle + np.linalg.solve(matrix, shift), (canvas[1], canvas[0]))

    def picture(self, picture: Brightness) -> Brightness:
        inverse = np.linalg.inv(self.matrix)
        shift = self.centre - inverse @ (np.array(self.size) / 2)
        coefficients = np.column_stack([inverse, shift]).ravel().tolist()
        warped = PIL.Image.fromarray(picture).transform(
            self.size, PIL.Image.Transform.AFFINE, coefficients, PIL.Image.Resampling.BILINEAR
        )
        return np.asarray(warped)

    def box(self, box: Box) -> Box:
        """Warp the ellipse that a box holds, and return the box round it. Its corners would be too loose."""
        centre = self.matrix @ (np.array(box.centre) - self.centre) + np.array(self.size) / 2
        half = np.linalg.norm(self.matrix * [(box.x1 - box.x0) / 2, (box.y1 - box.y0) / 2], axis=1)
        return Box(*(centre - half).tolist(), *(centre + half).tolist())


def _rotation(angle: float) -> NDArray[np.float64]:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _zoom_and_flips(
    rng: np.random.Generator, zoom: float, stretch: float, mirror: bool
) -> NDArray[np.float64]:
    across = (1 + rng.uniform(-stretch, stretch)) * (rng.choice([-1, 1]) if mirror else 1)
    return rng.uniform(1 - zoom, 1 + zoom) * np.diag([across, rng.choice([-1, 1])])


def point_in_lesion(rng: np.random.Generator, lesion: Lesion, picture: Brightness) -> tuple[float, float]:
    y, x = divmod(int(rng.choice(np.flatnonzero(outline(lesion, picture.shape)))), picture.shape[1])
    return x + rng.random(), y + rng.random()


def point_in_breast(rng: np.random.Generator, picture: Brightness) -> tuple[float, float]:
    """Draw a point of the breast. Bright tissue is likelier, since it is mistaken for lesions."""
    weights = np.cumsum(picture[::4, ::4], dtype=np.float64)
    y, x = np.unravel_index(np.searchsorted(weights, rng.random() * weights[-1]), picture[::4, ::4].shape)
    return 4 * (float(x) + rng.random()), 4 * (float(y) + rng.random())


def vary_contrast(rng: np.random.Generator, picture: Brightness, strength: float) -> Brightness:
    """Imitate other devices and windows, so that no data set is known by its sharpness or its tones.

    Digital processing boosts local contrast and darkens fat, and film does neither.
    """
    if not strength:
        return picture
    tissue = (picture > 0).astype(np.float32)
    if rng.random() < 0.5:
        reach = int(rng.integers(5, 40))
        local_mean = ndimage.uniform_filter(picture, reach) / (ndimage.uniform_filter(tissue, reach) + 1e-3)
        picture = picture + strength * rng.uniform(0, 1.5) * (picture - local_mean) * tissue
    if rng.random() < 0.5:  # a negative amount blurs, and a positive one sharpens
        picture = picture + strength * rng.uniform(-1, 1.5) * (picture - ndimage.uniform_filter(picture, 3))
    if rng.random() < 0.25:
        picture = picture + strength * rng.uniform(0, 0.04) * (rng.random(picture.shape, np.float32) - 0.5)
    if rng.random() < 0.3:  # a narrow window, in which fat is nearly black
        black = strength * rng.uniform(0, 0.3)
        picture = np.maximum((picture - black) / (1 - black), 0.2 * picture)
    gamma, gain = np.exp(strength * rng.uniform([-0.4, -0.2], [0.7, 0.2])).tolist()
    varied: Brightness = np.minimum(np.maximum(picture, 1e-4) ** gamma * gain, MAX_BRIGHTNESS) * tissue
    if rng.random() < 0.15:  # air that is not quite black is taken for breast, and is not removed
        varied = np.maximum(varied, strength * rng.uniform(0, 0.08))
    return varied
