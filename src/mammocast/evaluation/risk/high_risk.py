"""Who is at high risk: Table 2 and Figure 4 of Yala et al. 2021."""

from collections.abc import Iterator, Mapping

import numpy as np

from mammocast.errors import MammocastError, option
from mammocast.evaluation.discrimination import p_headings, rate_point, rates_at, roc_plot, roc_series, versus
from mammocast.evaluation.inputs.gail import GAIL
from mammocast.evaluation.models import Model, Threshold, named_model
from mammocast.evaluation.numbers import percent_text
from mammocast.evaluation.results import Block, Figure, Metric, Row, Section, Series, Table
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.models.thresholds import SCREEN_DETECTED_MONTHS, HighRiskCohort, high_risk_cohort
from mammocast.stats.arrays import Flags
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.high_risk import match_specificity, sensitivity_t_test
from mammocast.stats.operating_points import sensitivity_statistic, specificity_statistic
from mammocast.stats.roc import RankedCases

_ON_TEST = "matched_on_test_"


def _cohort(study: Study) -> HighRiskCohort:
    assert study.truth.labels is not None
    assert study.truth.to_cancer is not None
    return high_risk_cohort(study.truth.labels, study.truth.to_cancer)


def five_year_cohort(study: Study, sample: Sample) -> Sample:
    """The exams with a known five-year outcome, without the cancers of the first six months."""
    return sample.where(sample.of(_cohort(study).is_used))


def describe_cohort(study: Study) -> str:
    if study.excluded_months <= SCREEN_DETECTED_MONTHS:
        return _cohort(study).description
    return (
        "exams with a cancer within five years or five years of follow-up, without the cancers of the first "
        f"{study.excluded_months:g} months"
    )


def comparator(study: Study) -> Model | None:
    """The model that the user named, whose specificity the others are matched to."""
    if study.options.match is None:
        return None
    model = named_model(study.models, study.options.match, "match")
    if model.threshold is None:
        raise MammocastError(
            f"{option('match')} needs the threshold of {model.name}. Give it one with {option('threshold')}."
        )
    return model


def comparator_calls(sample: Sample, other: Model) -> Flags:
    assert other.threshold is not None
    called = sample.of(other.at() >= other.threshold.values)
    if len(sample) and called.all() == called.any():
        raise MammocastError(
            f"{'Every' if called.any() else 'No'} score of {other.name} reaches its threshold, so there is "
            "nothing to match. Give the threshold on the scale of its column."
        )
    return called


def matched_thresholds(study: Study) -> tuple[Model, dict[Model, Threshold] | str] | None:
    """The comparator, and the thresholds that match it on the dev split or the reason why there are none.

    Unless the user names a comparator it is the Gail model, if that was added.
    """
    gail = (
        model for model in study.models if model.name == GAIL and model.threshold and len(study.models) > 1
    )
    if not (other := comparator(study) or next(gail, None)) or not len(study.development):
        return None
    return other, attempt(_matched_on_development, study, other)


def _matched_on_development(study: Study, other: Model) -> dict[Model, Threshold]:
    assert other.threshold is not None
    sample, thresholds = five_year_cohort(study, study.development), {}
    called = comparator_calls(sample, other)
    for model in study.models:
        found = match_specificity(sample.cancer, sample.of(model.at()), called, weights=sample.weights)
        reached = found.comparator_specificity if model is other else found.specificity
        values = other.threshold.values if model is other else np.full(len(model.at()), found.threshold)
        thresholds[model] = Threshold(
            values, f"specificity {percent_text(reached)} on {len(sample):,} development exams"
        )
    return thresholds


def high_risk_section(study: Study) -> Section:
    sample, matched = five_year_cohort(study, study.everyone), matched_thresholds(study)
    blocks: list[Block] = [f"These are the {describe_cohort(study)}: {sample.describe()}."]
    stated = {model: model.threshold for model in study.models if model.threshold}
    tables = [_table(sample, stated, "high_risk_", "At each model's own threshold")] if stated else []
    if matched:
        other, thresholds = matched
        title = f"At the specificity of {other.name} on the development exams"
        if isinstance(thresholds, str):
            rows = [
                (model.name, sample.metric(model.name, "matched_threshold", thresholds))
                for model in study.models
            ]
            blocks.append(Table(title, ("Model", "Threshold"), rows))
        else:
            tables.append(_table(sample, thresholds, "matched_", title))
    blocks += [table for table, _ in tables]
    rates = tables[-1][1] if tables else {}
    if len(study.models) > 1 and (reference := comparator(study) or next(iter(stated), None)):
        if study.options.match:
            comparator_calls(sample, reference)
        blocks.append(_matched_on_test(study, sample, reference))
    if not stated:
        blocks.append(
            f"To count the women at high risk, give a model a threshold with {option('threshold')}."
        )
    points: list[Series] = [
        point for model, pair in rates.items() for point in rate_point("", *pair, study.models.index(model))
    ]
    curves = roc_series(sample, {model.name: model.at() for model in study.models})
    about = "ROC curves for cancer within five years, with the AUC."
    about += (
        f" Crosses are the rates {tables[-1][0].title[0].lower()}{tables[-1][0].title[1:]}." if points else ""
    )
    blocks.append(Figure("high_risk", about, [roc_plot("", curves + points)]))
    return Section("High risk", blocks, [*_finding(rates)], ("15", "23a"))


