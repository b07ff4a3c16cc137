"""Masses and calcifications, drawn into a view."""

import math
from dataclasses import dataclass

import numpy as np

from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import LesionType
from mammocast.exams.anatomy.places import Quadrant
from mammocast.exams.exam import View
from mammocast.exams.results import Box
from mammocast.phantom.texture import Field, ramp

_CENTRAL_RADIUS_MM = 12


@dataclass(frozen=True, slots=True)
class Site:
    """A lesion's place in the breast, in millimetres from the line that runs straight back from the nipple.

    `obliquity_degrees` is the angle between the CC and the MLO beam.
    """

    outwards_mm: float
    upwards_mm: float
    obliquity_degrees: float = 50

    @classmethod
    def random(cls, rng: np.random.Generator, reach_mm: float) -> Site:
        """Anywhere within reach of the line, seen at one of the angles that radiographers use."""
        radius, angle = reach_mm * math.sqrt(rng.random()), rng.uniform(0, math.tau)
        return cls(radius * math.cos(angle), radius * math.sin(angle), rng.uniform(40, 60))

    @property
    def quadrant(self) -> Quadrant:
        if math.hypot(self.outwards_mm, self.upwards_mm) < _CENTRAL_RADIUS_MM:
            return Quadrant.CENTRAL
        level, side = (
            "upper" if self.upwards_mm > 0 else "lower",
            "outer" if self.outwards_mm > 0 else "inner",
        )
        return Quadrant(f"{level}_{side}")

    def across_mm(self, view: View) -> float:
        """How far from that line a view shows it, towards the top of the picture."""
        angle = math.radians(self.obliquity_degrees if view == View.MLO else 0)
        return self.outwards_mm * math.cos(angle) + self.upwards_mm * math.sin(angle)


@dataclass(frozen=True, slots=True)
class PlannedLesion:
    """A lesion that is still to be drawn into the views.

    `depth` runs from the chest wall (0) to the nipple (1), and is the same in both views.

    With a `site`, both views show one point in space. Without, each view draws the lesion's height anew.
    """

    lesion_type: LesionType
    pathology: Pathology
    radius_mm: float
    depth: float
    site: Site | None = None

    @classmethod
    def random(cls, rng: np.random.Generator, pathology: Pathology) -> PlannedLesion:
        is_cluster = pathology == Pathology.MALIGNANT and rng.random() < 0.2
        lesion_type = LesionType.CALCIFICATIONS if is_cluster else LesionType.MASS
        return cls(lesion_type, pathology, rng.uniform(6, 11), rng.uniform(0.4, 0.65))


def draw_lesion(
    rng: np.random.Generator, density: Field, pixel_mm: float, lesion: PlannedLesion, x_mm: float, y_mm: float
) -> Box:
    """Add the lesion to `density`, and return its box in pixels."""
    x, y, radius = x_mm / pixel_mm, y_mm / pixel_mm, lesion.radius_mm / pixel_mm
    top, left = max(int(y - 3 * radius), 0), max(int(x - 3 * radius), 0)
    region = density[top : int(y + 3 * radius), left : int(x + 3 * radius)]
    rows, columns = np.meshgrid(*map(np.arange, region.shape), indexing="ij")
    dx, dy = (columns + left + 0.5 - x) / radius, (rows + top + 0.5 - y) / radius
    if lesion.lesion_type == LesionType.CALCIFICATIONS:
        region += _cluster(rng, dx, dy, max(0.25 / lesion.radius_mm, 0.6 / radius))
    else:
        region += _mass(rng, np.hypot(dx, dy), np.arctan2(dy, dx), lesion.pathology == Pathology.MALIGNANT)
    reach = 1.25 * radius
    return Box(x - reach, y - reach, x + reach, y + reach)


def _mass(rng: np.random.Generator, distance: Field, angle: Field, is_malignant: bool) -> Field:
    """A cancer is irregular, indistinct and spiculated; a benign mass is oval and sharp."""
    lobes = range(2, 9) if is_malignant else (2,)
    edge = 1 + sum(0.25 / lobe * np.cos(lobe * angle + rng.uniform(0, 2 * np.pi)) for lobe in lobes)
    relative = distance / edge
    if not is_malignant:
        return 0.17 * np.sqrt(np.clip(1 - relative**2, 0, 1)) ** 0.7
    mass: Field = 0.36 * ramp(relative, 1.2, 0.35)
    for direction in rng.uniform(0, 2 * np.pi, 34).tolist():
        turned = angle - direction + rng.normal(0, 0.07) * distance
        across = distance * np.sin(turned) / rng.uniform(0.025, 0.07)
        along = ramp(distance, rng.uniform(1.4, 2.9), 0.8) * ramp(distance, 0.3, 0.9)
        mass += rng.uniform(0.04, 0.11) * np.exp(-(across**2)) * (np.cos(turned) > 0) * along
    return mass


def _cluster(rng: np.random.Generator, dx: Field, dy: Field, speck_size: float) -> Field:
    specks = 0.08 * ramp(np.hypot(dx, dy), 1.2, 0.3)
    for x, y in np.clip(rng.normal(0, 0.4, (28, 2)), -1, 1).tolist():
        specks += rng.uniform(0.2, 0.5) * np.exp(-((dx - x) ** 2 + (dy - y) ** 2) / speck_size**2)
    return specks
