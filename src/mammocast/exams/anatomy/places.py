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
        is_upside_down: Whether an MLO view's anatomy suggests that its header, or the usual hanging where
            the header is silent, has the top and bottom the wrong way round.
    """

    nipple: Point | None = None
    pectoral_line: tuple[Point, Point] | None = None
    is_upside_down: bool = False


@dataclass(frozen=True, slots=True)
class Place:
    """What one view tells of a finding. Millimetres need the image's pixel spacing.

    Attributes:
        size_mm: The longer side of its box.
        nipple_distance_mm: From the nipple to the centre of its box.
        half: The side of the nipple line that it lies on. An MLO view is oblique, so once the CC view has
            shown how far out the lesion lies, its half is corrected for that.
    """

    size_mm: float | None = None
    nipple_distance_mm: float | None = None
    half: Half | None = None


class Position(NamedTuple):
    """The measures by which findings are linked.

    The nipple line runs straight back from the nipple, at right angles to the pectoral edge in an MLO view.
    Lengths are in breast sizes, so that they need no pixel spacing: the square root of the breast's area in
    the CC view is 1.

    Attributes:
        behind: How far behind the nipple the box's centre is, along the nipple line.
        across: How far it is from the nipple line, towards the outer side (CC) or the head (MLO).
        size: The square root of the box's area.
        margin: How large `across` must be for its sign to be sure.
        nipple_is_sure: False if `behind` and `across` rest on a guess.
        top_is_known: False if the sign of `across` rests on the usual hanging.
        unit_mm: The length of the unit, if the pixel spacing is known.
        edges: The box's x0, y0, x1 and y1 in the upright picture, from the centre of the breast.
    """

    behind: float
    across: float
    size: float
    margin: float
    nipple_is_sure: bool = True
    top_is_known: bool = True
    unit_mm: float | None = None
    edges: tuple[float, ...] = ()

    @property
    def is_sure(self) -> bool:
        return self.nipple_is_sure and self.top_is_known

    def turned_over(self) -> Position:
        """Its position in a CC view whose top and bottom are exchanged."""
        x0, y0, x1, y1 = self.edges
        return self._replace(across=-self.across, edges=(x0, -y1, x1, -y0))

    def in_units_of(self, other: Position) -> Position:
        """The same centre and size on another image's scale. Without millimetres, the scales count as one."""
        ratio = self.unit_mm / other.unit_mm if self.unit_mm and other.unit_mm else 1
        return self._replace(
            behind=self.behind * ratio,
            across=self.across * ratio,
            size=self.size * ratio,
            unit_mm=other.unit_mm,
        )
