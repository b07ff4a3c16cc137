"""The calibration formula and its inverse. It needs NumPy alone, since every model card uses it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Floats, require

Scale = Literal["probability", "logit"]
SMALLEST_PROBABILITY = 1e-12


def _logit(probabilities: Floats) -> Floats:
    inside = np.clip(probabilities, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    return np.log(inside) - np.log1p(-inside)


def _sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


def on_scale(probabilities: ArrayLike, x: Scale) -> Floats:
    require(x in ("probability", "logit"), x, "x must be 'probability' or 'logit'")
    values = np.asarray(probabilities, np.float64)
    return values if x == "probability" else _logit(values)


def apply_lines(raw: ArrayLike, x: Scale, slopes: Sequence[float], intercepts: Sequence[float]) -> Floats:
    """sigmoid(slope * x + intercept). One line acts on each value apart.

    With several, the last axis runs over years, and each year's risk is raised to the year before's.
    """
    calibrated = _sigmoid(on_scale(raw, x) * np.array(slopes) + intercepts)
    return calibrated if len(slopes) == 1 else np.maximum.accumulate(calibrated, axis=-1)


def undo_lines(reported: ArrayLike, x: Scale, slopes: Sequence[float], intercepts: Sequence[float]) -> Floats:
    """The raw values. Where a year's risk was raised, it gives the most that the raw value can have been."""
    inputs = (on_scale(reported, "logit") - intercepts) / np.array(slopes)
    return inputs if x == "probability" else _sigmoid(inputs)
