"""What a user chooses about an evaluation. It imports nothing heavy, so that `--help` can show defaults."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal, NoReturn, get_args

from mammocast.errors import MammocastError, option

FEWEST_RESAMPLES, MOST_RESAMPLES = 20, 1_000_000

Endpoint = Literal["any", "invasive"]


@dataclass(frozen=True)
class Options:
    """The choices of an evaluation. Each field is the command's option of that name, and is checked alike.

    A field that takes several values also takes a single one.

    Attributes:
        score: Further columns to evaluate as models, by name or by a pattern such as "AI_*".
        by: Columns to make subgroups of, perhaps with cuts, as in "age:50,60,70". "none" makes none.
        where: For each column, the value or values of the rows to keep.
        split: The `split_group` to evaluate. By default the test split, if there is one.
        per_breast: Whether each breast is a case.
        loose_ids: Whether to join ids that differ in leading zeros, case or spacing.
        threshold: For each model's name, the score from which an exam is positive. A number alone is the
            first model's. By default, a model has the threshold on its card.
        specificity: Specificities at which to report the sensitivity.
        sensitivity: Sensitivities at which to report the specificity.
        size_shares: The percentages of tumours up to 10, 15, 20 and over 20 mm to reweight cancers to.
        match: The model whose specificity the other models' thresholds are matched to.
        exclude_cancers_within: Leave out exams that a cancer follows within this many months.
        reader: Columns that each hold one reader's scores, by name or by a pattern.
        recalled: The code that means a recall in the column `recall`, if that is not yes or no.
        panels_per_size: The number of simulated panels of one size above which a sample is taken.
        resamples: The number of bootstrap resamples.
        seed: The same seed gives the same intervals.
        model: Where a table holds several models' scores, those to use: each a name, a fingerprint or a
            model folder. A folder also supplies the model's card.
        keep_seen_patients: Whether to keep patients whom a model learned from or was calibrated on.
        weight: A column of sampling weights, which say how many exams each exam stands for.
        endpoint: "any" cancer, or "invasive" cancer only.
        recall_from: The reader's score from which a reading counts as a recall.
        reader_study: Whether the readings were made for a study, and so had no part in choosing the exams.
        rule_out: Shares of the lowest scores that no radiologist reads.
        single_read: Shares of the lowest scores that one radiologist reads instead of two.
        second_reader: Shares of the highest scores that AI flags when it replaces the second reader.
        safety_net: Shares of the highest scores that are recalled whatever the radiologists said.
        margin: The share of recalled cancers that a pathway may lose and still be non-inferior.
        capacity: Shares of the screen-negative women who can be offered supplemental MRI.
        horizon: The years after a negative screen in which a cancer counts for supplemental MRI.
        reference: For a subgroup column, the level that the others are compared with. Default: the largest.
        clinical: The clinical model over which the added value of the other models is measured.

    Example:
        ```python
        mammocast.Options(specificity=0.95, by=["density", "age:50,60,70"], where={"site": "North"})
        ```
    """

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
    model: Sequence[str] = ()
    keep_seen_patients: bool = False
    weight: str | None = None
    endpoint: Endpoint = "any"
    recall_from: float | None = None
    reader_study: bool = False
    rule_out: Sequence[float] = (0.2, 0.4, 0.5, 0.6, 0.8)
    single_read: Sequence[float] = (0.5, 0.7, 0.9)
    second_reader: Sequence[float] = (0.02, 0.05, 0.1)
    safety_net: Sequence[float] = (0.005, 0.01, 0.02)
    margin: float = 0.05
    capacity: Sequence[float] = (0.02, 0.05, 0.1, 0.2)
    horizon: int = 2
    reference: Mapping[str, str] = field(default_factory=dict)
    clinical: str | None = None

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            value = getattr(self, name)
            if value is not None or self.__dataclass_fields__[name].default is not None:
                object.__setattr__(self, name, check(name, value))


def _refuse(name: str, found: object, expected: str) -> NoReturn:
    raise MammocastError(f"{option(name)} is {found!r}. Give {expected}.")


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _text(name: str, value: object) -> str:
    """A number or a path stands for the text that would be typed for it."""
    if value is None or len(_several(value)) != 1 or not (text := str(_several(value)[0]).strip()):
        _refuse(name, value, "one name or value")
    return text


def _texts(name: str, value: object) -> tuple[str, ...]:
    return () if value is None else tuple(dict.fromkeys(_text(name, each) for each in _several(value)))


def _flag(name: str, value: object) -> bool:
    return bool(value) if value in (True, False) else _refuse(name, value, "True or False")


def _number(
    name: str,
    value: Any,
    expected: str = "a number, such as 0.2",
    low: float = -math.inf,
    high: float = math.inf,
) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError:
        number = math.nan
    return number if low < number < high else _refuse(name, value, expected)


def _fraction(name: str, value: object) -> float:
    return _number(name, value, "a fraction between 0 and 1, such as 0.05 for 5%", 0, 1)


def _rates(name: str, value: object) -> tuple[float, ...]:
    return tuple(dict.fromkeys(_fraction(name, rate) for rate in _several(value)))


def _shares(name: str, value: object) -> tuple[float, ...]:
    return tuple(sorted(_rates(name, value)))


def _whole(low: int, high: int) -> Callable[[str, object], int]:
    def check(name: str, value: object) -> int:
        if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
            _refuse(name, value, f"a whole number from {low:,} to {high:,}")
        return int(value)

    return check


def named_values(name: str, given: object) -> dict[str, Any]:
    """Read an option that is a mapping, or is written as on the command line: NAME=VALUE, or VALUE alone."""
    if isinstance(given, Mapping):
        return {str(key).strip(): value for key, value in given.items()}
    pairs: dict[str, Any] = {}
    for text in () if given is None else _several(given):
        key, _, value = (part.strip() for part in str(text).rpartition("="))
        if key in pairs or not value:
            _refuse(name, text, "NAME=VALUE, with each name once")
        pairs[key] = value
    return pairs


def _conditions(name: str, given: object) -> dict[str, str]:
    pairs = named_values(name, given)
    if "" in pairs:
        _refuse(name, pairs[""], "a column and its value, as in site=North")
    return {column: _text(name, ",".join(_texts(name, values))) for column, values in pairs.items()}


def _thresholds(name: str, given: object) -> dict[str, float]:
    return {model: _number(name, value) for model, value in named_values(name, given).items()}


def _size_shares(name: str, given: object) -> tuple[float, ...]:
    expected = "four percentages that add up to 100, such as 49/25/11/15"
    shares = [
        _number(name, part, expected)
        for part in _several(given.split("/") if isinstance(given, str) else given)
    ]
    is_valid = len(shares) == 4 and min(shares) >= 0 and math.isclose(sum(shares), 100)
    return tuple(shares) if is_valid else _refuse(name, given, expected)


def _endpoint(name: str, given: object) -> str:
    endpoint = _text(name, given).casefold()
    return (
        endpoint if endpoint in get_args(Endpoint) else _refuse(name, given, " or ".join(get_args(Endpoint)))
    )


_CHECKS: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(("score", "by", "reader", "model"), _texts),
    **dict.fromkeys(("split", "match", "recalled", "weight", "clinical"), _text),
    **dict.fromkeys(("per_breast", "loose_ids", "keep_seen_patients", "reader_study"), _flag),
    **dict.fromkeys(("specificity", "sensitivity"), _rates),
    **dict.fromkeys(("rule_out", "single_read", "second_reader", "safety_net"), _shares),
    **dict.fromkeys(("where", "reference"), _conditions),
    "capacity": lambda name, shares: _shares(name, shares) or _refuse(name, shares, "at least one share"),
    "margin": _fraction,
    "horizon": _whole(1, 5),
    "threshold": _thresholds,
    "size_shares": _size_shares,
    "exclude_cancers_within": lambda name, months: _number(
        name, months, "months, above 0 and under 60", 0, 60
    ),
    "recall_from": _number,
    "endpoint": _endpoint,
    "panels_per_size": _whole(1, 1_000_000),
    "resamples": _whole(FEWEST_RESAMPLES, MOST_RESAMPLES),
    "seed": _whole(0, 2**32 - 1),
}

DEFAULTS = Options()
