"""Which end of a view is the top, by its header and by its anatomy."""

from enum import Enum, auto

import numpy as np

from mammocast.exams.anatomy.pectoral import Edge, strongest_edge
from mammocast.exams.anatomy.sketch import Sketch
from mammocast.exams.dicom.view import USUAL_ORIENTATIONS
from mammocast.exams.exam import View
from mammocast.exams.pixels.mammogram import Mammogram

# Evidence of an MLO view's top, in the units of an edge's strength. Turning a view over needs more of it.
_CLEAR, _CLEAR_ENOUGH_TO_TURN = 1.0, 1.5
# The lower corner seldom has a stronger edge than this, which often saves searching it.
_STRONGEST_FALSE_EDGE = 2.5


class Top(Enum):
    """Where an MLO view's anatomy puts the head."""

    UP = auto()
    UNCLEAR = auto()
    PERHAPS_DOWN = auto()
    DOWN = auto()


def header_gives_top(mammogram: Mammogram) -> bool:
    """Whether PatientOrientation puts the head (MLO) or the outer side (CC) at the upright picture's top.

    A header that is wrong about the chest wall's side may be wrong about the top too, since the pixels
    may have been either mirrored or turned half round.
    """
    image, orientation = mammogram.image, mammogram.orientation
    if len(image.patient_orientation) != 2:
        return False
    forwards, down = image.patient_orientation[:: -1 if orientation.transpose else 1]
    if not forwards.startswith("P" if orientation.mirror else "A"):
        return False
    if image.view == View.MLO:
        return "H" in down or "F" in down
    # The other breast's usual values are more often left over from a wrong side than true.
    hung_as = USUAL_ORIENTATIONS.get(image.patient_orientation, image.laterality)
    return down in ("L", "R") and hung_as == image.laterality


def top_by_anatomy(sketch: Sketch) -> tuple[Top, Edge]:
    """Judge an MLO view by two signs: the muscle is at the top, and the breast hangs below the middle.

    Also returns the strongest edge, which for `Top.DOWN` is that of the sketch turned over.
    """
    edge, sag = strongest_edge(sketch), 10 * _sag(sketch)
    if edge.strength + sag >= _CLEAR + _STRONGEST_FALSE_EDGE:
        return Top.UP, edge
    other_edge = strongest_edge(sketch.turned_over())
    muscle = edge.strength - other_edge.strength
    if muscle + sag <= -_CLEAR_ENOUGH_TO_TURN and max(muscle, sag) < 0:
        return Top.DOWN, other_edge
    if abs(muscle + sag) < _CLEAR:
        return Top.UNCLEAR, edge
    return Top.UP if muscle + sag > 0 else Top.PERHAPS_DOWN, edge


def _sag(sketch: Sketch) -> float:
    """How far below the middle the front of the breast is, as a share of the height."""
    widths = sketch.body[sketch.middle].sum(axis=1)
    front = np.flatnonzero(widths >= 0.8 * widths.max()) + sketch.middle.start
    return float(front.mean() + 0.5) / len(sketch.body) - 0.5
