"""A risk model's architecture and preprocessing."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from mammocast.models.card import Settings
from mammocast.risk.factors import FACTOR_WIDTHS

OLDEST_PRIOR_YEARS = 9

Pooling = Literal["attention", "max", "mean"]


class Method(StrEnum):
    """The paper's baselines score each view alone. Hybrid DL joins the risk factors to its features."""

    MIRAI = "mirai"
    IMAGE_ONLY = "image-only"
    HYBRID = "hybrid"


class Architecture(Settings):
    """The defaults are the released model's. With no `layers`, views are only pooled."""

    width: PositiveInt
    heads: PositiveInt
    layers: NonNegativeInt
    pooling: Pooling
    risk_factors: tuple[str, ...]
    method: Method = Method.MIRAI
    encoder_stages: int = Field(default=4, ge=1, le=4)
    independent_years: bool = False
    max_priors: int = Field(default=0, ge=0, le=OLDEST_PRIOR_YEARS)
    # The aggregator sees only this many principal components of the features, which a small cohort needs.
    principal_components: PositiveInt | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        if self.max_priors and self.method != Method.MIRAI:
            raise ValueError(f"the method {self.method} scores each view alone, so it cannot use priors")
        return self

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
