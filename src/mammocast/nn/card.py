"""The model card: all that a model folder's `model.json` says. It needs no torch."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

from mammocast.errors import UnusableImageError
from mammocast.exams.exam import Image, Kind
from mammocast.exams.results import Risk
from mammocast.stats.logistic_lines import apply_lines

FORMAT_VERSION = 1

Task = Literal["detection", "risk"]

# Keys of `operating_points`: a detector's, and a risk model's two for the five-year risk.
SUSPICIOUS = "suspicious"
HIGH_RISK = "high_risk"
HIGH_RISK_WITH_FACTORS = "high_risk_with_risk_factors"
# For risk, about that of the paper's comparator, Tyrer-Cuzick's 20% lifetime risk.
USUAL_SPECIFICITY: dict[Task, float] = {"detection": 0.9, "risk": 0.85}
# A calibration on fewer is called imprecise.
ENOUGH_CANCERS = 100


class Settings(BaseModel):
    """Immutable, and a mistyped key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Calibration(Settings):
    """probability = sigmoid(slope * x + intercept), for each year of a risk or for the one score."""

    x: Literal["probability", "logit"]
    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]
    fitted_on: str

    def apply(self, raw_probabilities: ArrayLike) -> NDArray[np.float64]:
        """For risks, the last axis runs over years, and a later year's is never below an earlier one's."""
        return apply_lines(raw_probabilities, self.x, self.slopes, self.intercepts)


class OperatingPoint(Settings):
    """A score at or above `threshold` is positive."""

    threshold: float
    basis: str


class Figure(Settings):
    """A measured accuracy, with its 95% interval where one is known."""

    metric: str
    data: str
    value: float
    low: float | None = None
    high: float | None = None
    n: int | None = None

    @property
    def summary(self) -> str:
        interval = "" if self.low is None else f" ({self.low:.2f} to {self.high:.2f})"
        return f"{self.value:.2f}{interval}" + (f", n = {self.n:,}" if self.n else "")


class ModelCard(Settings):
    format_version: int = FORMAT_VERSION
    name: str
    task: Task
    description: str
    licence: str
    architecture: dict[str, Any]
    preprocessing: dict[str, Any]
    image_kinds: tuple[Kind, ...]
    calibration: Calibration | None = None
    operating_points: dict[str, OperatingPoint] = {}
    training_data: str
    training_devices: tuple[str, ...] = ()
    training_settings: dict[str, Any] = {}
    trained_on_phantoms: bool = False
    accuracy: tuple[Figure, ...] = ()
    limitations: tuple[str, ...] = ()
    exam_note: str = ""  # goes into the notes of every exam that the model scores
    weights_sha256: str = ""

    def threshold(self) -> float | None:
        """The detection score from which a box is marked and an exam is positive."""
        point = self.operating_points.get(SUSPICIOUS)
        return point.threshold if point else None

    def threshold_for(self, risk: Risk) -> float | None:
        """The five-year risk from which an exam is high-risk, given how its risk factors were got."""
        point = self.operating_points.get(HIGH_RISK)
        if risk.risk_factors_given:
            point = self.operating_points.get(HIGH_RISK_WITH_FACTORS, point)
        return point.threshold if point else None

    def refusal(self, image: Image) -> str:
        """Why this model must not give a number for the image, if it must not."""
        if self.trained_on_phantoms and not image.is_phantom:
            return f"{self.name} learned on phantoms, so it refuses real exams"
        return "" if image.kind in self.image_kinds else f"{self.name} does not take {image.kind} images"

    def require_suitable(self, image: Image) -> None:
        if refusal := self.refusal(image):
            raise UnusableImageError(refusal)
