"""The sections of a report on five-year risk, after Yala et al. 2021."""

from collections.abc import Iterator, Mapping, Sequence

from mammocast.evaluation.calibration import calibration_section, ratio_metric, ratio_statistic
from mammocast.evaluation.data_sets import data_set_section
from mammocast.evaluation.discrimination import (
    delong_table,
    difference_findings,
    roc_plot,
    roc_series,
    versus,
)
from mammocast.evaluation.programme.added_value import added_value_section
from mammocast.evaluation.programme.fairness import fairness_section
from mammocast.evaluation.programme.mri import mri_section
from mammocast.evaluation.results import Block, Figure, Metric, Row, Section, Table
from mammocast.evaluation.risk.high_risk import high_risk_section
from mammocast.evaluation.risk.representation import representation_section
from mammocast.evaluation.risk.saliency import saliency_section
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.evaluation.subgroups import subgroup_section
from mammocast.stats.bootstrap import Resampled, Statistic
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.stats.risk_metrics import risk_statistics

_YEARS = range(1, HORIZON_YEARS + 1)
_AUCS = {f"auc_{year}y": year for year in _YEARS}
_C_INDICES = {"c_index_uno": "Uno's C", "c_index_mirai": "Mirai's C-index"}
_RATIO = "observed_over_expected"
_MOST_MODELS_IN_FINDINGS = 2

Drawn = Mapping[tuple[str, str], Resampled]


def risk_sections(study: Study) -> Iterator[Section | None]:
    # These are computed first, so that a wrong comparator or reference costs no time.
    high_risk, added_value = high_risk_section(study), added_value_section(study)
    fairness = fairness_section(study)
    yield _discrimination(study)
    yield calibration_section(study)
    yield high_risk
    yield mri_section(study)
    yield added_value
    yield data_set_section(study, "auc_5y", "5-year AUC")
    yield subgroup_section(
        study,
        ("Uno's C", "Mirai's C-index", "5-year AUC", "Observed / expected at 5 years"),
        lambda sample, shares_controls: _subgroup_rows(study, sample, shares_controls=shares_controls),
    )
    yield fairness
    yield saliency_section(study)
    yield representation_section(study)


def _statistics(study: Study, sample: Sample, names: Sequence[str]) -> dict[tuple[str, str], Statistic]:
    labels = study.labels(sample)
    return {
        (model.name, name): statistic
        for model in study.models
        for name, statistic in risk_statistics(labels, sample.of(model.yearly()), names).items()
    }


def _metrics(study: Study, sample: Sample, drawn: Drawn, model: str, names: Sequence[str]) -> list[Metric]:
    return [
        (study.within(sample, _AUCS[name]) if name in _AUCS else sample).metric(
            model, name, drawn[model, name], "percent" if name == "decile_recall" else "decimal"
        )
        for name in names
    ]


def _discrimination(study: Study) -> Section:
    sample, models = study.everyone, study.models
    main, released = ("c_index_uno", *_AUCS), ("c_index_mirai", "decile_recall")
    drawn = sample.draw(_statistics(study, sample, (*main, *released)))

    def rows(names: Sequence[str]) -> list[Row]:
        return [(model.name, *_metrics(study, sample, drawn, model.name, names)) for model in models]

    caption = (
        "Uno's C uses the five-year risk, stops at five years, and takes its censoring from these exams."
    )
    if partial := [model.name for model in models if len(model.scores) < HORIZON_YEARS]:
        caption += f" For {', '.join(partial)}, one score stands for each year that has none of its own."
    plots = [
        roc_plot(
            f"{year}-year",
            roc_series(study.within(sample, year), {model.name: model.at(year) for model in models}),
        )
        for year in _YEARS
    ]
    blocks: list[Block] = [
        Table(
            "Discrimination",
            ("Model", "Uno's C", *(f"{year}-year AUC" for year in _YEARS)),
            rows(main),
            caption,
        ),
        Figure("roc", "ROC curves for a cancer within one to five years, with the AUC.", plots),
        Table(
            "The statistics of Mirai's released code",
            ("Model", "Mirai's C-index", "Cancers in the top tenth of risk"),
            rows(released),
            "Its C-index is not Uno's: it weights each pair by survival without cancer, at the later time. "
            "In the top tenth, ties favour cancers, which flatters a score with few levels.",
        ),
    ]
    findings = []
    for model in models[:_MOST_MODELS_IN_FINDINGS]:
        c_index, area = _metrics(study, sample, drawn, model.name, ("c_index_uno", "auc_5y"))
        findings.append(f"For {model.name}, Uno's C was {c_index.text} and the five-year AUC {area.text}.")
    if len(models) > 1:
        blocks += [differences := _c_index_differences(study, drawn), delong_table(study, _YEARS)]
        findings += difference_findings(differences, "Uno's C")
    return Section("Discrimination", blocks, findings, ("23a",))


def _c_index_differences(study: Study, drawn: Drawn) -> Table:
    sample, (first, *others), rows = study.everyone, study.models, list[Row]()
    for other in others:
        name = versus(first.name, other.name)
        for metric, label in _C_INDICES.items():
            test = attempt(drawn[first.name, metric].minus, drawn[other.name, metric])
            difference = sample.metric(name, f"{metric}_difference", test, "difference")
            rows.append((name, label, difference, sample.p_value(name, f"{metric}_difference_p", test)))
    return Table(
        "Differences in C", ("Models", "Index", "Difference", "P"), rows, "Paired bootstrap, two-sided."
    )


def _subgroup_rows(study: Study, sample: Sample, *, shares_controls: bool) -> list[list[Metric]]:
    names = (*_C_INDICES, "auc_5y")
    statistics = _statistics(study, sample, names)
    # One kind of cancer is rarer than all cancer, which is what a model predicts.
    for model in () if shares_controls else study.models:
        if not isinstance(ratio := ratio_statistic(study, sample, model, HORIZON_YEARS), str):
            statistics[model.name, _RATIO] = ratio
    drawn = sample.draw(statistics)
    rows = [_metrics(study, sample, drawn, model.name, names) for model in study.models]
    for row, model in zip(rows, study.models, strict=True):
        if result := drawn.get((model.name, _RATIO)):
            row.append(ratio_metric(study, sample, model, HORIZON_YEARS, result))
    return rows