def _finding(rates: Mapping[Model, tuple[Metric, Metric]]) -> Iterator[str]:
    parts = [
        f"{model.name} flagged {sensitivity.text} of later cancers at a specificity of {specificity.text}"
        for model, (sensitivity, specificity) in list(rates.items())[:2]
        if sensitivity.value is not None
    ]
    if parts:
        yield f"At the high-risk threshold, {'; '.join(parts)}."


def _table(
    sample: Sample, thresholds: Mapping[Model, Threshold], prefix: str, title: str
) -> tuple[Table, dict[Model, tuple[Metric, Metric]]]:
    """The table, and each model's sensitivity and specificity in it."""
    first, headings = next(iter(thresholds)), p_headings(sample)
    calls = {model: sample.of(model.at() >= threshold.values) for model, threshold in thresholds.items()}
    compared = (f"Sensitivity of {first.name} minus this", *headings) if len(thresholds) > 1 else ()
    rows: list[Row] = []
    rates = {}
    for model, threshold in thresholds.items():
        level, sensitivity, specificity = rates_at(sample, model, threshold, prefix)
        rates[model] = sensitivity, specificity
        tests: Row = [""] * len(compared)
        if model is not first:
            name, metric = versus(first.name, model.name), f"{prefix}sensitivity_difference"
            cases = sample.cancer, calls[first], calls[model]
            test = attempt(sensitivity_t_test, *cases, **sample.clustering)
            unclustered = attempt(sensitivity_t_test, *cases, weights=sample.weights)
            tests = [
                sample.metric(name, metric, test, "points"),
                sample.p_value(name, f"{metric}_p", test),
                sample.p_value(name, f"{metric}_p_unclustered", unclustered),
            ][: len(compared)]
        rows.append((model.name, level, sensitivity, specificity, *tests))
    caption = (
        "Thresholds: "
        + "; ".join(f"{model.name}, {threshold.basis}" for model, threshold in thresholds.items())
        + "."
    )
    if compared:
        caption += (
            " P is from the paired t test, two-sided. Compare sensitivities only at like specificities."
        )
    return Table(title, ("Model", "Threshold", "Sensitivity", "Specificity", *compared), rows, caption), rates


def _matched_on_test(study: Study, sample: Sample, reference: Model) -> Table:
    """The starred rows of the paper's Table 2. The thresholds are matched again in each resample."""
    assert reference.threshold is not None
    called = sample.of(reference.at() >= reference.threshold.values)
    target = specificity_statistic(sample.cancer, called)
    others = {
        model: RankedCases(sample.cancer, sample.of(model.at()))
        for model in study.models
        if model is not reference
    }

    def matched(cases: RankedCases, field: str) -> Statistic:
        return Statistic(
            lambda weights: getattr(cases.curve(weights).at_specificity(target.weighted(weights)), field),
            len(sample),
            len(sample),
        )

    rates = ("sensitivity", "specificity")
    statistics = {
        (reference, "sensitivity"): sensitivity_statistic(sample.cancer, called),
        (reference, "specificity"): target,
    }
    drawn = sample.draw(
        statistics
        | {(model, rate): matched(cases, rate) for model, cases in others.items() for rate in rates}
    )

    def rate_cells(model: Model) -> list[Metric]:
        return [sample.metric(model.name, _ON_TEST + rate, drawn[model, rate], "percent") for rate in rates]

    rows: list[Row] = [(reference.name, "its own", *rate_cells(reference), "", "")]
    for model, cases in others.items():
        level = attempt(matched(cases, "threshold").value, sample.weights)
        test = attempt(drawn[model, "sensitivity"].minus, drawn[reference, "sensitivity"])
        name, difference = versus(model.name, reference.name), f"{_ON_TEST}sensitivity_difference"
        threshold = sample.metric(model.name, f"{_ON_TEST}threshold", level, "threshold")
        compared = (
            sample.metric(name, difference, test, "points"),
            sample.p_value(name, f"{difference}_p", test),
        )
        rows.append((model.name, threshold, *rate_cells(model), *compared))
    header = (
        "Model",
        "Threshold",
        "Sensitivity",
        "Specificity",
        f"Sensitivity minus that of {reference.name}",
        "P",
    )
    caption = (
        "These thresholds were chosen on the very exams that they are measured on, as in the starred rows of "
        "Yala's Table 2. They compare the models fairly, but are not validated for use. P is from the paired "
        "bootstrap, two-sided."
    )
    return Table(f"At the specificity of {reference.name} on these exams", header, rows, caption)
