"""Readers, and a model against them (Lotter 2021).

Readings are one reader's, or a matrix of cases by readers; NaN is a case that a reader did not read. A matrix
stands for the mean reader, in which each reader weighs (cancers read) x (non-cancers read), as in VIPER
(Gallas 2019). The model meets the same cases with the same weights. When everyone read every case, this is
the paper's plain mean. Where nobody read both kinds of case, as in a subgroup without cancers, a rate is that
of all the readings pooled.

A higher score or rating means cancer. Only cases are resampled, as in the paper, so intervals speak of these
readers and not of readers at large; `mrmc` has intervals that extend to other readers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammocast.stats.arrays import (
    Flags,
    Floats,
    as_flags,
    as_groups,
    as_numbers,
    as_weights,
    common_length,
    positions_in,
    require,
    totals,
)
from mammocast.stats.bootstrap import Statistic, bootstrap
from mammocast.stats.draws import Bins, Draws, OfDraws, defined
from mammocast.stats.estimate import Difference, Estimate, InvalidInputError
from mammocast.stats.operating_points import RocCorners
from mammocast.stats.roc import (
    NO_CANCERS,
    NO_CONTROLS,
    CasePairs,
    OperatingPoint,
    RankedCases,
    RocCurve,
    as_cases,
    pooled_auc,
    roc_curve,
)

NO_READER_OF_BOTH = "no reader read both a cancer and a case without cancer"


@dataclass(frozen=True, eq=False)
class ReadingMatrix:
    readers: NDArray[Any]
    values: Floats


@dataclass(frozen=True)
class ReaderComparison:
    """A model compared with a reader.

    `difference` is the model minus the reader. The paper's P value is its `p_greater`.
    """

    model: Estimate
    reader: Estimate
    difference: Difference


def reading_matrix(
    cases: ArrayLike, reading_cases: ArrayLike, reading_readers: ArrayLike, values: ArrayLike
) -> ReadingMatrix:
    """Spread one row for each reading over `cases` by readers, the readers in sorted order."""
    rows = positions_in("cases", reading_cases, cases)
    readers, columns = as_groups("readers", reading_readers)
    numbers = as_numbers("values", values)
    common_length(reading_cases=rows, reading_readers=columns, values=numbers)
    _, cells, counts = np.unique(rows * len(readers) + columns, return_inverse=True, return_counts=True)
    require(counts[cells] == 1, reading_cases, "a reader must not read a case twice")
    matrix = np.full((np.size(cases), len(readers)), np.nan)
    matrix[rows, columns] = numbers
    return ReadingMatrix(readers, matrix)


def as_readings(name: str, labels: ArrayLike, readings: ArrayLike) -> tuple[Flags, Floats]:
    """The labels, and the readings as cases by readers."""
    cancer, values = as_flags("labels", labels), as_numbers(name, readings, ndim=None, missing=True)
    if values.ndim not in (1, 2):
        raise InvalidInputError(f"{name} must be cases, or cases by readers; found shape {values.shape}")
    common_length(**{"labels": cancer, name: values})
    return cancer, values if values.ndim == 2 else values[:, None]


def as_recalls(labels: ArrayLike, recalls: ArrayLike) -> tuple[Flags, Floats]:
    cancer, values = as_readings("recalls", labels, recalls)
    require(np.isnan(values) | (values == 0) | (values == 1), values, "recalls must be 0, 1 or NaN")
    return cancer, values


def _mean_rate(right: Floats, read: Floats, others_read: Floats) -> Floats:
    """The readers' rate of right calls on one kind of case, each weighted by the pairs of cases she read."""
    pairs = (read * others_read).sum(axis=0)
    return np.where(
        pairs > 0, (right * others_read).sum(axis=0) / pairs, right.sum(axis=0) / read.sum(axis=0)
    )


