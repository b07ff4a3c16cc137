"""What a score adds to a clinical model, in a logistic combination that is cross-validated by patient."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Flags, Floats, Integers, as_weights, cluster_numbers, require, totals
from mammocast.stats.delong import delong_interval, paired_delong
from mammocast.stats.estimate import Difference, Estimate, UndefinedStatisticError
from mammocast.stats.logistic import fit_logistic
from mammocast.stats.logistic_lines import on_scale
from mammocast.stats.roc import as_cases, require_both_classes

FOLDS = 5


@dataclass(frozen=True)
class AddedValue:
    """What a model adds to a clinical model.

    `gain` is the combination's AUC on held-out patients minus the clinical model's own.

    `odds_ratio` is for one standard deviation of the score, at the same clinical risk. Its `p_value` tests
    whether the score adds anything, which a comparison of nested models' AUCs does poorly (Pepe 2013).
    """

    clinical_auc: Estimate
    combined_auc: Estimate
    gain: Difference
    odds_ratio: Difference


def patient_folds(cancer: Flags, patients: Integers, folds: int, seed: int) -> Integers:
    """Each row's fold. A patient's rows stay together, and patients with cancer are dealt out evenly."""
    has_cancer = totals(patients, cancer) > 0
    order = np.lexsort((np.random.default_rng(seed).random(len(has_cancer)), has_cancer))
    return np.asarray(np.argsort(order)[patients] % folds)


def _standardised(scores: Floats, weights: Floats) -> Floats:
    """Probabilities enter as log odds, and other scores as they are."""
    if np.ptp(scores) == 0:
        raise UndefinedStatisticError("every exam has the same score")
    values = on_scale(scores, "logit") if scores.min() > 0 and scores.max() < 1 else scores
    centred = values - np.average(values, weights=weights)
    return np.asarray(centred / np.sqrt(np.average(centred**2, weights=weights)))


def added_value(
    labels: ArrayLike,
    clinical: ArrayLike,
    scores: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    folds: int = FOLDS,
    seed: int = 0,
) -> AddedValue:
    """Combine `scores` with `clinical`. Each exam is scored by a fit that never saw its patient.

    The AUCs have DeLong's intervals, which take the held-out predictions as fixed.
    """
    (cancer, baseline), (_, added) = as_cases(labels, clinical), as_cases(labels, scores)
    require(folds >= 2, folds, "folds must be at least 2")
    require_both_classes(cancer.sum(), (~cancer).sum())
    patients, sampling = cluster_numbers(clusters, len(cancer)), as_weights(weights, len(cancer))
    if (count := len(np.unique(patients[cancer]))) < 2 * folds:
        raise UndefinedStatisticError(
            f"cross-validation needs {2 * folds} patients with cancer; found {count}"
        )
    design = np.column_stack(
        [_standardised(added, sampling), _standardised(baseline, sampling), np.ones(len(cancer))]
    )
    targets, fold_of_row = cancer.astype(np.float64), patient_folds(cancer, patients, folds, seed)
    combined = np.empty(len(cancer))
    for fold in range(folds):
        held_out = fold_of_row == fold
        fit = fit_logistic(design[~held_out], targets[~held_out], sampling[~held_out])
        combined[held_out] = design[held_out] @ fit.coefficients
    slope = fit_logistic(design, targets, sampling).coefficient(0, patients)
    odds, low, high = np.exp([slope.value, slope.low, slope.high]).tolist()
    return AddedValue(
        delong_interval(cancer, baseline, clusters=patients, weights=sampling),
        delong_interval(cancer, combined, clusters=patients, weights=sampling),
        paired_delong(cancer, combined, baseline, clusters=patients, weights=sampling),
        replace(slope, value=odds, low=low, high=high, standard_error=odds * slope.standard_error),
    )
