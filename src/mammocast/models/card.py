"""The model card: all that a model folder's `model.json` says. It needs no torch."""

import json
from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from mammocast.exams.exam import Image, Kind
from mammocast.exams.results import ModelId, Risk
from mammocast.files import short_hash
from mammocast.models.codes import ModelCode, RefusalCode
from mammocast.models.old_cards import upgraded_card
from mammocast.models.tasks import Task
from mammocast.notes import Note
from mammocast.stats.logistic_lines import apply_lines

FORMAT_VERSION = 2

# Keys of `operating_points`: a detector's, and a risk model's two for the five-year risk.
SUSPICIOUS = "suspicious"
HIGH_RISK = "high_risk"
HIGH_RISK_WITH_FACTORS = "high_risk_with_risk_factors"
# A calibration on fewer is called imprecise.
ENOUGH_CANCERS = 100
_BASE64 = r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"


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
        """Calibrate raw probabilities.

        For risks, the last axis runs over years, and a later year's is never below an earlier one's.
        """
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


class Role(StrEnum):
    """What a group of patients did for a model."""

    TRAINING = "training"
    VALIDATION = "validation"
    CALIBRATION = "calibration"


class PatientRecord(Settings):
    """Patients that a model has seen, as hashes. `models.patients` writes and reads them."""

    role: Role
    count: int
    is_public: bool = False
    key_id: str = ""
    salt: str
    patient_hashes: str = Field(default="", pattern=_BASE64, repr=False)
    study_hashes: str = Field(default="", pattern=_BASE64, repr=False)


class ModelCard(Settings):
    """What a model is, what it takes, what it learned from and how well it did.

    `loader` names the installed code that runs the model. Only that code interprets `architecture` and
    `preprocessing`. `exam_notes` go into the notes of every exam that the model scores. `patients`
    records whom it has seen, so that they can be left out of its evaluation.
    """

    format_version: int = FORMAT_VERSION
    name: str
    task: Task
    loader: str
    description: str
    licence: str
    architecture: dict[str, Any] = {}
    preprocessing: dict[str, Any] = {}
    image_kinds: tuple[Kind, ...]
    calibration: Calibration | None = None
    operating_points: dict[str, OperatingPoint] = {}
    training_data: str
    training_devices: tuple[str, ...] = ()
    training_settings: dict[str, Any] = {}
    trained_on_phantoms: bool = False
    accuracy: tuple[Figure, ...] = ()
    limitations: tuple[Note, ...] = ()
    exam_notes: tuple[Note, ...] = ()
    weights_sha256: str = ""
    patients: tuple[PatientRecord, ...] = ()

    _upgrade = model_validator(mode="before")(upgraded_card)

    @property
    def fingerprint(self) -> str:
        """The start of the weights' hash, then a hash of everything else on the card that changes a score."""
        settings = self.model_dump(
            mode="json",
            include={
                "architecture": True,
                "preprocessing": True,
                "calibration": {"x", "slopes", "intercepts"},
            },
        )
        return f"{self.weights_sha256[:12]}-{short_hash(json.dumps(settings, sort_keys=True))[:6]}"

    @property
    def model_id(self) -> ModelId:
        return ModelId(self.task, self.name, self.fingerprint)

    def calibrated_scores(self, raw_scores: ArrayLike) -> NDArray[np.float64]:
        """A detector's scores as they are reported: the raw ones, unless there is a calibration."""
        scores = np.asarray(raw_scores, np.float64)
        return self.calibration.apply(scores[..., None])[..., 0] if self.calibration else scores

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

    def refusal(self, image: Image) -> Note | None:
        """Why this model must not give a number for the image, if it must not."""
        if self.trained_on_phantoms and not image.is_phantom:
            reason = f"{self.name} learned on phantoms, so it refuses real exams"
            return Note(RefusalCode.REAL_EXAM_REFUSED, reason)
        if image.kind not in self.image_kinds:
            return Note(RefusalCode.KIND_REFUSED, f"{self.name} does not take {image.kind} images")
        return None

    def notes_for(self, images: Collection[Image]) -> Iterator[Note]:
        """What the reader of a number that this model made from these images should know of the model."""
        yield from self.exam_notes
        if self.trained_on_phantoms:
            yield Note(ModelCode.PHANTOM_MODEL, f"{self.name} learned on phantoms: a demonstration only")
        known = [device.casefold() for device in self.training_devices]
        for device in sorted({image.device for image in images}):
            if known and not any(name in device.casefold() for name in known):
                subject = f"the device ({device}) is" if device else "the device is not stated, and may be"
                yield Note(
                    ModelCode.OTHER_DEVICE,
                    f"{subject} unlike those that {self.name} learned from "
                    f"({', '.join(self.training_devices)})",
                )
