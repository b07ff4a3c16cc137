"""How long and how fast a stage trains."""

import math
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from mammocast.models.card import Settings

# "auto" is bfloat16 on a device that computes in it natively, and float32 on any other.
Precision = Literal["32-true", "bf16-mixed", "auto"]


class Schedule(Settings):
    """Adam, with `batch_size` examples in each process. No steps leave the stage out.

    With `anneal` the rate warms up over a twentieth of the steps, then falls as a cosine. After `patience`
    validations without a gain, the best weights come back and the rate falls to a tenth.
    """

    steps: NonNegativeInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    anneal: bool = False
    quarter_rate_every: PositiveInt | None = None
    max_gradient_norm: PositiveFloat | None = None
    weight_decay: float = Field(default=0, ge=0)
    # The decay goes into the gradient, as in plain Adam, and not beside it as in AdamW.
    decay_as_l2_penalty: bool = False
    validate_every: PositiveInt | None = None
    patience: PositiveInt | None = None

    def rate_at(self, step: int) -> float:
        rate = self.learning_rate / 4 ** (step // (self.quarter_rate_every or self.steps))
        if not self.anneal:
            return rate
        warm_up = min(1, 20 * (step + 1) / self.steps)
        return rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2
