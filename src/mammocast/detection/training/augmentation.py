"""Random views of a training picture."""

from dataclasses import dataclass, replace

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import ndimage

from mammocast.datasets.boxes import Lesion
from mammocast.detection.training.examples import outline
from mammocast.exams.pixels.breast import Brightness
from mammocast.exams.results import Box


@dataclass(frozen=True, slots=True)
class Warp:
    """A turn, zoom and flip that takes `centre` to the middle of a picture of `size` (x, y)."""

    matrix: NDArray[np.float64]
    centre: NDArray[np.float64]
    size: tuple[int, int]

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        centre: tuple[float, float],
        size: tuple[int, int],
        zoom: float,
        turn: bool,
    ) -> "Warp":
        angle = rng.uniform(0, 2 * np.pi) if turn else rng.choice([0, np.pi])
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        flip = np.diag([1, rng.choice([-1, 1])])
        return cls(rng.uniform(1 - zoom, 1 + zoom) * rotation @ flip, np.array(centre), size)

    @classmethod
    def whole(cls, rng: np.random.Generator, shape: tuple[int, ...], zoom: float) -> "Warp":
        """Flips and a zoom that keep all of the picture."""
        warp = cls.random(rng, (shape[1] / 2, shape[0] / 2), (0, 0), zoom, turn=False)
        width, height = np.abs(warp.matrix @ shape[::-1]).round().astype(int).tolist()
        return replace(warp, size=(width, height))

    def picture(self, picture: Brightness) -> Brightness:
        inverse = np.linalg.inv(self.matrix)
        shift = self.centre - inverse @ (np.array(self.size) / 2)
        coefficients = np.column_stack([inverse, shift]).ravel().tolist()
        warped = PIL.Image.fromarray(picture).transform(
            self.size, PIL.Image.Transform.AFFINE, coefficients, PIL.Image.Resampling.BILINEAR
        )
        return np.asarray(warped)

    def box(self, box: Box) -> Box:
        """The box round the ellipse that the old box held."""
        centre = self.matrix @ (np.array(box.centre) - self.centre) + np.array(self.size) / 2
        half = np.linalg.norm(self.matrix * [(box.x1 - box.x0) / 2, (box.y1 - box.y0) / 2], axis=1)
        return Box(*(centre - half).tolist(), *(centre + half).tolist())


def point_in_lesion(rng: np.random.Generator, lesion: Lesion, picture: Brightness) -> tuple[float, float]:
    y, x = divmod(int(rng.choice(np.flatnonzero(outline(lesion, picture.shape)))), picture.shape[1])
    return x + rng.random(), y + rng.random()


def point_in_breast(rng: np.random.Generator, picture: Brightness) -> tuple[float, float]:
    """Bright tissue is likelier, since that is what gets taken for a lesion."""
    weights = np.cumsum(picture[::4, ::4], dtype=np.float64)
    y, x = np.unravel_index(np.searchsorted(weights, rng.random() * weights[-1]), picture[::4, ::4].shape)
    return 4 * (float(x) + rng.random()), 4 * (float(y) + rng.random())


def vary_contrast(rng: np.random.Generator, picture: Brightness, strength: float) -> Brightness:
    """Digital processing boosts local contrast and darkens fat; film does neither."""
    if not strength:
        return picture
    if rng.random() < 0.5:
        tissue = (picture > 0).astype(np.float32)
        reach = int(rng.integers(5, 40))
        local_mean = ndimage.uniform_filter(picture, reach) / (ndimage.uniform_filter(tissue, reach) + 1e-3)
        picture = picture + strength * rng.uniform(0, 1.5) * (picture - local_mean) * tissue
    gamma, gain = np.exp(strength * rng.uniform([-0.4, -0.2], [0.8, 0.2])).tolist()
    return np.clip(np.clip(picture, 0, None) ** gamma * gain, 0, 1.25).astype(np.float32)
