"""Whether what fills a breast's outline has the texture of tissue, which the network hardly looks at."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from mammocast.exams.pixels.breast import Breast, Brightness

_RIM_PIXELS = 21
_FEWEST_PIXELS = 200
# In shares of the contrast between air and dense tissue.
_MIN_USUAL_DETAIL, _MAX_USUAL_STRONG_DETAIL = 0.003, 0.15
# Real breasts have a strong grain of at least 0.009, and a typical detail of at most 0.07.
_MIN_STRONG_GRAIN, _MAX_TYPICAL_DETAIL = 0.002, 0.13
# White noise has half as much detail as grain, and real breasts have more detail than grain.
_MIN_DETAIL_FOR_GRAIN = 0.75


@dataclass(frozen=True, slots=True)
class Texture:
    """A verdict on a thumbnail's detail, of about 3 to 10 mm, and on its grain, which is finer.

    Attributes:
        is_usual: There is faint detail throughout, with a grain in it, and no hard edge as of bone.
        is_impossible: There is only noise, a smooth fill or a hard pattern.
    """

    is_usual: bool = False
    is_impossible: bool = False

    @classmethod
    def of(cls, small: Brightness, breast: Breast) -> Self:
        inner = ndimage.minimum_filter(breast.mask, _RIM_PIXELS, mode="constant")
        if inner.sum() < _FEWEST_PIXELS:
            return cls()
        smooth = ndimage.uniform_filter(small, 3)
        detail = np.abs(smooth - ndimage.uniform_filter(small, 11))[inner] / breast.contrast
        grain = np.abs(small - smooth)[inner] / breast.contrast
        typical_detail, strong_detail = np.percentile(detail, [50, 99])
        typical_grain, strong_grain = np.percentile(grain, [50, 95])
        return cls(
            is_usual=bool(
                max(typical_grain, _MIN_USUAL_DETAIL) < typical_detail < 5 * typical_grain
                and strong_detail < _MAX_USUAL_STRONG_DETAIL
            ),
            is_impossible=bool(
                detail.mean() < _MIN_DETAIL_FOR_GRAIN * grain.mean()
                or strong_grain < _MIN_STRONG_GRAIN
                or typical_detail > _MAX_TYPICAL_DETAIL
            ),
        )
