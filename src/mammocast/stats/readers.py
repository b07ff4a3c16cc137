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
from typing import Any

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
)
from mammocast.stats.bootstrap import Statistic, bootstrap
from mammocast.stats.estimate import Difference, Estimate, InvalidInputError, UndefinedStatisticError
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
    """`difference` is the model minus the reader. The paper's P value is its `p_greater`."""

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


def _mean_rate(right: Floats, read: Floats, others_read: Floats) -> float:
    """The readers' rate of right calls on one kind of case, each weighted by the pairs of cases she read."""
    pairs = read @ others_read
    return float(right @ others_read / pairs if pairs else right.sum() / read.sum())


class _MeanReader:
    def __init__(self, labels: ArrayLike, recalls: ArrayLike, located: ArrayLike | None = None) -> None:
        self.cancer, values = as_recalls(labels, recalls)
        read, found = ~np.isnan(values), values == 1
        if located is not None:
            _, places = as_recalls(labels, located)
            if places.shape != values.shape:
                raise InvalidInputError(f"located must have shape {values.shape}; found {places.shape}")
            found &= places == 1
        self._n = int(read.any(axis=1).sum())
        cancer = self.cancer[:, None]
        tallies = [read & cancer, read & ~cancer, found & cancer, (values == 0) & ~cancer]
        self._tallies = np.array([tally.T for tally in tallies], dtype=np.float64)

    def _tally(self, weights: Floats) -> Floats:
        """For each reader: cancers read, other cases read, cancers found and other cases cleared."""
        return np.asarray(np.einsum("trc,c->tr", self._tallies, weights))

    def _counts(self, weights: Floats) -> tuple[Floats, float, float]:
        cancers, controls, found, cleared = counts = self._tally(weights)
        if cancers @ controls == 0:
            raise UndefinedStatisticError(NO_READER_OF_BOTH)
        return counts, _mean_rate(found, cancers, controls), _mean_rate(cleared, controls, cancers)

    def sensitivity(self, weights: Floats) -> float:
        cancers, controls, found, _ = self._tally(weights)
        if not cancers.any():
            raise UndefinedStatisticError(NO_CANCERS)
        return _mean_rate(found, cancers, controls)

    def specificity(self, weights: Floats) -> float:
        cancers, controls, _, cleared = self._tally(weights)
        if not controls.any():
            raise UndefinedStatisticError(NO_CONTROLS)
        return _mean_rate(cleared, controls, cancers)

    def model_at_specificity(self, model: RankedCases, weights: Floats) -> OperatingPoint:
        counts, _, specificity = self._counts(weights)
        return self._model_curve(model, counts, weights).at_specificity(specificity)

    def model_at_sensitivity(self, model: RankedCases, weights: Floats) -> OperatingPoint:
        counts, sensitivity, _ = self._counts(weights)
        return self._model_curve(model, counts, weights).at_sensitivity(sensitivity)

    def _model_curve(self, model: RankedCases, counts: Floats, weights: Floats) -> RocCurve:
        # A case weighs as much as it does in the mean reader: the pairs of the readers who read it.
        return model.curve(weights * (counts[1] @ self._tallies[0] + counts[0] @ self._tallies[1]))

    def statistic(self, weighted: Callable[[Floats], float]) -> Statistic:
        return Statistic(weighted, len(self.cancer), self._n)


def reader_sensitivity_statistic(
    labels: ArrayLike, recalls: ArrayLike, *, located: ArrayLike | None = None
) -> Statistic:
    """With `located`, shaped like `recalls`, a recalled cancer counts only where that is 1."""
    reader = _MeanReader(labels, recalls, located)
    return reader.statistic(reader.sensitivity)


def reader_specificity_statistic(labels: ArrayLike, recalls: ArrayLike) -> Statistic:
    reader = _MeanReader(labels, recalls)
    return reader.statistic(reader.specificity)


def reader_auc_statistic(labels: ArrayLike, ratings: ArrayLike) -> Statistic:
    """The AUC of a reader's ratings, or the readers' weighted mean AUC; a tie counts half."""
    cancer, values = as_readings("ratings", labels, ratings)
    read = ~np.isnan(values)
    pairs = [
        CasePairs(seen & cancer, seen & ~cancer, column)
        for seen, column in zip(read.T, values.T, strict=True)
    ]
    return Statistic(partial(pooled_auc, pairs), len(cancer), int(read.any(axis=1).sum()))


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
    return _MeanReader(labels, recalls).model_at_specificity(model, as_weights(weights, model.rows))


def model_at_reader_sensitivity(
    labels: ArrayLike, scores: ArrayLike, recalls: ArrayLike, *, weights: ArrayLike | None = None
) -> OperatingPoint:
    """The model's highest threshold that is at least as sensitive as the reader."""
    model = RankedCases(labels, scores)
    return _MeanReader(labels, recalls).model_at_sensitivity(model, as_weights(weights, model.rows))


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
    model, reader = RankedCases(labels, scores, model_located), _MeanReader(labels, recalls, reader_located)
    matched = reader.statistic(lambda weights: reader.model_at_specificity(model, weights).sensitivity)
    return _compare(matched, reader.statistic(reader.sensitivity), clusters, weights, resamples, seed)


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
    model, reader = RankedCases(labels, scores), _MeanReader(labels, recalls)
    matched = reader.statistic(lambda weights: reader.model_at_sensitivity(model, weights).specificity)
    return _compare(matched, reader.statistic(reader.specificity), clusters, weights, resamples, seed)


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
