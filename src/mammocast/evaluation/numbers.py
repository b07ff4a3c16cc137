"""Writing estimates as text, in one style for the report, the terminal and the notebook.

An estimate and its interval have the same decimals. Rounding never turns a rate into 0% or 100%, a threshold
into 1, or a small negative number into "-0".
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

Style = Literal[
    "decimal",
    "difference",
    "ratio",
    "percent",
    "points",
    "change",
    "count",
    "count_difference",
    "per_thousand",
    "per_thousand_difference",
    "years",
    "significant",
    "threshold",
    "p",
]

_MOST_EXTRA_DECIMALS = 3
_SMALLEST_P_SHOWN = 0.001


class _Format(NamedTuple):
    """How a kind of number is written. Rounding never turns another value into one of its `limits`."""

    decimals: int
    scale: int = 1
    unit: str = ""
    is_signed: bool = False
    limits: tuple[float, ...] = ()


_FORMATS: dict[Style, _Format] = {
    "decimal": _Format(3, limits=(1,)),
    "difference": _Format(3, is_signed=True),
    "ratio": _Format(2, limits=(0,)),
    "percent": _Format(1, 100, "%", limits=(0, 100)),
    "points": _Format(1, 100, " points", is_signed=True),
    "change": _Format(1, 100, "%", is_signed=True),
    "count": _Format(0),
    "count_difference": _Format(0, is_signed=True),
    "per_thousand": _Format(1, limits=(0,)),
    "per_thousand_difference": _Format(1, is_signed=True),
    "years": _Format(1),
}


def estimate_text(value: float, ends: Sequence[float], style: Style) -> tuple[str, str]:
    """Write a value, and its interval in brackets. The interval is empty if there are no `ends`."""
    form = _FORMATS.get(style) or _Format(_significant_decimals(value, 3))
    numbers = [form.scale * number for number in (value, *ends)]
    # A small rate, such as one below 1%, would otherwise keep a single digit.
    decimals = form.decimals + (0 in form.limits and 0 < numbers[0] < 10 ** (1 - form.decimals))
    while decimals < form.decimals + _MOST_EXTRA_DECIMALS and any(
        round(number, decimals) in form.limits and round(number, 9) not in form.limits for number in numbers
    ):
        decimals += 1
    shown, *bounds = (_fixed(number, decimals) for number in numbers)
    sign = "+" if form.is_signed and round(numbers[0], decimals) > 0 else ""
    return f"{sign}{shown}{form.unit}", f"({' to '.join(bounds)})" if bounds else ""


def percent_text(share: float) -> str:
    return estimate_text(share, (), "percent")[0]


def threshold_text(threshold: float) -> str:
    """Keep four digits of the distance from 0 or 1, whichever is nearer, so that 0.99996 stays 0.99996."""
    text = _fixed(threshold, _significant_decimals(min(abs(threshold), abs(1 - threshold)), 4))
    return text.rstrip("0").rstrip(".") if "." in text else text


def p_text(p: float, *, is_upper_bound: bool = False) -> str:
    if p < _SMALLEST_P_SHOWN:
        return f"<{_SMALLEST_P_SHOWN}"
    if is_upper_bound:
        return f"\N{LESS-THAN OR EQUAL TO}{math.ceil(round(1000 * p, 9)) / 1000:.3f}"
    return f">{1 - _SMALLEST_P_SHOWN}" if p > 1 - _SMALLEST_P_SHOWN else f"{p:.3f}"


def counted(count: int, plural: str) -> str:
    """Write "1 exam" or "1,200 exams", for a noun whose plural ends in s."""
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"


def _significant_decimals(number: float, digits: int) -> int:
    if number == 0 or not math.isfinite(number):
        return digits
    return min(max(digits - 1 - math.floor(math.log10(abs(number))), 0), 12)


def _fixed(number: float, decimals: int) -> str:
    return f"{number:z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")
