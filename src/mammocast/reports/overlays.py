"""Heat maps as coloured layers that lie over a hung image."""

import base64
import io
from dataclasses import dataclass, field

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from mammocast.exams.exam import Laterality
from mammocast.exams.results import Box

# The red, green, blue and opacity at each of these levels of heat. No box has these colours.
_LEVELS = (0, 110, 255)
Colours = tuple[tuple[int, int, int], ...]
RISK_COLOURS: Colours = ((130, 215, 255), (40, 40, 90), (220, 170, 120), (0, 80, 165))
SALIENCY_COLOURS: Colours = ((0, 0, 130), (170, 210, 255), (150, 120, 40), (0, 45, 130))


@dataclass(frozen=True, slots=True)
class Overlay:
    """A small RGBA picture that is clear where the heat is 0, and the box that it is stretched over."""

    rgba: NDArray[np.uint8] = field(repr=False, compare=False)
    box: Box

    @classmethod
    def of(cls, upright_heat: NDArray[np.uint8], side: Laterality, box: Box, colours: Colours) -> Overlay:
        """A right breast is hung with its chest wall on the right, so its map is mirrored."""
        palette = np.stack([np.interp(np.arange(256), _LEVELS, stops) for stops in colours], axis=1)
        return cls(palette.astype(np.uint8)[upright_heat[:, :: -1 if side == Laterality.RIGHT else 1]], box)

    @property
    def address(self) -> str:
        """The picture as a data URL. The browser enlarges it smoothly."""
        png = io.BytesIO()
        PIL.Image.fromarray(self.rgba).save(png, "PNG")
        return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
