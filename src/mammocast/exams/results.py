"""What scoring gives: findings, image scores, risks and exam results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mammocast.exams.exam import Identity, Image, Skipped


class Box(NamedTuple):
    """Pixel edges: x is the column, y the row, and (0, 0) the outer corner of the top left pixel."""

    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    def contains(self, x: float, y: float) -> bool:
        return self.x0 <= x <= self.x1 and self.y0 <= y <= self.y1


@dataclass(frozen=True, slots=True)
class Finding:
    """A suspicious region in the file's stored pixels. Frames count from 1."""

    box: Box
    frame: int
    score: float
    marked: bool


@dataclass(frozen=True, slots=True)
class ImageResult:
    """An image that a model used. `score` is None if that was the risk model alone.

    `raw_score` is the score before any calibration.
    """

    image: Image
    score: float | None = None
    findings: tuple[Finding, ...] = ()
    raw_score: float | None = None


@dataclass(frozen=True, slots=True)
class RiskView:
    """A view's share in the exam's vector, and where in it the risk comes from.

    `heat` covers the whole upright picture (chest wall on the left). 255 is the exam's hottest spot.
    """

    image: Image
    weight: float
    heat: NDArray[np.uint8] = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Risk:
    """`by_year[k]` is the calibrated probability of cancer within k + 1 years.

    `density` holds the predicted probabilities of BI-RADS a to d, if the model has that head. `saliency` is
    the size of the five-year risk's gradient for each factor. `priors` are the earlier exams that were used.
    """

    by_year: tuple[float, ...]
    risk_factors_given: tuple[str, ...]
    exam_vector: tuple[float, ...] = field(repr=False)
    views: tuple[RiskView, ...]
    density: tuple[float, ...]
    saliency: Mapping[str, float] = field(repr=False, hash=False)
    priors: tuple[Identity, ...]


@dataclass(frozen=True, slots=True)
class ExamResult:
    """What could not be computed is None, with the reason in `notes`."""

    identity: Identity
    detection_score: float | None
    left_score: float | None
    right_score: float | None
    risk: Risk | None
    images: tuple[ImageResult, ...]
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]

    @property
    def views_scored(self) -> int:
        """How many of the four standard views were used."""
        return len({result.image.label for result in self.images})
