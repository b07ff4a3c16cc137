"""A synthetic breast, as a processed digital mammogram with the chest wall on the left."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from mammocast.exams.anatomy.places import Point
from mammocast.exams.exam import View
from mammocast.exams.results import Box
from mammocast.phantom.lesions import PlannedLesion, Site, draw_lesion
from mammocast.phantom.texture import Field, noise, ramp, strands

DETECTOR_HEIGHT_MM, DETECTOR_WIDTH_MM = 240, 185
_NIPPLE_MM = 5
_MARKER_MM = 8


@dataclass(frozen=True, slots=True)
class Anatomy:
    """What a patient's two breasts have in common. `glandularity` runs from fatty (0) to dense (1)."""

    depth_mm: float
    half_width_mm: float
    glandularity: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Anatomy:
        depth = rng.uniform(85, 135)
        return cls(depth, 45 + 0.36 * depth + rng.uniform(-5, 5), rng.beta(2, 2))


class Outline:
    """One view's shape, and the steps that fill it. Densities cover only the columns that it reaches."""

    def __init__(self, rng: np.random.Generator, anatomy: Anatomy, view: View, rows: int) -> None:
        self._rng, self._anatomy, self._view = rng, anatomy, view
        self.pixel_mm = DETECTOR_HEIGHT_MM / rows
        self.shape = rows, round(DETECTOR_WIDTH_MM / self.pixel_mm)
        self._depth = anatomy.depth_mm * rng.uniform(0.97, 1.03) * (1.06 if view == View.MLO else 1)
        columns = int((self._depth + 3 * _NIPPLE_MM) / self.pixel_mm)
        self._y, self._x = np.indices((rows, columns), np.float32) * self.pixel_mm
        self._nipple_y = (145 if view == View.MLO else 120) + rng.uniform(-5, 5)
        self._from_nipple = x, y = self._x - self._depth, self._y - self._nipple_y

        inside = self._x < _skin_line(y[:, :1], self._depth, anatomy.half_width_mm, view)
        self._under_skin_mm = ndimage.distance_transform_edt(inside).astype(np.float32) * self.pixel_mm
        edge = ramp(self._under_skin_mm, 0, 0.6)
        self._thickness = edge * (0.55 + 0.45 * ramp(self._under_skin_mm, 0, 16))
        self._skin = edge * 0.16 * np.exp(-(((self._under_skin_mm - 0.7) / 0.9) ** 2))
        self._nipple = 0.3 * ramp(np.hypot(x * 1.2, y), _NIPPLE_MM, _NIPPLE_MM - 2)

    def parenchyma(self) -> Parenchyma:
        x, y = self._from_nipple
        return Parenchyma(self._rng, x, y, self._anatomy.depth_mm, self._under_skin_mm, self.pixel_mm)

    def tissue(self) -> Field:
        return self.parenchyma().density(self._anatomy.glandularity)

    def muscle(self) -> Field:
        if self._view == View.CC:
            return np.zeros_like(self._x)
        return _pectoral_muscle(self._rng, self._x, self._y, *self._muscle_mm, self.pixel_mm)

    @property
    def nipple_mm(self) -> Point:
        return Point(self._depth, self._nipple_y)

    @property
    def _muscle_mm(self) -> tuple[float, float]:
        """The pectoral muscle's width at the top, and its height at the chest wall."""
        return 0.42 * self._depth, self._nipple_y + 5

    def add_lesion(self, density: Field, lesion: PlannedLesion | None) -> Box | None:
        if lesion is None:
            return None
        if lesion.site:
            return draw_lesion(
                self._rng, density, self.pixel_mm, lesion, *self._shown(lesion.site, lesion.depth)
            )
        y_mm = self._nipple_y + self._rng.uniform(-0.3, 0.3) * self._anatomy.half_width_mm
        return draw_lesion(self._rng, density, self.pixel_mm, lesion, lesion.depth * self._depth, y_mm)

    def _shown(self, site: Site, depth: float) -> Point:
        """Where a point in space falls. An MLO view's nipple line meets the muscle at a right angle."""
        tilt = math.atan2(*self._muscle_mm) if self._view == View.MLO else 0
        behind, across = (1 - depth) * self._anatomy.depth_mm, site.across_mm(self._view)
        cos, sin = math.cos(tilt), math.sin(tilt)
        return Point(self._depth - behind * cos + across * sin, self._nipple_y - behind * sin - across * cos)

    def exposed(self, density: Field) -> Field:
        """Brightness from 0 to 1, over the whole detector."""
        seen = np.maximum(density * self._thickness + self._skin, self._nipple)
        grain = 0.008 * self._rng.standard_normal(seen.shape, np.float32) * (seen > 0)
        picture = np.zeros(self.shape, np.float32)
        picture[:, : seen.shape[1]] = np.clip(np.tanh(1.1 * seen) + grain, 0, 1)
        side = round(_MARKER_MM / self.pixel_mm)
        picture[side : 2 * side, -2 * side : -side] = 1  # a lead marker, which fixes the brightest value
        return picture


