"""The sections of a report on detection, after Lotter et al. 2021."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mammocast.evaluation.calibration import calibration_section
from mammocast.evaluation.data_sets import data_set_section
from mammocast.evaluation.detection.case_definitions import case_definition_section
from mammocast.evaluation.detection.image_kinds import image_kind_section
from mammocast.evaluation.detection.lesions import lesion_section
from mammocast.evaluation.discrimination import (
    delong_table,
    difference_findings,
    rate_point,
    rates_at,
    roc_plot,
    roc_series,
)
from mammocast.evaluation.grouping import sizes_mm
from mammocast.evaluation.inputs.findings import ScoredImage
from mammocast.evaluation.localisation import placed_cancers
from mammocast.evaluation.models import Model
from mammocast.evaluation.programme.added_value import added_value_section
from mammocast.evaluation.programme.fairness import fairness_section
from mammocast.evaluation.programme.screens import all_screens_section
from mammocast.evaluation.results import Block, Figure, Metric, Row, Section, Table
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.evaluation.subgroups import subgroup_section
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.operating_points import (
    sensitivity_at_specificity_statistic,
    specificity_at_sensitivity_statistic,
)
from mammocast.stats.roc import auc_statistic
from mammocast.stats.tumour_size import US_SCREENING, SizeDistribution, size_adjusted

_MOST_MODELS_IN_FINDINGS = 3


def detection_sections(
    study: Study, images_of: Mapping[str, Sequence[ScoredImage]]
) -> Iterator[Section | None]:
    fairness = fairness_section(study)  # It is computed first, so that a wrong reference costs no time.
    yield _discrimination(study)
    yield all_screens_section(study)
    yield data_set_section(study, "auc", "AUC")
    yield image_kind_section(study)
    yield case_definition_section(study)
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
        "The threshold for a specificity is chosen anew within each subgroup, so these rates compare how "
        "well the scores rank. The section on fairness gives the rates at one common threshold.",
    )
    yield fairness
    yield added_value_section(study)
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
    measured = [_metrics(sample, model, _statistics(study, sample, model)) for model in models]
    rows: list[Row] = [(metrics[0].model, *metrics) for metrics in measured]
    findings = [_finding(study, metrics) for metrics in measured[:_MOST_MODELS_IN_FINDINGS]]
    caption = (
        "Each rate is that of a real threshold that reaches at least the rate asked for. Nothing is "
        "interpolated."
    )
    blocks: list[Block] = [Table("Discrimination", ("Model", *_headings(study)), rows, caption)]
    series = roc_series(sample, {model.name: model.at() for model in models})
    at_threshold: list[Row] = []
    for colour, model in enumerate(models):
        if model.threshold:
            level, sensitivity, specificity = rates_at(sample, model, model.threshold)
            at_threshold.append((model.name, level, sensitivity, specificity, model.threshold.basis))
            series += rate_point("", sensitivity, specificity, colour)
            if len(at_threshold) == 1 and sensitivity.value is not None and specificity.value is not None:
                findings.append(
                    f"At its threshold, {model.name} had a sensitivity of {sensitivity.text} and a "
                    f"specificity of {specificity.text}."
                )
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
        blocks.append(differences := delong_table(study))
        findings += difference_findings(differences, "AUC")
    return Section("Discrimination", blocks, findings, ["23a", *["15"] * bool(at_threshold)])


def _finding(study: Study, metrics: Sequence[Metric]) -> str:
    area = metrics[0]
    if area.value is None:
        return f"The AUC of {area.model} is {area.note}."
    rates = [
        f", and found {sensitivity.text} of the cancers at a specificity of at least {100 * rate:g}%"
        for rate, sensitivity in zip(study.options.specificity[:1], metrics[1:], strict=False)
    ]
    return f"{area.model} had an AUC of {area.text}{''.join(rates)}."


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
                metrics.append(
                    placed.with_caution(sample.measure(model.name, name, statistic, "percent"), model)
                )
            rows.append((model.name, *metrics))
    caption = "A cancer counts as found only if the exam's highest-scoring finding lies in its place."
    table = Table("Sensitivity with localisation", ("Model", *map(_at_specificity, rates)), rows, caption)
    return Section("Localisation", [table]) if rows else None