class _Tally(NamedTuple):
    """Readers by resamples: the cancers and the other cases read, and how many of each were called right."""

    cancers: Floats
    controls: Floats
    found: Floats
    cleared: Floats

    def sensitivity(self) -> Floats:
        return defined(
            _mean_rate(self.found, self.cancers, self.controls), self.cancers.any(axis=0), NO_CANCERS
        )

    def specificity(self) -> Floats:
        return defined(
            _mean_rate(self.cleared, self.controls, self.cancers), self.controls.any(axis=0), NO_CONTROLS
        )

    def pairs_of_a_reading(self) -> Floats:
        """A case weighs as much for a model as for the mean reader: the pairs of the readers who read it."""
        has_pairs = (self.cancers * self.controls).any(axis=0)
        return defined(np.concatenate([self.cancers, self.controls]), has_pairs, NO_READER_OF_BOTH)


class _MeanReader:
    def __init__(self, labels: ArrayLike, recalls: ArrayLike, located: ArrayLike | None = None) -> None:
        self.cancer, values = as_recalls(labels, recalls)
        found = values == 1
        if located is not None:
            _, places = as_recalls(labels, located)
            if places.shape != values.shape:
                raise InvalidInputError(f"located must have shape {values.shape}; found {places.shape}")
            found &= places == 1
        rows, readers = map(np.ascontiguousarray, np.nonzero(~np.isnan(values)))
        is_right = np.where(self.cancer[rows], found[rows, readers], values[rows, readers] == 0)
        # A reading's group is its reader: first for the controls, and then again for the cancers.
        self._groups, group_count = self.cancer[rows] * values.shape[1] + readers, 2 * values.shape[1]
        self._bins = Bins(rows, is_right * group_count + self._groups, 2 * group_count)

    def _tally(self, draws: Draws) -> _Tally:
        wrong, right = draws.totals(self._bins).reshape(2, 2, -1, len(draws))
        (controls, cancers), (cleared, found) = wrong + right, right
        return _Tally(cancers, controls, found, cleared)

    def statistic(self, of_tally: Callable[[_Tally], Floats]) -> Statistic:
        return self._statistic(lambda draws: of_tally(self._tally(draws)))

    def matched(self, model: RocCorners, rate: Literal["sensitivity", "specificity"]) -> Statistic:
        """The model's `rate` where its other rate is at least the reader's."""
        bins = model.bins_of(self._bins.rows, self._groups)

        def compute(draws: Draws) -> Floats:
            tally = self._tally(draws)
            tallies = draws.totals(bins, tally.pairs_of_a_reading())
            if rate == "sensitivity":
                return model.sensitivity_at(tallies, tally.specificity())
            return model.specificity_at(tallies, tally.sensitivity())

        return self._statistic(compute)

    def model_curve(self, model: RankedCases, weights: Floats) -> RocCurve:
        rows, pairs = self._bins.rows, self._tally(Draws.once(weights)).pairs_of_a_reading()
        return model.curve(weights * totals(rows, pairs[self._groups, 0], len(weights)))

    def _statistic(self, compute: Callable[[Draws], Floats]) -> Statistic:
        return Statistic(OfDraws(compute), len(self.cancer), len(np.unique(self._bins.rows)))


def reader_sensitivity_statistic(
    labels: ArrayLike, recalls: ArrayLike, *, located: ArrayLike | None = None
) -> Statistic:
    """The readers' sensitivity, as a statistic for `bootstrap`.

    With `located`, shaped like `recalls`, a recalled cancer counts only where that is 1.
    """
    return _MeanReader(labels, recalls, located).statistic(_Tally.sensitivity)


def reader_specificity_statistic(labels: ArrayLike, recalls: ArrayLike) -> Statistic:
    return _MeanReader(labels, recalls).statistic(_Tally.specificity)


def reader_auc_statistic(labels: ArrayLike, ratings: ArrayLike) -> Statistic:
    """The AUC of a reader's ratings, or the readers' weighted mean AUC; a tie counts half."""
    cancer, values = as_readings("ratings", labels, ratings)
    read = ~np.isnan(values)
    pairs = [
        CasePairs(seen & cancer, seen & ~cancer, column)
        for seen, column in zip(read.T, values.T, strict=True)
    ]
    return Statistic(OfDraws(partial(pooled_auc, pairs)), len(cancer), int(read.any(axis=1).sum()))


