"""Choosing the threshold that a card records, in the same way after training and after calibration."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mammocast.models.card import OperatingPoint
from mammocast.stats.arrays import Flags, Floats
from mammocast.stats.risk_labels import HORIZON_YEARS, RiskLabels
from mammocast.stats.roc import as_cases, roc_curve

# Yala et al. leave these cancers out of their high-risk analysis: they were there to be seen at the exam.
SCREEN_DETECTED_MONTHS = 6


class HighRiskCohort(NamedTuple):
    """Which exams a high-risk threshold is chosen and judged on, and those exams in words."""

    is_used: Flags
    description: str


def has_whole_years(years_to_cancer: Floats) -> bool:
    """Whether the times of the cancers within five years are known only to the year."""
    times = years_to_cancer[years_to_cancer < HORIZON_YEARS]
    return len(times) > 0 and not (times % 1).any()


def high_risk_cohort(labels: RiskLabels, years_to_cancer: Floats) -> HighRiskCohort:
    """The exams with a known five-year outcome, without the first six months' cancers.

    `years_to_cancer` is as the outcomes give it, with NaN for no cancer.
    """
    known, words = labels.outcome_known(HORIZON_YEARS), "exams with a cancer within five years or five years"
    if has_whole_years(years_to_cancer):
        return HighRiskCohort(
            known,
            f"{words} of follow-up, including the first six months' cancers, which the paper leaves out but "
            "whole years cannot show",
        )
    is_early = years_to_cancer < SCREEN_DETECTED_MONTHS / 12
    return HighRiskCohort(
        known & ~is_early, f"{words} of follow-up, without the cancers of the first six months"
    )


def operating_point(
    cancer: ArrayLike,
    scores: ArrayLike,
    specificity: float,
    exams: str,
    *,
    weights: ArrayLike | None = None,
    matched_to: str = "",
) -> OperatingPoint:
    """The lowest threshold with at least this specificity, with the rates that it reaches as its basis.

    `exams` says what the cases are, such as "validation exams". `matched_to` names the model whose
    specificity was taken. Some cases must be without cancer. If none has cancer, no sensitivity is stated.
    """
    is_cancer, values = as_cases(cancer, scores)
    count, has_cancers = len(values), bool(is_cancer.any())
    if count and not has_cancers:  # a curve needs a cancer, and one at the lowest score moves no threshold
        is_cancer, values = np.append(is_cancer, True), np.append(values, values.min())
        weights = None if weights is None else np.append(weights, 1)
    point = roc_curve(is_cancer, values, weights=weights).at_specificity(specificity)
    rates = f"{point.specificity:.1%} specificity" + f", matched to {matched_to}," * bool(matched_to)
    rates += f" and {point.sensitivity:.1%} sensitivity" * has_cancers
    return OperatingPoint(threshold=point.threshold, basis=f"{rates} on {count:,} {exams}")
