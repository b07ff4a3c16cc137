"""Telling when only part of a cohort was scored, and whether that part was chosen by its outcome.

Scoring is costly, so a site often scores every cancer and a sample of the other exams. The outcomes table may
still be of consecutive screens, but the exams that can be analysed are not.
"""

import numpy as np

from mammocast.evaluation.numbers import percent_text
from mammocast.evaluation.truth import Truth
from mammocast.stats.arrays import Flags, Integers

# A model may fail on this share of a programme's screens. Beyond it, they were never given to the model.
MOST_FAILED_SHARE = 0.1
# Sites and years differ a little in their rates of cancer, so scoring only some of them must pass.
_MOST_RATIO, _MOST_STANDARD_ERRORS = 1.5, 4


def uneven_scoring(truth: Truth, patients: Integers, eligible: Flags, scored: Flags) -> str:
    """Describe it if cancers were scored clearly more, or less, often than the other `eligible` exams."""
    cancer = truth.cancer
    if truth.labels:  # Later years would also tell apart the exams that were merely followed for longer.
        cancer, eligible = truth.labels.cancer_within(1), eligible & truth.labels.outcome_known(1)
    cancers, others = eligible & cancer, eligible & ~cancer
    if not cancers.any() or not others.any():
        return ""
    of_cancers, of_others, of_all = (float(scored[exams].mean()) for exams in (cancers, others, eligible))
    by_chance = (
        np.sqrt(of_all * (1 - of_all)) * np.linalg.norm(np.bincount(patients[cancers])) / cancers.sum()
    )
    is_large = max(of_cancers, of_others) > _MOST_RATIO * min(of_cancers, of_others)
    if is_large and abs(of_cancers - of_all) > _MOST_STANDARD_ERRORS * by_chance:
        return (
            f"{percent_text(of_cancers)} of the exams with cancer{' in the first year' * bool(truth.labels)} "
            f"have a score, against {percent_text(of_others)} of the others"
        )
    return ""
