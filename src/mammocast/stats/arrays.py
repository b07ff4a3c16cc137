"""Array types, and the checks that every statistic applies to its arguments."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammocast.stats.estimate import InvalidInputError

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]

# Rates that are equal as fractions can differ by this much as floats.
ROUNDING = 1e-12


def require(valid: ArrayLike, values: ArrayLike, rule: str) -> None:
    """Raise with the first of `values` that is not `valid`."""
    passed = np.asarray(valid, dtype=bool)
    if passed.all():
        return
    index = tuple(np.argwhere(~passed)[0].tolist())
    found = np.asarray(np.broadcast_to(np.asarray(values), passed.shape)[index]).item()
    place = f" at index {', '.join(map(str, index))}" if index else ""
    raise InvalidInputError(f"{rule}; found {found!r}{place}")


def _require_dimensions(name: str, array: NDArray[Any], ndim: int | None) -> None:
    if ndim is not None and array.ndim != ndim:
        raise InvalidInputError(f"{name} must have {ndim} dimension(s); found shape {array.shape}")


def as_numbers(name: str, values: ArrayLike, *, ndim: int | None = 1, missing: bool = False) -> Floats:
    """Finite floats. With `missing`, NaN and None are allowed too."""
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"{name} must be numbers: {error}") from error
    _require_dimensions(name, numbers, ndim)
    require(np.isfinite(numbers) | (missing & np.isnan(numbers)), numbers, f"{name} must be finite")
    return numbers


def as_non_negative(name: str, values: ArrayLike, *, ndim: int | None = 1, missing: bool = False) -> Floats:
    numbers = as_numbers(name, values, ndim=ndim, missing=missing)
    require(~(numbers < 0), numbers, f"{name} must not be negative")
    return numbers


def as_fractions(name: str, values: ArrayLike, *, ndim: int | None = 1) -> Floats:
    numbers = as_numbers(name, values, ndim=ndim)
    require((numbers >= 0) & (numbers <= 1), numbers, f"{name} must be from 0 to 1")
    return numbers


def as_fraction(name: str, value: float) -> float:
    return float(as_fractions(name, value, ndim=0))


def as_flags(name: str, values: ArrayLike, *, ndim: int | None = 1) -> Flags:
    numbers = as_numbers(name, values, ndim=ndim)
    require((numbers == 0) | (numbers == 1), numbers, f"{name} must be 0 or 1")
    return numbers.astype(bool)


def optional_flags(name: str, values: ArrayLike | None, rows: int) -> Flags:
    """One flag for each row; all set when `values` is None."""
    flags = np.ones(rows, dtype=bool) if values is None else as_flags(name, values)
    common_length(**{name: flags, "labels": range(rows)})
    return flags


def as_weights(weights: ArrayLike | None, rows: int) -> Floats:
    """One sampling weight for each row: how many rows of the whole cohort it stands for. None gives 1s."""
    if weights is None:
        return np.ones(rows)
    values = as_numbers("weights", weights)
    require(values > 0, values, "weights must be above 0")
    common_length(weights=values, data=range(rows))
    return values


def as_groups(name: str, identifiers: ArrayLike) -> tuple[NDArray[Any], Integers]:
    """The distinct identifiers in sorted order, and each row's position among them."""
    if isinstance(identifiers, np.ndarray) and identifiers.dtype.kind == "i" and identifiers.ndim == 1:
        return np.unique(identifiers, return_inverse=True)
    # Read as objects, because NumPy turns a NaN among strings into the text "nan".
    items = np.asarray(identifiers, dtype=object)
    _require_dimensions(name, items, 1)
    present = [item is not None and item == item and item != "" for item in items]
    require(present, items, f"{name} must not be missing")
    return np.unique(np.array(items.tolist()), return_inverse=True)


def common_length(**arrays: Sized) -> int:
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{length} in {name}" for name, length in lengths.items())
        raise InvalidInputError(f"the numbers of rows must be equal; found {found}")
    return next(iter(lengths.values()))


def cluster_numbers(clusters: ArrayLike | None, rows: int) -> Integers:
    """Each row's cluster, numbered from 0. Without `clusters`, every row is its own."""
    if clusters is None:
        return np.arange(rows)
    _, numbers = as_groups("clusters", clusters)
    common_length(clusters=numbers, data=range(rows))
    return numbers


def positions_in(name: str, identifiers: ArrayLike, known: ArrayLike) -> Integers:
    """Where each identifier stands in `known`, which must hold each of them exactly once."""
    distinct, numbers = as_groups(name, known)
    require(np.bincount(numbers) == 1, distinct, f"{name} must be listed once each")
    position = dict(zip(distinct[numbers].tolist(), range(len(numbers)), strict=True))
    distinct, numbers = as_groups(name, identifiers)
    found = np.array([position.get(item, -1) for item in distinct.tolist()], dtype=np.intp)[numbers]
    require(found >= 0, distinct[numbers], f"{name} must be among those listed")
    return found


def totals(bins: Integers, weights: Floats | Flags, size: int = 0) -> Floats:
    """The sum of the weights in each bin."""
    return np.asarray(np.bincount(bins, weights, size), dtype=np.float64)


def rank_among(levels: Floats, scores: Floats) -> Integers:
    """Rank each score against sorted distinct `levels`: 2i + 1 on level i, and 2i just below it.

    Only the order against the cancers' scores matters to a concordance. Cancers are few, so these ranks
    index a table that stays in the processor's cache.
    """
    return np.searchsorted(levels, scores, "left") + np.searchsorted(levels, scores, "right")