def render_view(
    rng: np.random.Generator, anatomy: Anatomy, view: View, rows: int, lesion: PlannedLesion | None
) -> tuple[Field, Box | None]:
    """Brightness from 0 to 1, and the lesion's box."""
    outline = Outline(rng, anatomy, view, rows)
    density = outline.tissue() + outline.muscle()
    box = outline.add_lesion(density, lesion)
    return outline.exposed(density), box


def _skin_line(below_nipple_mm: Field, depth: float, half_width: float, view: View) -> Field:
    """How far the skin is from the chest wall, in each row."""

    def dome(reach: Field | float, roundness: float) -> Field:
        return np.clip(1 - (below_nipple_mm / reach) ** 2, 0, None) ** roundness

    if view == View.CC:
        return depth * dome(half_width, 0.62)
    # The upper half slopes up into the armpit; the lower half rounds into the fold under the breast.
    upper = depth * (0.44 + 0.56 * np.exp(-((below_nipple_mm / (0.85 * half_width)) ** 2)))
    fold = 0.13 * depth * ramp(below_nipple_mm, 130, 50)
    return np.where(below_nipple_mm < 0, upper, np.maximum(depth * dome(0.72 * half_width, 0.45), fold))


class Parenchyma:
    """One breast's pattern, which stays as its glands grow or shrink.

    `x` and `y` are millimetres from the nipple, towards which ducts and ligaments converge.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        x: Field,
        y: Field,
        depth_mm: float,
        under_skin_mm: Field,
        pixel_mm: float,
    ) -> None:
        def field(coarsest_mm: float, finest_mm: float) -> Field:
            return noise(rng, x.shape, pixel_mm, coarsest_mm, finest_mm)

        distance, angle = np.hypot(x - 12, y), np.arctan2(y, 12 - x)
        around, along = rng.uniform(0, _duct_pattern().shape)
        polar = [angle * 330 + around + 7 * field(30, 12), distance * 0.9 + along + 2 * field(20, 8)]
        ducts = ndimage.map_coordinates(_duct_pattern(), polar, order=1, mode="grid-wrap")
        self._reach, self._inside = distance / depth_mm, ramp(under_skin_mm, 3, 22)
        self._lumps = 0.75 * field(22, 0.9) + 0.45 * ducts
        ligaments = sum(
            strands(field(size, size / 2.2), 13) * ramp(field(25, 10), -0.4, 1.6) for size in (16, 22, 30)
        )
        vessels = strands(field(110, 45), 26) * ramp(field(90, 40), 0, 1)
        fat = 0.25 + 0.016 * field(25, 0.5) + 0.035 * ramp(ducts, 0, 2.2)
        self._without_glands = fat + 0.045 * ligaments + 0.07 * vessels
        mottle = np.tanh(noise(rng, x.shape, pixel_mm, 12, 8, slope=0))
        self._nodules = mottle * ramp(self._reach, 0.8, 0.55) * self._inside

    def density(self, glandularity: float, nodularity: float = 0) -> Field:
        """Map the dense tissue for a glandularity and a nodularity.

        Both run from 0 to 1. Nodules mottle the tissue, and leave its mean as it is.
        """
        cone = ramp(self._reach, 0.75 + 0.4 * glandularity, 0.3) * self._inside
        gland = cone * ramp(self._lumps + 2.4 * cone * glandularity, -0.9, 3.2)
        return self._without_glands + 0.46 * gland + 0.12 * nodularity * self._nodules


@cache
def _duct_pattern() -> Field:
    """Each breast takes its own part of it."""
    return noise(np.random.default_rng(0), (2048, 1024), 1, 14, 3.5)


def _pectoral_muscle(
    rng: np.random.Generator, x: Field, y: Field, width_mm: float, height_mm: float, pixel_mm: float
) -> Field:
    within_mm = width_mm * (1 - (y / height_mm) ** 1.4) - x
    fibres = noise(rng, (512, 64), 1, 8, 2)
    along_fibres = ndimage.map_coordinates(fibres, [within_mm * 3 + 256, y * 0.15], order=1, mode="mirror")
    muscle: Field = ramp(within_mm, -1, 3) * (
        0.15 + 0.22 * ramp(within_mm, 0, width_mm) + 0.008 * along_fibres
    )
    return muscle
