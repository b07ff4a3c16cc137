"""A risk model's calibration, thresholds and accuracy, on the development patients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mammocast.models.card import HIGH_RISK, HIGH_RISK_WITH_FACTORS, Calibration, Figure
from mammocast.models.figures import risk_figures
from mammocast.models.thresholds import high_risk_cohort, operating_point
from mammocast.risk.network import Context, RiskHead
from mammocast.risk.training.examples import Examples
from mammocast.stats.arrays import Floats
from mammocast.stats.recalibration import fit_recalibration
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.stats.risk_metrics import mirai_c_index_statistic

# A year that the model cannot rank gets this slope, and so about the cohort's own risk.
LEAST_SLOPE = 0.01
_EXAMS_AT_ONCE = 2048


@torch.no_grad()
def raw_risks(head: RiskHead, features: Tensor, examples: Examples, *, with_factors: bool) -> Floats:
    """The development exams' yearly risks, before calibration."""
    device, logits = next(head.parameters()).device, []
    for rows in np.array_split(examples.dev, -(-len(examples.dev) // _EXAMS_AT_ONCE)):
        parts = examples.years_ago[rows], examples.factors[rows], examples.is_known[rows] & with_factors
        context = Context(*(torch.from_numpy(part).to(device) for part in parts))
        logits.append(head(features[examples.visits[rows]].to(device), context).logits.cpu())
    return torch.cat(logits).double().sigmoid().numpy()


def c_index(examples: Examples, raw: Floats) -> float:
    """Mirai's own C-index on the development exams, by which it chose its epochs."""
    return mirai_c_index_statistic(examples.labels.subset(examples.dev), raw).value()


def validated(examples: Examples, raw: dict[bool, Floats], specificity: float, data: str) -> dict[str, Any]:
    """The card's calibration, thresholds and accuracy.

    `raw` holds the risks with factors given (True), without them, or both. One calibration serves both,
    since an exam may have any share of its factors.
    """
    labels = examples.labels.subset(np.tile(examples.dev, len(raw)))
    fit = fit_recalibration(labels.follow_up, np.concatenate(list(raw.values())), least_slope=LEAST_SLOPE)
    calibration = Calibration(x=fit.x, slopes=fit.slopes, intercepts=fit.intercepts, fitted_on=data)
    labels = examples.labels.subset(examples.dev)
    exams = [examples.exams[row] for row in examples.dev.tolist()]
    used = high_risk_cohort(labels, np.array([one.years_to_cancer for one in exams]))
    cancer, patients = labels.cancer_within(HORIZON_YEARS)[used.is_used], [one.patient for one in exams]
    points, figures = {}, list[Figure]()
    for with_factors, values in raw.items():
        risks = calibration.apply(values)
        mode = f"with{'' if with_factors else 'out'} risk factors"
        points[HIGH_RISK_WITH_FACTORS if with_factors else HIGH_RISK] = operating_point(
            cancer, risks[used.is_used, -1], specificity, f"development {used.description}; {mode}"
        )
        figures += risk_figures(labels, risks, f"{data}, {mode}", patients)
    return {"calibration": calibration, "operating_points": points, "accuracy": tuple(figures)}
