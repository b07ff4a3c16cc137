"""The choices that define a cohort. The defaults are each paper's main analysis."""

import math
from dataclasses import dataclass
from enum import StrEnum
from numbers import Real

from mammocast.errors import MammocastError, option

_MAX_WINDOW_MONTHS = 120


class Design(StrEnum):
    """Which exams get a detection outcome: one for each patient, as in Lotter et al., or every screen."""

    MATCHED = "matched"
    CONSECUTIVE = "consecutive"


class Positives(StrEnum):
    INDEX = "index"
    PRE_INDEX = "pre-index"


class Negatives(StrEnum):
    CONFIRMED = "confirmed"
    ALL = "all"
    CANCER_FREE = "cancer-free"  # whatever the BI-RADS, and without one


class FollowUpMeaning(StrEnum):
    """What a registry's `last_followup_date` is."""

    LAST_VISIT = "last-visit"  # the registry would have recorded a later cancer too
    END_OF_FOLLOW_UP = "end-of-follow-up"  # it would have missed a later cancer


# The rules that belong to one design alone.
_RULES_OF_DESIGN = {
    Design.MATCHED: ("index_months", "positives", "negatives", "benigns", "training", "training_months"),
    Design.CONSECUTIVE: ("cancer_months",),
}


@dataclass(frozen=True)
class CohortRules:
    """The definitions by which `build_cohort` labels exams. Each is the command's option of that name.

    Attributes:
        index_months: An index exam is followed by a diagnosis within this many months.
        positives: Which exams get `cancer` 1: "index" or "pre-index".
        negatives: Which get `cancer` 0: "confirmed", "all" negatives, or any screen that is "cancer-free".
        benigns: Mix in one benign biopsy for every ten negatives.
        exclude_cancers_within: For risk, leave out exams with a cancer within this many months.
        exclude_screen_positive: For risk, leave out recalled exams with a cancer within a year.
        keep_incomplete: For risk, keep exams that lack one of the four views.
        training: Label patients who have no split by the rules for training.
        training_months: A training exam is a cancer if a diagnosis follows within this many months.
        split: The percentages of patients for train, dev and test, such as (80, 10, 10).
        seed: Seeds the choice among a patient's exams. It has no effect on the split.
        design: "matched" takes one exam for each patient, and "consecutive" takes every screen.
        cancer_months: A consecutive screen is a cancer if a diagnosis follows within this many months.

    Example:
        >>> rules = CohortRules(design="consecutive", split=(0, 30, 70))
    """

    index_months: int = 3
    positives: Positives = Positives.INDEX
    negatives: Negatives = Negatives.CONFIRMED
    benigns: bool = False
    exclude_cancers_within: int | None = None
    exclude_screen_positive: bool = False
    keep_incomplete: bool = False
    training: bool = False
    training_months: int = 15
    split: tuple[float, ...] | None = None
    seed: int = 0
    design: Design = Design.MATCHED
    cancer_months: int = 12

    def __post_init__(self) -> None:
        for name, options in (("positives", Positives), ("negatives", Negatives), ("design", Design)):
            require_choice(name, getattr(self, name), options)
        for name in ("index_months", "training_months", "cancer_months", "exclude_cancers_within"):
            months = getattr(self, name)
            if months not in range(1, _MAX_WINDOW_MONTHS + 1) and months != getattr(CohortRules, name):
                raise MammocastError(
                    f"{option(name)} is {months!r}. Give whole months from 1 to {_MAX_WINDOW_MONTHS}."
                )
        for design, names in _RULES_OF_DESIGN.items():
            for name in names:
                if design != self.design and getattr(self, name) != getattr(CohortRules, name):
                    raise MammocastError(f"{option(name)} applies only where {option('design')} is {design}.")
        shares = self.split
        if shares and not (
            len(shares) == 3
            and all(isinstance(share, Real) and not share < 0 for share in shares)
            and math.isclose(sum(shares), 100)
        ):
            raise MammocastError(
                f"{option('split')} takes three percentages that sum to 100, for train, dev and test, "
                "such as 80, 10 and 10."
            )


def require_choice(keyword: str, value: object, options: type[StrEnum]) -> None:
    if value not in tuple(options):
        raise MammocastError(f"{option(keyword)} is {value!r}. Choose {' or '.join(options)}.")
