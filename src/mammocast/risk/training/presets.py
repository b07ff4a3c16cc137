"""The presets that train a risk model."""

from typing import Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from mammocast.exams.exam import Kind
from mammocast.models.card import Settings
from mammocast.models.tasks import TASKS
from mammocast.nn.training.schedule import Precision, Schedule
from mammocast.risk.factors import FACTOR_WIDTHS
from mammocast.risk.mirai.release import PREPROCESSING
from mammocast.risk.settings import Architecture, Preprocessing


class RiskSchedule(Schedule):
    risk_factor_weight: NonNegativeFloat = 0.2
    # The discriminator's updates for each one of the model. With 0, or one device, there is no adversary.
    adversary_steps: NonNegativeInt = 0
    adversary_weight: NonNegativeFloat = 1
    dropout: float = Field(default=0, ge=0, lt=1)
    # Hidden at random, so that the model learns to do without them.
    hidden_factor_share: float = Field(default=0.5, ge=0, lt=1)
    hidden_prior_share: float = Field(default=0.1, ge=0, lt=1)
    max_turn_degrees: NonNegativeInt = 20
    # Half of the exams have left and right exchanged.
    swap_breasts: bool = False


class Preset(Settings):
    architecture: Architecture
    preprocessing: Preprocessing
    imagenet_weights: str | None = "resnet18.tv_in1k"
    image_kinds: tuple[Kind, ...] = (Kind.DIGITAL, Kind.SYNTHETIC, Kind.UNKNOWN)
    encoder: RiskSchedule
    aggregator: RiskSchedule
    aggregator_tuning: RiskSchedule
    end_to_end: RiskSchedule
    dev_fraction: float = Field(default=0.2, gt=0, lt=1)
    # Of the high-risk threshold. The default is about that of the paper's comparator.
    specificity: float = Field(default=TASKS["risk"].usual_specificity, gt=0, lt=1)
    # Gradients are accumulated over pieces of a batch with at most this many pixels: about 7 GiB.
    pixels_at_once: PositiveInt = 4 * PREPROCESSING.rows * PREPROCESSING.columns
    precision: Precision = "32-true"


def _paper() -> Preset:
    epoch = 1500
    shared: dict[str, Any] = {
        "steps": 15 * epoch,
        "validate_every": epoch,
        "patience": 10,
        "weight_decay": 5e-5,
        "decay_as_l2_penalty": True,
    }
    aggregator = RiskSchedule(batch_size=64, learning_rate=1e-3, adversary_steps=3, **shared)
    return Preset(
        architecture=Architecture(
            width=512, heads=8, layers=1, pooling="attention", risk_factors=tuple(FACTOR_WIDTHS)
        ),
        preprocessing=PREPROCESSING,
        encoder=RiskSchedule(batch_size=32, learning_rate=1e-4, **shared),
        aggregator=aggregator,
        aggregator_tuning=aggregator.model_copy(update={"learning_rate": 1e-4}),
        end_to_end=RiskSchedule(batch_size=32, learning_rate=1e-5, **shared),
    )


def _small() -> Preset:
    shared: dict[str, Any] = {"anneal": True, "weight_decay": 0.05, "max_gradient_norm": 1}
    tuning = RiskSchedule(
        steps=600,
        batch_size=128,
        learning_rate=1e-4,
        validate_every=100,
        adversary_steps=3,
        dropout=0.1,
        **shared,
    )
    return Preset(
        architecture=Architecture(
            width=64,
            heads=4,
            layers=1,
            pooling="attention",
            encoder_stages=2,
            risk_factors=tuple(FACTOR_WIDTHS),
            principal_components=16,
        ),
        preprocessing=PREPROCESSING.model_copy(update={"rows": 80, "columns": 64}),
        encoder=RiskSchedule(steps=500, batch_size=32, learning_rate=2e-3, max_turn_degrees=0, **shared),
        aggregator=tuning.model_copy(
            update={"learning_rate": 5e-3, "weight_decay": 0.3, "swap_breasts": True}
        ),
        aggregator_tuning=tuning,
        end_to_end=RiskSchedule(steps=200, batch_size=8, learning_rate=3e-5, validate_every=100, **shared),
    )


PRESETS = {"paper": _paper(), "small": _small()}
