"""Finding the nipple on the skin line, whether or not it stands out in profile."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mammocast.exams.anatomy.sketch import CUT_OFF_PIXELS, Sketch, Values

_RAYS = np.radians(np.linspace(-70, 80, 151))
# How much each sign counts, in the order of `_signs`.
_WEIGHTS = np.array([0.45, 0.9, 25.0, 14.0])
_DUCT_REACH_PIXELS = 40
_MAX_DOUBT_PIXELS = 15


class Nipple(NamedTuple):
    """A nipple's x and y in the sketch, and the standard deviation of where it may be, in pixels."""

    point: Values
    doubt: float

    @property
    def is_sure(self) -> bool:
        return self.doubt <= _MAX_DOUBT_PIXELS


def find_nipple(sketch: Sketch, tilt: float) -> Nipple | None:
    """Weigh each point of the skin line. `tilt` is how far below the horizontal the breast points.

    Returns None if the front of the breast is not in the picture.
    """
    if sketch.ends_in_padding or not sketch.body[sketch.middle].any():
        return None
    skin, signs = _signs(sketch, tilt)
    evidence = _WEIGHTS @ signs
    chances = np.exp(evidence - evidence.max())
    point = skin[evidence.argmax()]
    if point[0] > sketch.picture.shape[1] - 6 and sketch.body[:, -1].sum() > CUT_OFF_PIXELS:
        return None
    return Nipple(point, float(np.average(((skin - point) ** 2).sum(axis=1), weights=chances) ** 0.5))


def _signs(sketch: Sketch, tilt: float) -> tuple[Values, Values]:
    """Points along the smoothed skin line, and four signs of the nipple at each of them.

    The nipple is far forward, the skin bulges there, the tissue under it is dense, and ducts run towards it.
    """
    ys, xs = np.nonzero(sketch.body[sketch.middle])
    front = xs >= 0.6 * xs.max()
    centre = np.array([0.3 * xs.max(), ys[front].mean() + sketch.middle.start])
    rays = np.column_stack([np.cos(_RAYS), np.sin(_RAYS)])

    def along_rays(picture: Values, radii: Values) -> Values:
        x, y = np.moveaxis(centre + rays[:, None] * radii[..., None], -1, 0)
        return ndimage.map_coordinates(picture, [y, x], order=1)

    steps = np.arange(0, max(sketch.picture.shape), 1.0)[None]
    near_body = ndimage.maximum_filter(sketch.body, 13)
    radii = along_rays((sketch.tissue & near_body).astype(float), steps)
    radii = np.maximum.accumulate(radii[:, ::-1], axis=1).sum(axis=1)
    # The median passes under a nipple in profile, which leaves it as a bulge.
    smooth = _smoothed(ndimage.median_filter(radii, 25, mode="nearest"), 3)
    skin = centre + rays * (smooth[:, None] - 2)

    reach = skin @ (np.cos(tilt), np.sin(tilt))
    is_in_front = (skin[:, 0] > 0.6 * xs.max()) & (skin[:, 1] > sketch.middle.start)
    forwardness = np.where(is_in_front, reach - reach.max(), -1000)
    bulge = np.clip(_smoothed(radii, 1.5) - smooth, 0, 5)
    under = along_rays(sketch.picture.astype(float), smooth[:, None] - np.arange(0, 14.0)).mean(axis=1)
    density = np.clip(_smoothed(under, 3) - _smoothed(under, 16), -0.15, 0.15)
    convergence = np.interp(_RAYS, _RAYS[::5], _convergence(sketch, skin[::5]))  # It changes slowly.
    return skin, np.array([forwardness, bulge, density, convergence])


def _smoothed(values: Values, sigma: float) -> Values:
    return ndimage.gaussian_filter1d(values, sigma, mode="nearest")


def _convergence(sketch: Sketch, skin: Values) -> Values:
    """How well the ducts and ligaments near each point run towards it, from -1 to 1."""
    right, down = (fine - slow for fine, slow in zip(sketch.gradient(0.7), sketch.gradient(2), strict=True))
    # As a complex number, a squared gradient is the same on both flanks of a line.
    across = ndimage.gaussian_filter((right + 1j * down) ** 2, 2)[::3, ::3]
    energy = ndimage.gaussian_filter(right**2 + down**2, 2)[::3, ::3]
    inside = sketch.under_skin[::3, ::3] > 7
    inside[:, : inside.shape[1] // 3] = False
    ys, xs = np.nonzero(inside)
    lines = (-across / (energy + 1e-9))[inside]
    ways = 3 * (xs + 1j * ys) - (skin @ (1, 1j))[:, None]
    squares = ways.real**2 + ways.imag**2 + 1
    weights = np.exp(-squares / (2 * _DUCT_REACH_PIXELS**2))
    return (weights * (lines.conj() * ways**2).real / squares).sum(axis=1) / (weights.sum(axis=1) + 1)