def reader_roc_curve(labels: ArrayLike, ratings: ArrayLike, *, weights: ArrayLike | None = None) -> RocCurve:
    """One reader's curve on the cases that she read."""
    cancer, values = as_readings("ratings", labels, ratings)
    require(values.shape[1] == 1, values.shape[1], "an ROC curve takes the ratings of 1 reader")
    read = ~np.isnan(values[:, 0])
    return roc_curve(cancer[read], values[read, 0], weights=as_weights(weights, len(cancer))[read])


def model_at_reader_specificity(
    labels: ArrayLike, scores: ArrayLike, recalls: ArrayLike, *, weights: ArrayLike | None = None
) -> OperatingPoint:
    """The model's lowest threshold that is at least as specific as the reader."""
    model = RankedCases(labels, scores)
    curve = _MeanReader(labels, recalls).model_curve(model, as_weights(weights, model.rows))
    return curve.at_specificity(reader_specificity_statistic(labels, recalls).value(weights))


def model_at_reader_sensitivity(
    labels: ArrayLike, scores: ArrayLike, recalls: ArrayLike, *, weights: ArrayLike | None = None
) -> OperatingPoint:
    """The model's highest threshold that is at least as sensitive as the reader."""
    model = RankedCases(labels, scores)
    curve = _MeanReader(labels, recalls).model_curve(model, as_weights(weights, model.rows))
    return curve.at_sensitivity(reader_sensitivity_statistic(labels, recalls).value(weights))


def _compare(
    model: Statistic,
    reader: Statistic,
    clusters: ArrayLike | None,
    weights: ArrayLike | None,
    resamples: int,
    seed: int,
) -> ReaderComparison:
    statistics = {"model": model, "reader": reader}
    drawn = bootstrap(statistics, clusters=clusters, weights=weights, resamples=resamples, seed=seed)
    return ReaderComparison(
        drawn["model"].estimate(), drawn["reader"].estimate(), drawn["model"].minus(drawn["reader"])
    )


def sensitivity_against_readers(
    labels: ArrayLike,
    scores: ArrayLike,
    recalls: ArrayLike,
    *,
    model_located: ArrayLike | None = None,
    reader_located: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> ReaderComparison:
    """Sensitivities at the reader's specificity, matched anew in each resample.

    With both `located` arguments, a cancer counts only where it was marked in the right place.
    """
    if (model_located is None) != (reader_located is None):
        raise InvalidInputError("model_located and reader_located must be given together; found only one")
    model, reader = RocCorners(labels, scores, model_located), _MeanReader(labels, recalls, reader_located)
    matched = reader.matched(model, "sensitivity")
    return _compare(matched, reader.statistic(_Tally.sensitivity), clusters, weights, resamples, seed)


def specificity_against_readers(
    labels: ArrayLike,
    scores: ArrayLike,
    recalls: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> ReaderComparison:
    """Specificities at the reader's sensitivity, matched anew in each resample."""
    model, reader = RocCorners(labels, scores), _MeanReader(labels, recalls)
    matched = reader.matched(model, "specificity")
    return _compare(matched, reader.statistic(_Tally.specificity), clusters, weights, resamples, seed)


def auc_against_readers(
    labels: ArrayLike,
    scores: ArrayLike,
    ratings: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> ReaderComparison:
    """AUCs on the cases that each reader read. It needs no recall decisions."""
    _, model_scores = as_cases(labels, scores)
    _, values = as_readings("ratings", labels, ratings)
    model = reader_auc_statistic(labels, np.where(np.isnan(values), np.nan, model_scores[:, None]))
    return _compare(model, reader_auc_statistic(labels, values), clusters, weights, resamples, seed)
