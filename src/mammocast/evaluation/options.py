"""What a user chooses about an evaluation. It imports nothing heavy, so that `--help` can show defaults."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mammocast.errors import MammocastError

FEWEST_RESAMPLES = 20


@dataclass(frozen=True)
class Options:
    """Each field is the command's option of that name. A threshold under "" is the first model's."""

    score: Sequence[str] = ()
    by: Sequence[str] = ()
    where: Mapping[str, str] = field(default_factory=dict)
    split: str | None = None
    per_breast: bool = False
    loose_ids: bool = False
    threshold: Mapping[str, float] = field(default_factory=dict)
    specificity: Sequence[float] = (0.9,)
    sensitivity: Sequence[float] = (0.9,)
    size_shares: Sequence[float] | None = None
    match: str | None = None
    exclude_cancers_within: float | None = None
    reader: Sequence[str] = ()
    recalled: str | None = None
    panels_per_size: int = 200
    resamples: int = 2000
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("score", "by", "reader"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        for name in ("specificity", "sensitivity"):
            for rate in getattr(self, name):
                _require(0 < rate < 1, name, rate, "a fraction between 0 and 1, such as 0.9")
        for value in self.threshold.values():
            _require(math.isfinite(value), "threshold", value, "a finite number")
        shares, months = self.size_shares or (25,) * 4, self.exclude_cancers_within
        adds_up = len(shares) == 4 and min(shares) >= 0 and math.isclose(sum(shares), 100)
        _require(adds_up, "size-shares", shares, "four percentages that add up to 100, such as 49/25/11/15")
        _require(months is None or 0 < months < 60, "exclude-cancers-within", months, "months, under 60")
        _require(
            self.resamples >= FEWEST_RESAMPLES, "resamples", self.resamples, f"{FEWEST_RESAMPLES} or more"
        )
        _require(self.panels_per_size >= 1, "panels-per-size", self.panels_per_size, "1 or more")
        _require(0 <= self.seed < 2**32, "seed", self.seed, "a whole number from 0 to 4294967295")


def _require(valid: bool, option: str, found: object, expected: str) -> None:
    if not valid:
        raise MammocastError(f"--{option} is {found}. Give {expected}.")


DEFAULTS = Options()
