"""Results that more often come from a mistake in the tables than from a model."""

from collections.abc import Iterator, Sequence

from mammocast.cohort.splits import Split
from mammocast.evaluation.readers.sections import MEAN_READER
from mammocast.evaluation.results import EVERYONE, Metric
from mammocast.evaluation.study import Study

_UNLIKELY_RATIO = 10


def cautions_on(study: Study, metrics: Sequence[Metric]) -> Iterator[str]:
    if study.split in (Split.TRAIN, Split.DEV):
        yield f"These exams are the {study.split} split, so they are no test of a model fitted to them."
    if study.truth.has_whole_years:
        yield (
            "Times are whole years, which overstates observed risk and hides the cancers of the first six "
            "months. Add days_to_cancer and days_to_last_followup to the outcomes."
        )
    overall = [one for one in metrics if one.subgroup == EVERYONE and one.value is not None]
    for one in overall:
        if one.metric in ("auc", "c_index_uno") and one.high is not None and one.high < 0.5:
            yield f"{one.model} does worse than chance. Check that high scores and label 1 mean cancer."
        is_ratio = one.metric in ("observed_over_expected", "observed_over_expected_5y")
        if is_ratio and not 1 / _UNLIKELY_RATIO < (one.value or 0) < _UNLIKELY_RATIO:
            yield (
                f"Observed over expected is {one.value:.2g} for {one.model}. Check that its scores are "
                "probabilities, written as fractions, and that the cohort is not enriched with cancers."
            )
    rates = [
        one.value or 0
        for one in overall
        if one.model == MEAN_READER and one.metric in ("sensitivity", "specificity")
    ]
    if len(rates) == 2 and sum(rates) < 1:
        yield "The readers' recalls are worse than chance. Check how they are coded, and give --recalled."
