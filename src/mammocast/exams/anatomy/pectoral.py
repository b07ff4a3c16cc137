"""Finding the front edge of the pectoral muscle in an MLO view, as a straight line."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mammocast.exams.anatomy.sketch import Sketch, Values

# From the vertical. The edge runs from the armpit down and back to the chest wall.
_TILTS = np.radians(np.arange(4, 50, 2))
_SKIN_PIXELS, _WALL_PIXELS = 7, 4
_FAINT_EDGE = 0.004
# The muscle ends within this share of the way from the top of the chest wall to the front of the breast.
_MAX_REACH = 0.62
_SHORT_EDGE_PIXELS = 30
_MIN_STRENGTH = 2.0


class Edge(NamedTuple):
    """The line on which x cos(tilt) + y sin(tilt) equals `offset`, and how clearly the picture shows it."""

    tilt: float
    offset: float
    strength: float

    @property
    def is_clear(self) -> bool:
        return self.strength >= _MIN_STRENGTH

    def ends(self, rows: int) -> Values:
        """Where it meets the top of the sketch, and the chest wall or the bottom."""
        ys = np.array([0, min(self.offset / np.sin(self.tilt), rows - 1)])
        return np.column_stack([(self.offset - ys * np.sin(self.tilt)) / np.cos(self.tilt), ys])


def strongest_edge(sketch: Sketch) -> Edge:
    """The line along which the picture most steadily steps down from bright muscle to the fat before it.

    This is a Hough transform of the gradient. Its slow part is taken out first, since a film also fades
    towards the skin.
    """
    inside = sketch.under_skin > _SKIN_PIXELS
    inside[:, :_WALL_PIXELS] = inside[:_WALL_PIXELS] = False
    ys, xs = np.nonzero(inside)
    best = Edge(0, 0, 0)
    if not len(ys):
        return best
    right, down = (
        (fine - slow)[inside] for fine, slow in zip(sketch.gradient(1.5), sketch.gradient(5), strict=True)
    )
    # Every clear edge has one vote, so that a short, bright one cannot outweigh a long, faint one.
    length = np.hypot(right, down) + _FAINT_EDGE
    right, down = right / length, down / length
    for tilt in _TILTS.tolist():
        cos, sin = np.cos(tilt), np.sin(tilt)
        offsets = np.rint(xs * cos + ys * sin).astype(int)
        darkening = -(right * cos + down * sin)
        votes = ndimage.gaussian_filter1d(np.bincount(offsets, darkening * darkening * darkening), 1)
        strengths = votes / np.sqrt(np.bincount(offsets) + _SHORT_EDGE_PIXELS)
        offset = int(strengths[: int(_MAX_REACH * len(votes)) + 1].argmax())
        if strengths[offset] > best.strength:
            best = Edge(tilt, offset, float(strengths[offset]))
    return best
