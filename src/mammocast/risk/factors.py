"""Mirai's 34 risk factors as blocks of numbers, encoded as in its training."""

from bisect import bisect_left
from collections.abc import Sequence

from mammocast.cohort.risk_factors import EVENTS, RELATIVES, Race, RiskFactors

Block = tuple[float, ...]

_CUT_OFFS = {
    "age": (40, 50, 60, 70, 80),
    "menarche_age": (10, 12, 14, 16),
    "menopause_age": (45, 50, 55, 60),
    "first_pregnancy_age": (20, 25, 30, 35, 40),
    "weight": (100, 130, 160, 190, 220, 250),
    "height": (50, 55, 60, 65, 70, 75),
    "ovarian_cancer_age": (30, 40, 50, 60, 70),
    "hrt_duration": (1, 3, 5, 7),
    "hrt_years_since_stopping": (1, 3, 5, 7),
}
_CATEGORIES: dict[str, tuple[object, ...]] = {
    "density": (1, 2, 3, 4),
    "race": tuple(Race),
    "menopausal_status": ("pre", "peri", "post", "not recorded"),
    "brca": ("untested", "negative", "brca1", "brca2"),
    "hrt_type": ("combined", "estrogen", "unspecified"),
}
_RELATIVES = [f"{relative}_{organ}_cancer" for organ in ("breast", "ovarian") for relative in RELATIVES]
_ORDER = (
    *("density", "family_history", "biopsy_hyperplasia", "biopsy_lcis", "biopsy_atypical_hyperplasia"),
    *("age", "menarche_age", "menopause_age", "first_pregnancy_age", "prior_breast_cancer", "race", "parous"),
    *("menopausal_status", "weight", "height", "ovarian_cancer", "ovarian_cancer_age", "ashkenazi", "brca"),
    *(*_RELATIVES, "hrt_type", "hrt_duration", "hrt_years_since_stopping"),
)
FACTOR_WIDTHS = {
    name: len(_CATEGORIES[name]) if name in _CATEGORIES else len(_CUT_OFFS.get(name, ())) + 1
    for name in _ORDER
}

# An event that had not happened by the exam is a block of zeros. An unknown one has no block.
_NOT_APPLICABLE = object()


def encode(factors: RiskFactors) -> dict[str, Block]:
    """A block for each factor that is known. A known "no" is a block of zeros."""
    values = {
        "density": factors.density,
        "age": factors.age_years,
        "race": factors.race,
        "weight": factors.weight_lb,
        "height": factors.height_in,
        "brca": factors.brca,
        **_history(factors),
        **_reproductive_history(factors),
        **_hormone_therapy(factors),
    }
    return {name: _block(name, values[name]) for name in _ORDER if values.get(name) is not None}


def side_by_side(factors: RiskFactors | None, names: Sequence[str]) -> tuple[list[float], list[bool]]:
    """The named blocks as one vector, with zeros for what is unknown; and which of them are known."""
    blocks = encode(factors) if factors else {}
    values = [value for name in names for value in blocks.get(name, (0.0,) * FACTOR_WIDTHS[name])]
    return values, [name in blocks for name in names]


def _block(name: str, value: object) -> Block:
    slot: int | None
    if value is _NOT_APPLICABLE or value is False:
        slot = None
    elif name in _CATEGORIES:
        slot = _CATEGORIES[name].index(value)
    else:
        assert isinstance(value, int | float)
        slot = bisect_left(_CUT_OFFS.get(name, ()), int(value))
    return tuple(float(position == slot) for position in range(FACTOR_WIDTHS[name]))


def _is_later(event_age: float | None, factors: RiskFactors) -> bool:
    """A record made after the exam may hold events that had not happened yet."""
    return event_age is not None and factors.age_years is not None and int(event_age) > int(factors.age_years)


def _dated(event_age: float | None, factors: RiskFactors, *, never: bool = False) -> object:
    return _NOT_APPLICABLE if _is_later(event_age, factors) or (never and event_age is None) else event_age


def _history(factors: RiskFactors) -> dict[str, object]:
    history = dict(factors.history)
    for event in EVENTS:
        if (age := factors.event_ages.get(event)) is not None:
            history[event] = history.get(event, True) and not _is_later(age, factors)
    if any(history.get(relative) for relative in _RELATIVES):
        history["family_history"] = True
    elif history.get("family_history") is False:
        history = dict.fromkeys(_RELATIVES[: len(RELATIVES)], False) | history
    never = history.get("ovarian_cancer") is False
    return history | {
        "ovarian_cancer_age": _dated(factors.event_ages.get("ovarian_cancer"), factors, never=never)
    }


def _reproductive_history(factors: RiskFactors) -> dict[str, object]:
    age, menopause, pregnancy = factors.age_years, factors.menopause_age, factors.first_pregnancy_age
    status = factors.menopausal_status
    if age is not None and menopause is not None:
        status = "peri" if int(menopause) == int(age) else "pre" if menopause > age else "post"
    parous = None
    if pregnancy is not None:
        parous = age is None or int(pregnancy) < int(age)
    elif factors.births is not None:
        parous = True  # Mirai learned this slot as "births were recorded", even if there were none
    return {
        "menarche_age": _dated(factors.menarche_age, factors),
        "menopause_age": _dated(menopause, factors, never=status == "pre"),
        "first_pregnancy_age": _dated(pregnancy, factors, never=factors.births == 0),
        "menopausal_status": status,
        "parous": parous,
    }


def _hormone_therapy(factors: RiskFactors) -> dict[str, object]:
    age, first, last = factors.age_years, factors.hrt_first_age, factors.hrt_last_age
    duration = factors.hrt_duration_years
    never = factors.hrt_type == "none"
    since_stopping: object = None
    if age is not None and last is not None and last >= age:
        never |= _is_later(first, factors) or (duration is not None and last - duration > age)
        duration = duration if first is None else age - first
        since_stopping = _NOT_APPLICABLE
    elif last is not None:
        duration = last - first if duration is None and first is not None else duration
        since_stopping = None if age is None else age - last
    values = {
        "hrt_type": factors.hrt_type,
        "hrt_duration": duration,
        "hrt_years_since_stopping": since_stopping,
    }
    return dict.fromkeys(values, _NOT_APPLICABLE) if never else values
