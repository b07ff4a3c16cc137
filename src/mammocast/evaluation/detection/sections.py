"""The tables of Lotter 2021 for a model on its own."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mammocast.evaluation.calibration import calibration_section
from mammocast.evaluation.detection.lesions import lesion_section
from mammocast.evaluation.discrimination import (
    data_set_section,
    delong_table,
    rate_point,
    rates_at,
    roc_plot,
    roc_series,
)
from mammocast.evaluation.inputs.findings import ScoredImage
from mammocast.evaluation.localisation import placed_cancers
from mammocast.evaluation.models import Model
from mammocast.evaluation.results import Block, Figure, Metric, Row, Section, Table
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.evaluation.subgroups import sizes_mm, subgroup_section
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.operating_points import (
    sensitivity_at_specificity_statistic,
    specificity_at_sensitivity_statistic,
)
from mammocast.stats.roc import auc_statistic
from mammocast.stats.tumour_size import US_SCREENING, SizeDistribution, size_adjusted


def detection_sections(
    study: Study, images_of: Mapping[str, Sequence[ScoredImage]]
) -> Iterator[Section | None]:
    yield _discrimination(study)
    yield data_set_section(study, "auc", "AUC")
    yield _tumour_size(study)
    yield _localisation(study)
    yield lesion_section(study, images_of) if images_of else None
    shown = 1 + len(study.options.specificity)
    yield subgroup_section(
        study,
        _headings(study)[:shown],
        lambda sample, _: [
            _metrics(sample, model, dict(list(_statistics(study, sample, model).items())[:shown]))
            for model in study.models
        ],
        "The threshold for a specificity is chosen within each subgroup.",
    )
    yield calibration_section(study)


def _at_specificity(rate: float) -> str:
    return f"Sensitivity at {100 * rate:g}% specificity"


def _headings(study: Study) -> list[str]:
    return [
        "AUC",
        *map(_at_specificity, study.options.specificity),
        *(f"Specificity at {100 * rate:g}% sensitivity" for rate in study.options.sensitivity),
    ]


def _statistics(study: Study, sample: Sample, model: Model) -> dict[str, Statistic]:
    cases = sample.cancer, sample.of(model.at())
    return {
        "auc": auc_statistic(*cases),
        **{
            f"sensitivity_at_specificity_{rate:g}": sensitivity_at_specificity_statistic(*cases, rate)
            for rate in study.options.specificity
        },
        **{
            f"specificity_at_sensitivity_{rate:g}": specificity_at_sensitivity_statistic(*cases, rate)
            for rate in study.options.sensitivity
        },
    }


def _metrics(
    sample: Sample, model: Model, statistics: Mapping[str, Statistic], suffix: str = ""
) -> list[Metric]:
    return [
        sample.metric(model.name, name + suffix, drawn, "decimal" if name == "auc" else "percent")
        for name, drawn in sample.draw(statistics).items()
    ]


def _discrimination(study: Study) -> Section:
    sample, models = study.everyone, study.models
    rows: list[Row] = [
        (model.name, *_metrics(sample, model, _statistics(study, sample, model))) for model in models
    ]
    caption = "Each rate is that of a real threshold which reaches at least the rate asked."
    blocks: list[Block] = [Table("Discrimination", ("Model", *_headings(study)), rows, caption)]
    series = roc_series(sample, {model.name: model.at() for model in models})
    at_threshold: list[Row] = []
    for colour, model in enumerate(models):
        if model.threshold:
            level, sensitivity, specificity = rates_at(sample, model, model.threshold)
            at_threshold.append((model.name, level, sensitivity, specificity, model.threshold.basis))
            series += rate_point("", sensitivity, specificity, colour)
    about = "ROC curves, with the AUC." + " Crosses are the thresholds, with 95% intervals." * bool(
        at_threshold
    )
    blocks.append(Figure("roc", about, [roc_plot("", series)]))
    if at_threshold:
        header = ("Model", "Threshold", "Sensitivity", "Specificity", "Source of the threshold")
        blocks.append(
            Table("At a fixed threshold", header, at_threshold, "A score at or above it is positive.")
        )
    if len(models) > 1:
        blocks.append(delong_table(study))
    return Section("Discrimination", blocks)


def _tumour_size(study: Study) -> Section | None:
    everyone, sizes = study.everyone, sizes_mm(study)
    sample = everyone.where(~everyone.cancer | ~np.isnan(everyone.of(sizes)))
    if not sample.cancers:
        return None
    target = US_SCREENING
    if shares := study.options.size_shares:
        target = SizeDistribution(target.edges_mm, tuple(share / 100 for share in shares))
    rows: list[Row] = []
    for model in study.models:
        adjusted = {
            name: size_adjusted(statistic, sample.cancer, sample.of(sizes), target)
            for name, statistic in _statistics(study, sample, model).items()
        }
        rows.append((model.name, *_metrics(sample, model, adjusted, "_size_adjusted")))
    bands = np.searchsorted(target.edges_mm, sample.of(sizes)[sample.cancer], "left")
    counts = np.bincount(bands, minlength=len(target.shares))
    caption = "Cancers are reweighted to: " + "; ".join(
        f"{share:.0%} {target.describe_band(band)} (here {counts[band]:,} cancers)"
        for band, share in enumerate(target.shares)
    )
    if unsized := everyone.cancers - sample.cancers:
        caption += f". {unsized:,} cancers have no size_mm, and are not in this table"
    title = "At a screening population's tumour sizes"
    return Section("Tumour size", [Table(title, ("Model", *_headings(study)), rows, f"{caption}.")])


def _localisation(study: Study) -> Section | None:
    rates, rows = study.options.specificity, list[Row]()
    for placed in placed_cancers(study):
        rows.append((placed.heading,))
        sample = placed.sample
        for model in study.models:
            located, scores, metrics = placed.located_by(model), sample.of(model.at()), []
            for rate in rates:
                statistic = (
                    located
                    if isinstance(located, str)
                    else sensitivity_at_specificity_statistic(sample.cancer, scores, rate, located=located)
                )
                name = f"sensitivity_at_specificity_{rate:g}_by_{placed.level}"
                metrics.append(sample.measure(model.name, name, statistic, "percent"))
            rows.append((model.name, *metrics))
    caption = "A cancer counts as found only if the exam's highest-scoring finding lies in its place."
    table = Table("Sensitivity with localisation", ("Model", *map(_at_specificity, rates)), rows, caption)
    return Section("Localisation", [table]) if rows else None
