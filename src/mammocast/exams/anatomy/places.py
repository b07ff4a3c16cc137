"""The landmarks of a view, and a finding's place among them. What is not sure is None."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Point(NamedTuple):
    """x is the column and y the row. (0, 0) is the outer corner of the top left pixel, as for a `Box`."""

    x: float
    y: float


class Half(StrEnum):
    """A side of the nipple. A CC view tells inner from outer, and an MLO view upper from lower."""

    INNER = "inner"
    OUTER = "outer"
    UPPER = "upper"
    LOWER = "lower"


class Quadrant(StrEnum):
    """A part of the breast, as cancer registries divide it. The central part lies behind the nipple."""

    UPPER_OUTER = "upper_outer"
    UPPER_INNER = "upper_inner"
    LOWER_OUTER = "lower_outer"
    LOWER_INNER = "lower_inner"
    CENTRAL = "central"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


@dataclass(frozen=True, slots=True)
class Landmarks:
    """What was found of a view's anatomy, in the file's stored pixels.

    Attributes:
        nipple: The nipple's base on the skin line.
        pectoral_line: The two ends of the pectoral muscle's front edge in an MLO view, the upper end first.
    """

    nipple: Point | None = None
    pectoral_line: tuple[Point, Point] | None = None


@dataclass(frozen=True, slots=True)
class Place:
    """What one view tells of a finding. Millimetres need the image's pixel spacing.

    Attributes:
        size_mm: The longer side of its box.
        nipple_distance_mm: From the nipple to the centre of its box.
        half: The side of the nipple that it lies on in this view.
    """

    size_mm: float | None = None
    nipple_distance_mm: float | None = None
    half: Half | None = None
