"""Blending one image's lesion into a normal image, at its own size or far larger.

Public data sets hold few tumours that fill much of a breast, and few cancers on digital images.
"""

import numpy as np

from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import Lesion
from mammocast.detection.training.augmentation import Warp, point_in_breast
from mammocast.exams.pixels.breast import Brightness
from mammocast.exams.results import Box

_SHARE_OF_CANCERS_ENLARGED = 0.6
# An enlarged cancer's diameter, as a share of the side of a square with the breast's area.
_ENLARGED_DIAMETERS = (0.3, 1.05)
# The lesion fades out between these multiples of its radius.
_FADE = (0.95, 1.35)
# It also fades where the host is darker than this, so that it ends with the breast.
_SKIN_BRIGHTNESS = 0.15


def blend(
    rng: np.random.Generator, host: Brightness, donor: Brightness, lesion: Lesion
) -> tuple[Brightness, Lesion]:
    """Return the host with the donor's lesion in it, and the lesion as it lies there."""
    tissue = host > 0
    zoom, gain, solidity = rng.uniform(0.8, 1.3), rng.uniform(1, 1.4), 0.0
    x, y = point_in_breast(rng, host)
    if lesion.pathology == Pathology.MALIGNANT and rng.random() < _SHARE_OF_CANCERS_ENLARGED:
        share = rng.uniform(*_ENLARGED_DIAMETERS)
        zoom, gain = share * tissue.sum() ** 0.5 / diameter(lesion.box), rng.uniform(1.2, 2.2)
        solidity = max(rng.uniform(-0.5, 0.85), 0)
        # The larger a tumour is, the nearer to the middle of the breast its centre must lie.
        ys, xs = np.nonzero(tissue[::4, ::4])
        pull = min(share + 0.2, 1)
        x, y = x + pull * (4 * xs.mean() - x), y + pull * (4 * ys.mean() - y)

    matrix = zoom * Warp.turned(rng, (0, 0), 0, zoom=0).matrix
    size = host.shape[1], host.shape[0]
    centre = lesion.box.centre - np.linalg.solve(matrix, np.array([x, y]) - np.array(size) / 2)
    warp = Warp(matrix, centre, size)
    moved, box = warp.picture(donor), warp.box(lesion.box)

    across = (np.arange(size[0], dtype=np.float32) - float(x)) / max((box.x1 - box.x0) / 2, 1)
    down = (np.arange(size[1], dtype=np.float32) - float(y)) / max((box.y1 - box.y0) / 2, 1)
    radius = np.sqrt(across**2 + down[:, None] ** 2)
    near = (radius < _FADE[1]) & tissue
    if not near.any():
        return host, Lesion(box, None, None)
    radius, behind, values = radius[near], host[near], moved[near]
    weight = np.minimum((_FADE[1] - radius) / (_FADE[1] - _FADE[0]), 1)
    surround = np.average(values, weights=(1 - weight) * (values > 0) + 1e-6)
    # X-ray shadows add up. A tumour also pushes tissue aside, so some of the host's pattern goes.
    added = gain * np.maximum(values - surround, -0.05) - rng.uniform(0.4, 1) * (behind - behind.mean())
    # A very large tumour can hide all tissue, and is then an even white mass with a clear edge.
    added = (1 - solidity) * added + solidity * (1 - 0.15 * radius**2 - behind)
    weight = weight ** (1 + 4 * solidity) * np.minimum(behind / _SKIN_BRIGHTNESS, 1)
    blended = host.copy()
    blended[near] = np.maximum(behind + weight * added, behind / 2)
    # Preprocessing would have scaled this picture by its own densest tissue.
    blended /= max(float(np.percentile(blended[::3, ::3][tissue[::3, ::3]], 99.5)), 1)
    inside = np.clip(box, 0, size * 2).tolist()
    return blended, Lesion(Box(*inside), lesion.lesion_type, lesion.pathology)


def diameter(box: Box) -> float:
    """The side of a square with the box's area, and at least a pixel."""
    return float(max((box.x1 - box.x0) * (box.y1 - box.y0), 1) ** 0.5)
