"""The choices that define a cohort. The defaults are each paper's main analysis."""

import math
from dataclasses import dataclass
from enum import StrEnum

from mammocast.errors import MammocastError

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


@dataclass(frozen=True)
class CohortRules:
    """Each field is the option of `cohort build` of that name. `split` gives train, dev and test shares."""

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
        for name, options in (("positives", Positives), ("negatives", Negatives)):
            if getattr(self, name) not in tuple(options):
                raise MammocastError(f"--{name} is {getattr(self, name)!r}. Choose {', '.join(options)}.")
        for name in ("index_months", "training_months", "exclude_cancers_within"):
            if getattr(self, name) not in (None, *range(1, _MAX_WINDOW_MONTHS + 1)):
                raise MammocastError(
                    f"--{name.replace('_', '-')} is {getattr(self, name)}. "
                    f"Give whole months from 1 to {_MAX_WINDOW_MONTHS}."
                )
        if self.split and not (
            len(self.split) == 3 and min(self.split) >= 0 and math.isclose(sum(self.split), 100)
        ):
            raise MammocastError("--split takes train, dev and test percentages that sum to 100: 80/10/10.")
