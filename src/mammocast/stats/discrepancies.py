"""Where a model and readers disagree (Lotter 2021, Extended Data Fig. 7)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Integers
from mammocast.stats.readers import as_recalls, model_at_reader_sensitivity, model_at_reader_specificity
from mammocast.stats.roc import as_cases


@dataclass(frozen=True, eq=False)
class Discrepancies:
    """For each case: its readings, how many were right, and how often the model was right in their place.

    In a table, cell [r, m] counts the cases that r readers got right and the model got right m times.
    Cases that nobody read are in neither table.
    """

    readings: Integers
    readers_right: Integers
    model_right: Integers
    cancer_table: Integers
    non_cancer_table: Integers


def discrepancies(
    labels: ArrayLike, scores: ArrayLike, recalls: ArrayLike, *, weights: ArrayLike | None = None
) -> Discrepancies:
    """The model stands in for each reader: at her specificity on cancers, and her sensitivity on the rest.

    `weights` bear on the model's thresholds. The tables count the cases themselves.
    """
    cancer, model = as_cases(labels, scores)
    _, calls = as_recalls(labels, recalls)
    read = ~np.isnan(calls)
    model_right = np.zeros(len(cancer), dtype=np.intp)
    for reader, seen in zip(calls.T, read.T, strict=True):
        finds = model >= model_at_reader_specificity(cancer, model, reader, weights=weights).threshold
        clears = model < model_at_reader_sensitivity(cancer, model, reader, weights=weights).threshold
        model_right += seen & np.where(cancer, finds, clears)
    readings, readers_right = read.sum(axis=1), (calls == cancer[:, None]).sum(axis=1)
    tables = np.zeros((2, calls.shape[1] + 1, calls.shape[1] + 1), dtype=np.intp)
    np.add.at(tables, (cancer.astype(np.intp), readers_right, model_right), readings > 0)
    return Discrepancies(readings, readers_right, model_right, tables[1], tables[0])
