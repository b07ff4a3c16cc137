"""A risk model's calibration, thresholds and accuracy, on the development patients."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mammocast.models.card import HIGH_RISK, HIGH_RISK_WITH_FACTORS, Calibration, Figure, OperatingPoint
from mammocast.models.figures import measured
from mammocast.risk.network import Context, RiskHead
from mammocast.risk.training.examples import Examples
from mammocast.stats.arrays import Floats
from mammocast.stats.calibration import observed_over_expected_statistic
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.recalibration import fit_recalibration
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.stats.risk_metrics import mirai_c_index_statistic, risk_statistics
from mammocast.stats.roc import threshold_at_specificity

# A year that the model cannot rank gets this slope, and so about the cohort's own risk.
LEAST_SLOPE = 0.01
_EXAMS_AT_ONCE = 2048


@torch.no_grad()
def raw_risks(head: RiskHead, features: Tensor, examples: Examples, *, with_factors: bool) -> Floats:
    """Of the development exams, before calibration."""
    device, logits = next(head.parameters()).device, []
    for rows in np.array_split(examples.dev, -(-len(examples.dev) // _EXAMS_AT_ONCE)):
        parts = examples.years_ago[rows], examples.factors[rows], examples.is_known[rows] & with_factors
        context = Context(*(torch.from_numpy(part).to(device) for part in parts))
        logits.append(head(features[examples.visits[rows]].to(device), context).logits.cpu())
    return torch.cat(logits).double().sigmoid().numpy()


def c_index(examples: Examples, raw: Floats) -> float:
    """Mirai's own, by which it chose its epochs."""
    return mirai_c_index_statistic(examples.labels.subset(examples.dev), raw).value()


def validated(examples: Examples, raw: dict[bool, Floats], specificity: float, data: str) -> dict[str, Any]:
    """Fields of the card. `raw` holds the risks with factors given (True), without them, or both.

    One calibration serves both, since an exam may have any share of its factors.
    """
    labels = examples.labels.subset(np.tile(examples.dev, len(raw)))
    fit = fit_recalibration(labels.follow_up, np.concatenate(list(raw.values())), least_slope=LEAST_SLOPE)
    calibration = Calibration(x=fit.x, slopes=fit.slopes, intercepts=fit.intercepts, fitted_on=data)
    labels = examples.labels.subset(examples.dev)
    known, cancer = labels.outcome_known(HORIZON_YEARS), labels.cancer_within(HORIZON_YEARS)
    points, figures = {}, list[Figure]()
    for with_factors, values in raw.items():
        risks = calibration.apply(values)
        mode = f"with{'' if with_factors else 'out'} risk factors"
        points[HIGH_RISK_WITH_FACTORS if with_factors else HIGH_RISK] = OperatingPoint(
            threshold=threshold_at_specificity(cancer[known], risks[known, -1], specificity),
            basis=f"{mode}; {specificity:.0%} specificity on {(known & ~cancer).sum():,} development exams",
        )
        figures += _accuracy(examples, risks, f"{data}, {mode}")
    return {"calibration": calibration, "operating_points": points, "accuracy": tuple(figures)}


def _accuracy(examples: Examples, risks: Floats, data: str) -> Iterator[Figure]:
    labels, patients = (
        examples.labels.subset(examples.dev),
        [examples.exams[row].patient for row in examples.dev.tolist()],
    )
    every = risk_statistics(labels, risks)
    for metric, statistic in {
        "Uno's C": every["c_index_uno"],
        "five-year AUC": every["auc_5y"],
        "observed over expected": observed_over_expected_statistic(
            labels.follow_up, risks[:, -1], HORIZON_YEARS
        ),
    }.items():
        with suppress(UndefinedStatisticError):
            yield measured(metric, data, statistic, patients)
