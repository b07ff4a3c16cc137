"""How the breast lies in one view, and where each finding lies in the breast."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mammocast.exams.anatomy.nipple import Nipple, find_nipple
from mammocast.exams.anatomy.orientation import Top, header_gives_top, top_by_anatomy
from mammocast.exams.anatomy.pectoral import Edge
from mammocast.exams.anatomy.places import Half, Landmarks, Place, Point, Position
from mammocast.exams.anatomy.scale import trusted_spacing_mm
from mammocast.exams.anatomy.sketch import Sketch, Values
from mammocast.exams.exam import View
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Box, Finding, ImageResult

# The median tilt of the pectoral edge, and how much larger a breast looks in the MLO view than in the CC.
_USUAL_TILT = math.radians(20)
_MLO_ENLARGEMENT = 1.13
_HALVES = {View.CC: (Half.INNER, Half.OUTER), View.MLO: (Half.LOWER, Half.UPPER)}


def placed(result: ImageResult, mammogram: Mammogram) -> ImageResult:
    """Add the view's landmarks to a result, and a place to each of its findings."""
    layout = Layout.of(mammogram)
    return replace(result, landmarks=layout.landmarks(), findings=tuple(map(layout.placed, result.findings)))


@dataclass(frozen=True)
class Layout:
    """A view's landmarks in its sketch, which has the head (MLO) or the outer side (CC) at the top.

    Attributes:
        mammogram: The view.
        sketch: Its sketch, turned over if the pixels show that it was upside down.
        edge: The pectoral edge, if it is clear.
        tilt: How far below the horizontal the nipple line runs, from the chest wall to the nipple.
        nipple: The likeliest nipple, however doubtful.
        top_is_known: Whether the header or the anatomy says which end is the top.
        is_upside_down: Whether the anatomy speaks against the top of the mammogram's upright picture.
    """

    mammogram: Mammogram
    sketch: Sketch
    edge: Edge | None
    tilt: float
    nipple: Nipple | None
    top_is_known: bool
    is_upside_down: bool = False

    @classmethod
    def of(cls, mammogram: Mammogram) -> Self:
        sketch, top_is_known = Sketch.of(mammogram), header_gives_top(mammogram)
        if mammogram.image.view == View.CC:
            return cls(mammogram, sketch, None, 0, find_nipple(sketch, 0), top_is_known)
        top, edge = top_by_anatomy(sketch)
        if top == Top.PERHAPS_DOWN:
            return cls(mammogram, sketch, None, 0, None, top_is_known=False, is_upside_down=True)
        sketch = sketch.turned_over() if top == Top.DOWN else sketch
        tilt = edge.tilt if edge.is_clear else _USUAL_TILT
        return cls(
            mammogram,
            sketch,
            edge if edge.is_clear else None,
            tilt,
            find_nipple(sketch, tilt),
            top_is_known=top_is_known or top != Top.UNCLEAR,
            is_upside_down=top == Top.DOWN,
        )

    def landmarks(self) -> Landmarks:
        line = None
        if self.edge and self.top_is_known:
            upper, lower = map(self._stored, self.edge.ends(len(self.sketch.picture)))
            line = upper, lower
        nipple = self._stored(self.nipple.point) if self.nipple and self.nipple.is_sure else None
        return Landmarks(nipple, line, self.is_upside_down)

    def placed(self, finding: Finding) -> Finding:
        """The finding with its place, and with the position that linking needs.

        A box as large as the breast gets neither. It is how a model that only scores images says "somewhere".
        """
        image, nipple = self.mammogram.image, self.landmarks().nipple
        x0, y0, x1, y1 = finding.box
        if abs((x1 - x0) * (y1 - y0)) >= self.sketch.breast_size**2 * abs(self.sketch.pixel.prod()):
            return finding
        position, spacing = self._position(finding.box), trusted_spacing_mm(image)
        is_off_line = position and position.is_sure and abs(position.across) > position.margin
        place = Place(
            size_mm=spacing * max(abs(x1 - x0), abs(y1 - y0)) if spacing else None,
            nipple_distance_mm=spacing * math.dist(nipple, finding.box.centre)
            if spacing and nipple
            else None,
            half=_HALVES[image.view][position.across > 0] if position and is_off_line else None,
        )
        return replace(finding, place=place, position=position)

    def _position(self, box: Box) -> Position | None:
        if not self.nipple:
            return None
        image, sketch = self.mammogram.image, self.sketch
        unit = sketch.breast_size / (_MLO_ENLARGEMENT if image.view == View.MLO else 1)
        corners = sketch.from_upright(np.reshape(self.mammogram.orientation.box_to_upright(box), (2, 2)))
        low, high = corners.min(axis=0), corners.max(axis=0)
        x, y = ((self.nipple.point - corners.mean(axis=0)) / unit).tolist()
        cos, sin = math.cos(self.tilt), math.sin(self.tilt)
        behind = x * cos + y * sin
        # The errors are the box's (2 mm), the nipple's, and that of the nipple line's direction (5 degrees).
        margin = math.hypot(0.02, 0.5 * self.nipple.doubt / unit, 0.09 * behind)
        spacing = trusted_spacing_mm(image)
        return Position(
            behind=behind,
            across=y * cos - x * sin,
            size=math.sqrt(np.maximum(high - low, 1).prod()) / unit,
            margin=margin,
            nipple_is_sure=self.nipple.is_sure,
            top_is_known=self.top_is_known,
            unit_mm=spacing * unit * float(sketch.pixel[0]) if spacing else None,
            edges=tuple(((np.array([low, high]) - sketch.centre) / unit).ravel().tolist()),
        )

    def _stored(self, point: Values) -> Point:
        x, y = self.sketch.to_upright(point).tolist()
        return Point(*self.mammogram.orientation.box_to_stored(Box(x, y, x, y)).centre)
