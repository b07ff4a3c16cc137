"""How well the mammography device can be told from a model's output (Yala 2021)."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mammocast.stats.arrays import Floats, as_groups, as_numbers, common_length, require
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.draws import Draws, OfDraws
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.roc import CasePairs, pooled_auc


def _mean_auc(pairs_by_device: list[list[CasePairs]], draws: Draws) -> Floats:
    return np.asarray(np.mean([pooled_auc(pairs, draws) for pairs in pairs_by_device], axis=0))


def device_identity_statistic(
    features: ArrayLike, devices: ArrayLike, patients: ArrayLike, *, folds: int = 5, seed: int = 0
) -> Statistic:
    """The AUC of a logistic probe that names the device from exams by features. 0.5 means no bias was found.

    The paper tests its probe on a held-out set. Here it is cross-validated, with each patient in one fold.
    Exams are compared only within a fold, since different probes score on different scales. With several
    devices, it is the plain mean of each against the rest. A bootstrap of it does not refit the probes.
    """
    inputs = as_numbers("features", features, ndim=2)
    names, device = as_groups("devices", devices)
    _, patient = as_groups("patients", patients)
    rows = common_length(features=inputs, devices=device, patients=patient)
    require(folds >= 2, folds, "folds must be at least 2")
    if len(names) < 2:
        raise UndefinedStatisticError(f"telling devices apart needs at least two; found {len(names)}")
    for number, name in enumerate(names):
        if (count := len(np.unique(patient[device == number]))) < folds:
            raise UndefinedStatisticError(f"device {name} has {count} patients, too few for {folds} folds")

    pairs_by_device: list[list[CasePairs]] = [[] for _ in names]
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    for train, test in splitter.split(inputs, device, patient):
        probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, class_weight="balanced"))
        chances, held_out = np.zeros((rows, len(names))), np.isin(np.arange(rows), test)
        probe.fit(inputs[train], device[train])
        chances[np.ix_(test, probe.classes_)] = probe.predict_proba(inputs[test])
        for number, pairs in enumerate(pairs_by_device):
            this = device == number
            pairs.append(CasePairs(held_out & this, held_out & ~this, chances[:, number]))
    return Statistic(OfDraws(partial(_mean_auc, pairs_by_device)), rows, rows)
