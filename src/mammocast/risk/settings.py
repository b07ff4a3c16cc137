"""A risk model's architecture and preprocessing."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt, field_validator

from mammocast.nn.card import Settings
from mammocast.risk.factors import FACTOR_WIDTHS

YEARS = 5

Pooling = Literal["attention", "max", "mean"]


class Architecture(Settings):
    width: PositiveInt
    heads: PositiveInt
    layers: PositiveInt
    pooling: Pooling
    risk_factors: tuple[str, ...]

    @field_validator("risk_factors")
    @classmethod
    def _are_known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := set(names) - set(FACTOR_WIDTHS):
            raise ValueError(f"unknown risk factor {min(unknown)}")
        return names


class Preprocessing(Settings):
    """Each view is windowed to 16 bits, squeezed to this size and standardised."""

    rows: PositiveInt
    columns: PositiveInt
    mean: float
    standard_deviation: PositiveFloat
