"""Synthetic implants, drawn into real or phantom breasts to train and test the check for them."""

import numpy as np
from scipy import ndimage

from mammocast.exams.pixels.breast import Breast, Brightness, resized


def with_implant(rng: np.random.Generator, picture: Brightness, breast: Breast) -> Brightness:
    """Draw a dome of random size, tilt, opacity and texture on the chest wall, which is on the left."""
    tissue = resized(breast.mask.astype(np.float32), *picture.shape) > 0.5
    depths = tissue.sum(axis=1)
    wall, depth = np.flatnonzero(tissue.any(axis=0))[0], depths.max()
    rows = np.flatnonzero(depths > 0.3 * depth)
    middle = np.average(np.arange(len(depths)), weights=depths**4.0) + rng.uniform(-0.12, 0.08) * len(rows)
    size = rng.uniform(0.35, 0.85)
    reach, half_height = size * depth, len(rows) / 2 * np.clip(size * rng.uniform(0.7, 1.25), 0.28, 0.85)
    shift = rng.choice([0, rng.uniform(-0.4, 0.42)]) * reach
    y, x = np.indices(picture.shape, np.float32)
    x, y = (x - wall - shift) / (reach - shift), (y - middle) / half_height
    y += rng.choice([0, rng.uniform(-0.35, 0.35)]) * x
    ripple = rng.uniform(0, 0.035) * np.sin(rng.integers(2, 6) * np.arctan2(y, x) + rng.uniform(0, 6.3))
    radius = np.hypot(x, y) * (1 + ripple)
    # Some tissue always lies between an implant and the skin.
    radius /= np.clip(radius[:, wall + 3 :][~tissue[:, wall + 3 :]].min(initial=2) / 1.15, 0.7, 1)
    inside = np.clip((1 - radius) / rng.uniform(0.005, 0.07), 0, 1) * tissue

    contrast = breast.contrast
    around = (picture - breast.air_brightness) / contrast
    # An exposure that is set for an implant leaves the tissue darker.
    around *= rng.choice([1, rng.uniform(0.45, 1)])
    usual = np.percentile(around[tissue & (radius < 1.3)], 70)
    level = max(rng.uniform(0.8, 1.3) * np.percentile(around[tissue], 99), usual + rng.uniform(0.15, 0.3))
    thickness = 1 - rng.choice([0, rng.uniform(0, 0.5)]) * (1 - usual / level) * np.minimum(radius, 1) ** 3
    # Silicone is opaque, while tissue and the shell's folds show through saline.
    tissue_behind = rng.choice([0, rng.uniform(0, 0.7)]) * (around - usual)
    grain = ndimage.gaussian_filter(rng.standard_normal(picture.shape, np.float32), rng.uniform(0.3, 4))
    filling = level * thickness + tissue_behind + grain * (rng.uniform(0, 0.04) / grain.std())
    drawn = around + inside * (filling - around)
    drawn = breast.air_brightness + drawn * contrast
    shown: Brightness = np.clip(
        drawn / max(1, rng.choice([1, 1, drawn.max()]) if usual < 0.7 else drawn.max()), 0, 1
    )
    return shown.astype(np.float32)
