"""Warnings about results that more often come from the tables than from a model."""

from collections.abc import Iterator, Sequence

import numpy as np

from mammocast.cohort.splits import Split
from mammocast.errors import option
from mammocast.evaluation.grouping import Grouping, groupings, source_groupings
from mammocast.evaluation.readers.performance import MEAN_READER
from mammocast.evaluation.results import EVERYONE, Metric
from mammocast.evaluation.sample import FEW_CANCERS, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import totals
from mammocast.stats.roc import auc

_UNLIKELY_RATIO = 10
# From this AUC, knowing only where an exam came from would pass for a useful model.
_TELLING_SOURCE_AUC = 0.7


def cautions_on(study: Study, metrics: Sequence[Metric]) -> Iterator[str]:
    yield from _on_sources(study)
    if study.split in (Split.TRAIN, Split.DEV):
        yield f"These exams are the {study.split} split, so they are no test of a model fitted to them."
    if study.truth.has_whole_years:
        yield (
            "Times are whole years, which overstates observed risk and hides the cancers of the first six "
            "months. Add days_to_cancer and days_to_last_followup to the outcomes."
        )
    if study.truth.labels and (unclassified := int(study.everyone.of(study.truth.unclassified).sum())):
        yield (
            f"{unclassified:,} exams are followed by a cancer that is not known to be invasive, and are "
            "censored at it."
        )
    overall = [metric for metric in metrics if metric.subgroup == EVERYONE and metric.value is not None]
    for metric in overall:
        if metric.metric in ("auc", "c_index_uno") and metric.high is not None and metric.high < 0.5:
            yield f"{metric.model} does worse than chance. Check that high scores and label 1 mean cancer."
        is_ratio = metric.metric in ("observed_over_expected", "observed_over_expected_5y")
        if is_ratio and not 1 / _UNLIKELY_RATIO < (metric.value or 0) < _UNLIKELY_RATIO:
            yield (
                f"Observed over expected is {metric.text_parts[0]} for {metric.model}. Check that its "
                "scores are probabilities, written as fractions, and that the cohort is not enriched with "
                "cancers."
            )
    rates = {metric.metric: metric.value or 0 for metric in overall if metric.model == MEAN_READER}
    if rates.get("sensitivity", 1) + rates.get("specificity", 1) < 1:
        yield (
            "The readers' recalls are worse than chance. Check how they are coded, and give "
            f"{option('recalled')}."
        )


def _on_sources(study: Study) -> Iterator[str]:
    """A model can tell scanners and hospitals apart, which raises its AUC if they differ in their cancers."""
    sample = study.everyone
    for grouping in {
        found.column: found for found in (*source_groupings(study), *groupings(study)[0])
    }.values():
        if grouping.shares_controls or len(grouping.levels) < 2 or sample.cancers in (0, len(sample)):
            continue
        with_cancer, without = (set(grouping.labels[at].tolist()) for at in (sample.cancer, ~sample.cancer))
        if with_cancer.isdisjoint(without):
            yield (
                f"All the cancers have {grouping.column} {_some(with_cancer)}, and all the other exams "
                f"{_some(without)}. The AUC may measure the source of the images, and not cancer."
            )
        elif grouping.names_source and (area := _auc_of_source(study, grouping)) >= _TELLING_SOURCE_AUC:
            yield (
                f"Cancers are so unevenly spread over {grouping.column} that it alone has an AUC of "
                f"{area:.2f}. The pooled AUC may partly measure the source of the images; see the results "
                "within each."
            )


def _auc_of_source(study: Study, grouping: Grouping) -> float:
    """The AUC of knowing only each exam's source. It is not trusted where sources have few cancers."""
    sample = study.everyone
    if sample.cancers < FEW_CANCERS / 2 * len(grouping.levels):
        return 0.5
    source = np.unique(grouping.labels, return_inverse=True)[1]
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    shares = totals(source, weights * sample.cancer) / totals(source, weights)
    area = attempt(auc, sample.cancer, shares[source], weights=sample.weights)
    return 0.5 if isinstance(area, str) else area


def _some(levels: set[str]) -> str:
    return " or ".join(sorted(levels)[:4]) + " or others" * (len(levels) > 4)
