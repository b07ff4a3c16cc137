"""Results within each data set, and the differences between data sets."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from mammocast.evaluation.discrimination import roc_plot, roc_series, versus
from mammocast.evaluation.grouping import grouping_by
from mammocast.evaluation.results import Figure, Row, Section, Table
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.bootstrap import unpaired_difference
from mammocast.stats.delong import unpaired_delong
from mammocast.stats.roc import auc_statistic

_MOST_DATA_SETS_PAIRED = 5


def data_set_section(study: Study, metric: str, label: str) -> Section | None:
    """AUCs across the values of the column `dataset`, compared as in Lotter 2021."""
    if not study.column("dataset"):
        return None
    grouping = grouping_by(study, "dataset")
    sets = {level: study.within(sample) for level, sample in grouping.samples(study.everyone)}
    if len(sets) < 2:
        return None
    rows: list[Row] = [
        (
            level,
            len(sample),
            sample.cancers,
            model.name,
            sample.measure(model.name, metric, auc_statistic(sample.cancer, sample.of(model.at()))),
        )
        for level, sample in sets.items()
        for model in study.models
    ]
    first = study.models[0]
    curves = [
        series
        for colour, (level, sample) in enumerate(sets.items())
        for series in roc_series(sample, {level: first.at()}, colour)
    ]
    return Section(
        "Data sets",
        [
            "The overall results pool these data sets. If their shares of cancer differ, a model gains AUC "
            "by merely telling them apart, so the results within each are the safer ones.",
            Table(
                f"{label} in each data set",
                ("Data set", study.unit.capitalize(), "With cancer", "Model", label),
                rows,
            ),
            Table(
                "Differences between data sets",
                ("Data sets", "Model", "Difference", "P, bootstrap", "P, DeLong"),
                list(_data_set_differences(study, sets, metric)),
                "Each data set is resampled on its own. P is two-sided.",
            ),
            *[Figure("data_sets", f"ROC curves of {first.name}, with the {label}.", [roc_plot("", curves)])]
            * bool(curves),
        ],
        tripod=("12d", "23b"),
    )


def _data_set_differences(study: Study, sets: Mapping[str, Sample], metric: str) -> Iterator[Row]:
    largest, known = max(sets, key=lambda level: len(sets[level])), study.within(study.everyone)
    for names in combinations(sets, 2):
        if len(sets) > _MOST_DATA_SETS_PAIRED and largest not in names:
            continue
        first, second = (sets[name] for name in names)
        both = known.where(np.isin(known.rows, [*first.rows, *second.rows]), f"dataset={versus(*names)}")
        clusters = {"first_clusters": first.patients, "second_clusters": second.patients}
        weights = {"first_weights": first.weights, "second_weights": second.weights}
        for model in study.models:
            cases = [(sample.cancer, sample.of(model.at())) for sample in (first, second)]
            statistics = (auc_statistic(*pair) for pair in cases)
            resampled = attempt(
                unpaired_difference,
                *statistics,
                **clusters,
                **weights,
                resamples=first.resamples,
                seed=first.seed,
            )
            delong = attempt(unpaired_delong, *cases[0], *cases[1], **clusters, **weights)
            if shared := len(np.intersect1d(first.patients, second.patients)):
                resampled = delong = (
                    f"the data sets share {shared:,} patient ids, so they are not independent"
                )
            yield (
                versus(*names),
                model.name,
                both.metric(model.name, f"{metric}_difference", resampled, "difference"),
                both.p_value(model.name, f"{metric}_difference_p", resampled),
                both.p_value(model.name, f"{metric}_difference_p_delong", delong),
            )
