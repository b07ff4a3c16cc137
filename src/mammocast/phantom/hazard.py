"""Phantom patients whose true hazard of cancer is known."""

import math
from dataclasses import dataclass

import numpy as np

from mammocast.cohort.outcome_columns import DAYS_PER_YEAR
from mammocast.exams.exam import Laterality
from mammocast.stats.risk_labels import HORIZON_YEARS

# Far above a real population's, so that a few thousand patients hold enough cancers.
_YEARLY_HAZARD = 0.03
_SHARE_WITH_A_PRIOR = 0.8
_SHARE_LOST_EARLY = 0.3
# After an exam on the old device, cancers come to light later. By five years it has caught up.
_OLD_DEVICES_SHAPE = 1.7


@dataclass(frozen=True, slots=True)
class Patient:
    """The traits that set a phantom patient's risk.

    `glandularity`, `nodularity` and `growth` since the prior exam are on `Parenchyma`'s scales.

    `asymmetry` is the left breast's glandularity less the right one's.
    """

    glandularity: float
    nodularity: float
    asymmetry: float
    growth: float
    days_since_prior: int | None
    age_years: int
    family_history: bool
    atypical_hyperplasia: bool
    is_on_new_device: bool

    @classmethod
    def random(cls, rng: np.random.Generator) -> Patient:
        has_prior = rng.random() < _SHARE_WITH_A_PRIOR
        return cls(
            glandularity=rng.beta(2, 2),
            nodularity=rng.beta(1, 1.5),
            asymmetry=rng.normal(0, 0.3),
            growth=rng.normal(0, 0.2) * has_prior,
            days_since_prior=int(rng.integers(330, 800)) if has_prior else None,
            age_years=int(rng.integers(42, 75)),
            family_history=rng.random() < 0.25,
            atypical_hyperplasia=rng.random() < 0.1,
            is_on_new_device=rng.random() < 0.5,
        )

    def glandularity_of(self, side: Laterality, *, at_prior: bool = False) -> float:
        return (
            self.glandularity
            + self.asymmetry * (0.5 if side == Laterality.LEFT else -0.5)
            - self.growth * at_prior
        )

    @property
    def density(self) -> int:
        return 1 + sum(self.glandularity > edge for edge in (0.25, 0.5, 0.75))

    @property
    def yearly_hazard(self) -> float:
        """The mean over five years. The device has no part in it."""
        log_ratio = (
            3.4 * (self.nodularity - 0.4)
            + 2.2 * (abs(self.asymmetry) - 0.24)
            + 3.2 * self.growth
            + 1.2 * (self.glandularity - 0.5)
            + 0.025 * (self.age_years - 58)
            + 0.7 * self.family_history
            + 0.9 * self.atypical_hyperplasia
        )
        return _YEARLY_HAZARD * math.exp(log_ratio)

    def true_risk(self, years: int) -> float:
        return -math.expm1(-self.yearly_hazard * HORIZON_YEARS * (years / HORIZON_YEARS) ** self._shape)

    @property
    def _shape(self) -> float:
        """The shape of the Weibull times to diagnosis. It gives a model a reason to learn the device."""
        return 1 if self.is_on_new_device else _OLD_DEVICES_SHAPE

    def follow(self, rng: np.random.Generator) -> tuple[int | None, int]:
        """Days to a cancer that was seen, and days of follow-up."""
        to_cancer = HORIZON_YEARS * rng.exponential(1 / self.yearly_hazard / HORIZON_YEARS) ** (
            1 / self._shape
        )
        followed = rng.uniform(1.01, 5) if rng.random() < _SHARE_LOST_EARLY else rng.uniform(5.01, 7)
        days = int(min(to_cancer, followed) * DAYS_PER_YEAR)
        return days if to_cancer < followed else None, days
