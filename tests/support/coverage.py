"""How often the 95% intervals of the programme's statistics hold the truth, over simulated cohorts."""

from collections import defaultdict

import numpy as np
from scipy.stats import norm

from mammocast.evaluation.programme.measures import Measures
from mammocast.evaluation.programme.negative_screens import NegativeScreens
from mammocast.evaluation.programme.pathways import PATHWAYS, as_read
from mammocast.evaluation.programme.recorded import Recorded
from mammocast.evaluation.programme.screens import Screens, audit_rates
from mammocast.evaluation.programme.trials import Trial
from mammocast.evaluation.sample import Sample
from mammocast.stats.added_value import added_value
from mammocast.stats.calibration_line import calibration_line
from mammocast.stats.capacity import benefits
from mammocast.stats.delong import delong_interval
from mammocast.stats.follow_up import FollowUp
from mammocast.stats.mrmc import mrmc_difference, mrmc_interval
from tests.support.programme import case_cohort, simulated_programme

THRESHOLDS = {"rule_out": 0.15, "single_read": 0.3, "second_reader": 0.4, "safety_net": 0.55}


def _reading_estimates(columns, sample):
    cancer, recalled, scores = sample.cancer, columns["recalled"] == 1, columns["detection_score"]
    first, second, third = (columns[reader].astype(float) for reader in ("first", "second", "third"))
    recorded = Recorded(first, second, np.where(first != second, third, np.nan), recalled.astype(float))
    screens = Screens(sample, recalled, cancer & recalled, cancer & ~recalled, np.zeros_like(cancer))
    measures = Measures.on(sample)
    metrics = audit_rates(measures, recalled)
    for pathway in PATHWAYS:
        threshold, named = THRESHOLDS[pathway.name], measures.of("", f"{pathway.name}_")
        after = pathway.replay(recorded, scores, threshold)
        trial = Trial(pathway, "", "", scores < threshold, named, screens, as_read(recorded), after)
        metrics += [trial.workload_change, trial.recalls_difference, trial.lost, trial.cancers_change]
        metrics += [trial.cancers_difference, trial.flagged("interval", screens.interval)]
    # Counts are compared as shares of the screens, since cohorts differ in size.
    rates, flagged, in_b = measures.rates, scores >= 0.3, columns["group"] == "B"
    estimates = {
        metric.metric: np.array([metric.value, *metric.interval])
        / (rates.total if "count" in metric.style else 1)
        for metric in metrics
        if metric.low is not None
    }
    for name, among in (("false_positive_gap", ~cancer), ("sensitivity_gap", cancer)):
        estimates[name] = rates.share(flagged, among & in_b).minus(rates.share(flagged, among & ~in_b))
    estimates["ppv_difference"] = rates.share(cancer, flagged).minus(rates.share(cancer, recalled))
    estimates["delong_auc"] = delong_interval(cancer, scores, **sample.clustering)
    return estimates


def _risk_estimates(columns, sample):
    years, risks = columns["years_to_last_followup"], columns["risk_5y"]
    follow_up, clinical = FollowUp(years, columns["years_to_cancer"] < 100), columns["clinical_risk_5y"]
    screens = NegativeScreens.of(sample, follow_up, 5)
    rates, cancer, known, flagged = screens.corrected.rates, screens.cancer, screens.known, risks >= 0.2
    line = calibration_line(follow_up, risks, 5, **sample.clustering)
    # As in the report, the added value is of the exams whose outcome is known.
    kept = sample.where(known)
    added = added_value(cancer, clinical[known], risks[known], **kept.clustering)
    return {
        "mri_cancers_per_1000": screens.risk_among(flagged),
        "mri_cancers_caught": rates.share(flagged[known], cancer),
        "mri_cancers_caught_difference": rates.change(flagged[known], clinical[known] >= 0.12, cancer),
        "mri_net_benefit": rates.ratio(benefits(cancer, risks[known] >= 0.1, 0.1)),
        "calibration_slope": line.slope,
        "calibration_intercept": line.intercept,
        "added_auc": added.gain,
        "adjusted_odds_ratio": added.odds_ratio,
    }


def _estimates(screens):
    """Each statistic's value, low and high."""
    columns = {name: screens[name].to_numpy() for name in screens.columns if not name.endswith("_id")}
    rows = np.arange(len(screens))
    sample = Sample(rows, columns["woman"], columns["cancer"] == 1, 0, 0, weights=columns.get("weight"))
    found = _reading_estimates(columns, sample) | _risk_estimates(columns, sample)
    return {
        name: estimate if isinstance(estimate, np.ndarray) else (estimate.value, estimate.low, estimate.high)
        for name, estimate in found.items()
    }


def programme_truth(women):
    return {name: value for name, (value, _, _) in _estimates(simulated_programme(women, seed=10**6)).items()}


def programme_coverage(truth, cohorts, women, kept_share=1.0):
    """With a `kept_share` under 1, each cohort is cut down to a weighted case-cohort sample."""
    covered = defaultdict(list)
    for seed in range(cohorts):
        screens = simulated_programme(women, seed)
        if kept_share < 1:
            screens = case_cohort(screens, kept_share, seed + cohorts)
        for name, (_, low, high) in _estimates(screens).items():
            covered[name].append(low <= truth[name] <= high)
    return {name: np.mean(hits) for name, hits in covered.items()}


def reader_coverage(studies, readers, cases, read_by=None):
    """Each study has new readers and cases. `read_by` gives each case so many, in uneven volumes."""
    random, cancer, covered = np.random.default_rng(7), np.arange(cases) % 5 == 0, defaultdict(list)
    # Readers differ in skill, which bears on cancers, and in how readily they recall.
    true_auc, model_auc = norm.cdf(1.5 / np.sqrt(2 + 0.3**2)), norm.cdf(1.5 / np.sqrt(2))
    for _ in range(studies):
        look = random.normal(0, 0.5**0.5, (cases, 1))
        skill, readiness = random.normal(1.5, 0.3, readers), random.normal(0, 0.2, readers)
        ratings = look + random.normal(0, 0.5**0.5, (cases, readers)) + cancer[:, None] * skill + readiness
        model = look[:, 0] + random.normal(0, 0.5**0.5, cases) + 1.5 * cancer
        if read_by:
            keenness = random.normal(0, 0.5, readers) + random.gumbel(size=ratings.shape)
            ratings[keenness < np.sort(keenness)[:, [-read_by]]] = np.nan
        recalls = np.where(np.isnan(ratings), np.nan, ratings > 1)
        for name, estimate, truth in (
            ("auc", mrmc_interval(cancer, ratings, "auc"), true_auc),
            ("sensitivity", mrmc_interval(cancer, recalls, "sensitivity"), norm.cdf(0.5 / np.sqrt(1.13))),
            ("specificity", mrmc_interval(cancer, recalls, "specificity"), norm.cdf(1 / np.sqrt(1.04))),
            ("model_minus_readers", mrmc_difference(cancer, model, ratings, "auc"), model_auc - true_auc),
        ):
            covered[name].append(estimate.low <= truth <= estimate.high)
    return {name: np.mean(hits) for name, hits in covered.items()}
