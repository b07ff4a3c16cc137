"""Who is at high risk: Table 2 and Figure 4 of Yala 2021."""

from collections.abc import Mapping

import numpy as np

from mammocast.errors import MammocastError
from mammocast.evaluation.discrimination import p_headings, rate_point, rates_at, roc_plot, roc_series, versus
from mammocast.evaluation.models import Model, Threshold, named_model
from mammocast.evaluation.results import Block, Figure, Row, Section, Series, Table
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.high_risk import MatchedThreshold, match_specificity, sensitivity_t_test

SCREEN_DETECTED_MONTHS = 6


def five_year_cohort(study: Study, sample: Sample) -> Sample:
    """Exams with a known five-year outcome, less the first six months' cancers where times show them."""
    early = study.truth.cancers_within(SCREEN_DETECTED_MONTHS)
    return study.within(sample if early is None else sample.where(~sample.of(early)))


def describe_cohort(study: Study) -> str:
    kept = study.truth.cancers_within(SCREEN_DETECTED_MONTHS) is None
    return "exams with a cancer within five years or five years of follow-up, " + (
        "including the first six months' cancers, which the paper leaves out but whole years cannot show"
        if kept
        else "without the cancers of the first six months"
    )


def comparator(study: Study) -> Model | None:
    """The model whose specificity the others are matched to."""
    if study.options.match is None:
        return None
    model = named_model(study.models, study.options.match, "--match")
    if model.threshold is None:
        raise MammocastError(
            f"--match needs the threshold of {model.name}. Add --threshold {model.name}=VALUE."
        )
    return model


def matched_threshold(sample: Sample, model: Model, other: Model) -> MatchedThreshold:
    assert other.threshold is not None
    called = sample.of(other.at() >= other.threshold.values)
    if len(sample) and called.all() == called.any():
        raise MammocastError(
            f"{'Every' if called.any() else 'No'} score of {other.name} reaches its threshold, so there is "
            "nothing to match. Give the threshold on the scale of its column."
        )
    return match_specificity(sample.cancer, sample.of(model.at()), called)


def high_risk_section(study: Study) -> Section:
    sample = five_year_cohort(study, study.everyone)
    blocks: list[Block] = [f"These are the {describe_cohort(study)}: {sample.describe()}."]
    stated = {model: model.threshold for model in study.models if model.threshold}
    points: list[Series] = []
    if stated:
        table, points = _table(study, sample, stated, "high_risk_", "At each model's own threshold")
        blocks.append(table)
    if other := comparator(study):
        if not len(study.development):
            raise MammocastError(
                "--match chooses thresholds on development exams, and there are none apart from those "
                "evaluated. Give some patients the split_group dev, as `cohort build --split 0/30/70` does."
            )
        title = f"At the specificity of {other.name} on the development exams"
        if isinstance(matched := attempt(_matched, study, other), str):
            rows = [(one.name, sample.metric(one.name, "matched_threshold", matched)) for one in study.models]
            blocks.append(Table(title, ("Model", "Threshold"), rows))
        else:
            table, points = _table(study, sample, matched, "matched_", title)
            blocks.append(table)
    elif len(study.models) > 1 or not stated:
        blocks.append("Give thresholds with --threshold, and match them to a comparator's with --match.")
    curves = roc_series(sample, {model.name: model.at() for model in study.models})
    about = "ROC curves for five years, with the AUC." + " Crosses are the last table's thresholds." * bool(
        points
    )
    return Section("High risk", [*blocks, Figure("high_risk", about, [roc_plot("", curves + points)])])


def _matched(study: Study, other: Model) -> dict[Model, Threshold]:
    development, thresholds = five_year_cohort(study, study.development), {}
    for model in study.models:
        found = matched_threshold(development, model, other)
        reached = found.comparator_specificity if model is other else found.specificity
        basis = f"specificity {reached:.1%} on {len(development):,} development exams"
        is_kept = model is other and other.threshold
        thresholds[model] = Threshold(
            is_kept.values if is_kept else np.full(len(model.at()), found.threshold), basis
        )
    return thresholds


def _table(
    study: Study, sample: Sample, thresholds: Mapping[Model, Threshold], prefix: str, title: str
) -> tuple[Table, list[Series]]:
    first, headings = next(iter(thresholds)), p_headings(sample)
    calls = {model: sample.of(model.at() >= threshold.values) for model, threshold in thresholds.items()}
    compared = (f"Sensitivity of {first.name} minus this", *headings) if len(thresholds) > 1 else ()
    rows: list[Row] = []
    points = []
    for model, threshold in thresholds.items():
        level, sensitivity, specificity = rates_at(sample, model, threshold, prefix)
        points += rate_point("", sensitivity, specificity, study.models.index(model))
        tests: Row = [""] * len(compared)
        if model is not first:
            name, metric = versus(first.name, model.name), f"{prefix}sensitivity_difference"
            cases = sample.cancer, calls[first], calls[model]
            test = attempt(sensitivity_t_test, *cases, clusters=sample.patients)
            tests = [
                sample.metric(name, metric, test, "points"),
                sample.p_value(name, f"{metric}_p", test),
                sample.p_value(name, f"{metric}_p_unclustered", attempt(sensitivity_t_test, *cases)),
            ][: len(compared)]
        rows.append((model.name, level, sensitivity, specificity, *tests))
    caption = " ".join(f"{model.name}: {threshold.basis}." for model, threshold in thresholds.items())
    if compared:
        caption += (
            " P is from the paired t test, two-sided. Compare sensitivities only at like specificities."
        )
    return Table(
        title, ("Model", "Threshold", "Sensitivity", "Specificity", *compared), rows, caption
    ), points
