"""Five AUCs and Uno's C with a clustered bootstrap, against a loop over scikit-learn and scikit-survival."""

import math
import resource
import sys
import time

import numpy as np

from mammocast.stats.bootstrap import bootstrap
from mammocast.stats.draws import resample_blocks
from mammocast.stats.risk_labels import risk_labels
from mammocast.stats.risk_metrics import risk_statistics

EXAMS, MANY_EXAMS = 25_855, 260_000
RESAMPLES, PEER_RESAMPLES, GROWTH_RESAMPLES = 5_000, 20, 300
EXAMS_PER_PATIENT = 3.7
METRICS = ["auc_1y", "auc_2y", "auc_3y", "auc_4y", "auc_5y", "c_index_uno"]


def simulate(exams):
    """About 2% cancers, as in Mirai's test set. Times are in days, which is harder than whole years."""
    random = np.random.default_rng(0)
    patients = random.integers(round(exams / EXAMS_PER_PATIENT), size=exams)
    log_hazard = random.normal(-5.6, 1, exams)[patients]
    to_cancer = np.ceil(365 * random.exponential(1, exams)[patients] * np.exp(-log_hazard)) / 365
    followed = random.integers(365, 7 * 365, exams) / 365
    hazards = np.exp(log_hazard[:, None] + random.normal(0, 0.5, (exams, 5)))
    labels = risk_labels(np.where(to_cancer <= followed, to_cancer, np.nan), followed)
    return labels, -np.expm1(-hazards.cumsum(axis=1)), patients


def run_ours(labels, risks, patients, resamples):
    start = time.process_time()
    statistics = risk_statistics(labels, risks)
    drawn = bootstrap({name: statistics[name] for name in METRICS}, clusters=patients, resamples=resamples)
    draws = np.column_stack([drawn[name].draws() for name in METRICS])
    return time.process_time() - start, draws


def run_peers(labels, risks, patients, resamples):
    # Imported late, so that they do not count towards the peak memory.
    from sklearn.metrics import roc_auc_score
    from sksurv.metrics import concordance_index_ipcw
    from sksurv.util import Surv

    # Cancers move just ahead of their day, so that the peer's rule for tied times gives our weights.
    outcomes = Surv.from_arrays(labels.event, labels.years - 1e-6 * labels.event)
    yearly = [
        (labels.cancer_within(year), labels.outcome_known(year), risks[:, year - 1]) for year in range(1, 6)
    ]
    all_weights = [
        one for block in resample_blocks(patients, np.ones(len(risks)), resamples, seed=0) for one in block
    ]
    start, draws = time.process_time(), []
    for weights in all_weights:
        rows = np.repeat(np.arange(len(risks)), weights.astype(int))
        aucs = [
            roc_auc_score(cancer[rows[known[rows]]], risk[rows[known[rows]]])
            for cancer, known, risk in yearly
        ]
        draws.append(
            [*aucs, concordance_index_ipcw(outcomes[rows], outcomes[rows], risks[rows, 4], tau=5)[0]]
        )
    return time.process_time() - start, np.array(draws)


def peak_gibibytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)


def main():
    cohort, large_cohort = simulate(EXAMS), simulate(MANY_EXAMS)
    run_ours(*cohort, 2)  # Numba compiles once and caches the result.
    ours, our_draws = run_ours(*cohort, RESAMPLES)
    small, large = (
        min(run_ours(*each, GROWTH_RESAMPLES)[0] for _ in range(2)) for each in (cohort, large_cohort)
    )
    peak = peak_gibibytes()
    peers, peer_draws = run_peers(*cohort, PEER_RESAMPLES)
    peers *= RESAMPLES / PEER_RESAMPLES
    disagreement = np.abs(our_draws[:PEER_RESAMPLES] - peer_draws).max()
    n_log_n = MANY_EXAMS * math.log(MANY_EXAMS) / (EXAMS * math.log(EXAMS))

    print(f"Five AUCs and Uno's C: {EXAMS:,} exams, {cohort[0].event.sum()} cancers, {RESAMPLES:,} resamples")
    print("All times are CPU times, added over the cores.")
    print(f"  mammocast                       {ours:7.1f} s")
    print(f"  scikit-learn, scikit-survival   {peers:7.1f} s (scaled up from {PEER_RESAMPLES} resamples)")
    print(f"  speed-up                        {peers / ours:7.1f} x (target: at least 50)")
    print(f"  largest difference in a value   {disagreement:7.0e}")
    print(f"{MANY_EXAMS:,} exams, {GROWTH_RESAMPLES} resamples (each further resample keeps 48 bytes)")
    print(f"  time against {EXAMS:,} exams       {large / small:7.1f} x (n log n: {n_log_n:.1f})")
    print(f"  peak memory of the process      {peak:7.2f} GiB (target: at most 2)")
    if disagreement > 1e-6:
        sys.exit("The two calculations disagree, so their times cannot be compared.")


if __name__ == "__main__":
    main()
