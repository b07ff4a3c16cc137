"""The Gail model of invasive breast cancer risk, as in the NCI's Breast Cancer Risk Assessment Tool.

It is meant for women with no history of breast cancer, DCIS or LCIS, and no known BRCA mutation. Risks are
fractions, and allow for death from other causes.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mammocast.stats.arrays import Floats
from mammocast.stats.estimate import InvalidInputError
from mammocast.stats.gail_constants import (
    AVERAGE_WHITE_RATES,
    BAND_YEARS,
    COEFFICIENTS,
    HYPERPLASIA_FACTORS,
    OLDEST_AGE,
    RATES,
    YOUNGEST_AGE,
    Group,
    Rates,
)

OLDER_FROM_AGE = 50
# Other tools write 98 and 99 for "none" and "unknown". Read as counts, they would silently raise the risk.
FIRST_SENTINEL = 98
HISPANIC = (Group.HISPANIC_US_BORN, Group.HISPANIC_FOREIGN_BORN)
WHITE_MODEL = (Group.WHITE, Group.OTHER_OR_UNKNOWN)


def _check(valid: bool, rule: str, found: object) -> None:
    if not valid:
        raise InvalidInputError(f"{rule}; found {found!r}")


@dataclass(frozen=True)
class Woman:
    """The model's inputs. None is unknown. `affected_relatives` are mother, sisters and daughters."""

    age: float
    group: Group = Group.OTHER_OR_UNKNOWN
    biopsies: int | None = None
    atypical_hyperplasia: bool | None = None
    menarche_age: float | None = None
    first_birth_age: float | None = None
    no_births: bool = False
    affected_relatives: int | None = None

    def __post_init__(self) -> None:
        age, menarche, birth = self.age, self.menarche_age, self.first_birth_age
        _check(
            YOUNGEST_AGE <= age < OLDEST_AGE, f"age must be from {YOUNGEST_AGE} to under {OLDEST_AGE}", age
        )
        _check(self.group in COEFFICIENTS, f"group must be one of {', '.join(Group)}", self.group)
        for name, count in (("biopsies", self.biopsies), ("affected_relatives", self.affected_relatives)):
            _check(count is None or count in range(FIRST_SENTINEL), f"{name} must be a count, or None", count)
        hyperplasia = self.atypical_hyperplasia
        _check(
            hyperplasia in HYPERPLASIA_FACTORS, "atypical_hyperplasia must be yes, no or None", hyperplasia
        )
        _check(
            hyperplasia is None or bool(self.biopsies), "atypical_hyperplasia needs a biopsy", self.biopsies
        )
        _check(
            menarche is None or 0 < menarche <= age, f"menarche_age must be above 0 and by {age:g}", menarche
        )
        _check(self.no_births in (False, True), "no_births must be yes or no", self.no_births)
        _check(birth is None or not self.no_births, "with no_births, first_birth_age must be None", birth)
        # The model for Black women does not use the first birth.
        if birth is not None and self.group != Group.BLACK:
            in_order = birth > 0 and (menarche or 0) <= birth <= age
            _check(in_order, f"first_birth_age must lie between menarche and the age of {age:g}", birth)


def _first_birth_category(woman: Woman) -> int:
    if woman.no_births:
        return 2
    starts = (20, 30) if woman.group in HISPANIC else (20, 25, 30)
    return sum((woman.first_birth_age or 0) >= start for start in starts)


def relative_risk(woman: Woman, at_age: float) -> float:
    """Against a woman of her group in the lowest category of every factor. It changes at 50."""
    group, weights = woman.group, COEFFICIENTS[woman.group]
    biopsies = min(woman.biopsies or 0, 1 if group in HISPANIC else 2)
    relatives = min(woman.affected_relatives or 0, 2 if group in (*WHITE_MODEL, Group.BLACK) else 1)
    menarche = sum(
        (woman.menarche_age or math.inf) < end for end in ((14,) if group == Group.BLACK else (12, 14))
    )
    birth = _first_birth_category(woman)
    return HYPERPLASIA_FACTORS[woman.atypical_hyperplasia] * math.exp(
        biopsies * (weights.biopsies + weights.biopsies_from_50 * (at_age >= OLDER_FROM_AGE))
        + menarche * weights.menarche
        + birth * weights.first_birth
        + relatives * (weights.relatives + weights.first_birth_with_relatives * birth)
    )


def _project(age: float, to_age: float, rates: Rates, factors: tuple[float, float]) -> float:
    """Project the absolute risk from `age` to `to_age`.

    `factors` multiply the incidence before the age of 50 and from it.
    """
    _check(age < to_age <= OLDEST_AGE, f"to_age must be above {age:g} and at most {OLDEST_AGE}", to_age)
    risk, healthy = 0.0, 1.0
    for start, (incidence, mortality) in zip(range(YOUNGEST_AGE, OLDEST_AGE, BAND_YEARS), rates, strict=True):
        years = min(to_age, start + BAND_YEARS) - max(age, start)
        if years > 0:
            hazard = incidence * factors[start >= OLDER_FROM_AGE]
            leaving = -math.expm1(-(hazard + mortality) * years)
            risk += healthy * leaving * hazard / (hazard + mortality)
            healthy *= 1 - leaving
    return risk


def absolute_risk(woman: Woman, to_age: float) -> float:
    """The chance of a cancer between her age and `to_age`. Lifetime risk runs to 90."""
    younger, older = COEFFICIENTS[woman.group].baseline_shares
    factors = younger * relative_risk(woman, YOUNGEST_AGE), older * relative_risk(woman, OLDER_FROM_AGE)
    return _project(woman.age, to_age, RATES[woman.group], factors)


def average_risk(woman: Woman, to_age: float) -> float:
    """`absolute_risk` for the average woman of her age and group."""
    rates = AVERAGE_WHITE_RATES if woman.group in WHITE_MODEL else RATES[woman.group]
    return _project(woman.age, to_age, rates, (1, 1))


def gail_risks(women: Iterable[Woman], years: Sequence[float] = (1, 2, 3, 4, 5)) -> Floats:
    """Women by years: the risk within so many years, as score columns beside a model's."""
    risks = [[absolute_risk(woman, woman.age + span) for span in years] for woman in women]
    return np.array(risks, dtype=np.float64).reshape(len(risks), len(years))
