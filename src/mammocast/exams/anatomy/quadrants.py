"""A lesion's quadrant, from its positions in the CC and MLO views."""

import math

from mammocast.exams.anatomy.places import Half, Position, Quadrant

# The angle between the two views' beams. Radiographers choose it to suit the woman's build.
_OBLIQUITIES = (math.radians(40), math.radians(60))
# In breast sizes: about 12 mm from the nipple line.
_CENTRAL_RADIUS = 0.1


def quadrant(cc: Position, mlo: Position) -> Quadrant | None:
    """The quadrant, unless the lesion is too near a border between two for the views to tell."""
    if not (cc.is_sure and mlo.is_sure):
        return None
    if all(math.hypot(cc.across, height(cc, mlo, angle)) < _CENTRAL_RADIUS for angle in _OBLIQUITIES):
        return Quadrant.CENTRAL
    level = upper_or_lower(cc, mlo)
    if level is None or abs(cc.across) <= cc.margin:
        return None
    return Quadrant(f"{level}_{Half.OUTER if cc.across > 0 else Half.INNER}")


def upper_or_lower(cc: Position, mlo: Position) -> Half | None:
    """Whether the lesion is above or below the nipple in the breast, whatever the angle of the MLO view."""
    if not (cc.is_sure and mlo.is_sure):
        return None
    shown = [height(cc, mlo, angle) * math.sin(angle) for angle in _OBLIQUITIES]
    return Half.UPPER if min(shown) > mlo.margin else Half.LOWER if max(shown) < -mlo.margin else None


def height(cc: Position, mlo: Position, obliquity: float) -> float:
    """The lesion's height above the nipple line, if the beams are this many radians apart.

    The top of an MLO view points both up and outwards, so an outer lesion looks higher in it than it is, and
    an inner one lower.
    """
    return (mlo.in_units_of(cc).across - cc.across * math.cos(obliquity)) / math.sin(obliquity)
