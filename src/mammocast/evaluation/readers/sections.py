"""Readers, and models against them: Figure 2 and Extended Data 1, 5 and 6 of Lotter 2021."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mammocast.evaluation.discrimination import curve_series, rate_point, roc_plot, roc_series, versus
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.localisation import PlacedCancers, placed_cancers
from mammocast.evaluation.readers.panels import discrepancy_section, panel_section
from mammocast.evaluation.results import Block, Figure, Metric, Row, Section, Series, Style, Table
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.evaluation.subgroups import subgroup_section
from mammocast.stats.arrays import Floats
from mammocast.stats.readers import (
    ReaderComparison,
    auc_against_readers,
    reader_auc_statistic,
    reader_roc_curve,
    reader_sensitivity_statistic,
    reader_specificity_statistic,
    sensitivity_against_readers,
    specificity_against_readers,
)
from mammocast.stats.roc import auc_statistic

MEAN_READER = "mean reader"
_NO_RATINGS = "the readings have no score or BI-RADS"
_NO_RECALLS = "the readings have no recall decisions"
_COMPARISONS = {
    "sensitivity": ("Sensitivity at the reader's specificity", sensitivity_against_readers),
    "specificity": ("Specificity at the reader's sensitivity", specificity_against_readers),
    "auc": ("AUC on the cases that the reader read", auc_against_readers),
}
_COMPARED = ("Reader", "Model", "Model minus reader", "P, one-sided", "P, two-sided")
_P_CAPTION = "P is from the bootstrap. The one-sided P is the paper's, and is small when the model is better."

# A name, and the columns of the readings that it stands for.
Reader = tuple[str, slice]


def reader_sections(study: Study, readings: Readings) -> Iterator[Section | None]:
    readers: list[Reader] = [
        (name if name.casefold().startswith("reader") else f"reader {name}", slice(at, at + 1))
        for at, name in enumerate(readings.readers)
    ]
    readers.insert(0, (MEAN_READER, slice(None)))
    yield _performance(study, readings, readers)
    yield _against_models(study, readings, readers) if study.models else None
    yield _localisation(study, readings, readers) if readings.marks else None
    yield panel_section(study, readings)
    yield discrepancy_section(study, readings)
    yield _subgroups(study, readings)


def _own_metrics(sample: Sample, readings: Readings, reader: Reader) -> dict[str, Metric]:
    name, columns = reader
    statistics, metrics = {}, {}
    if readings.ratings is not None:
        statistics["auc"] = reader_auc_statistic(sample.cancer, sample.of(readings.ratings[:, columns]))
    if readings.recalls is not None:
        recalls = sample.of(readings.recalls[:, columns])
        statistics["sensitivity"] = reader_sensitivity_statistic(sample.cancer, recalls)
        statistics["specificity"] = reader_specificity_statistic(sample.cancer, recalls)
    drawn, seen = sample.draw(statistics), _read_by(sample, readings, columns)
    for metric, reason in (("auc", _NO_RATINGS), ("sensitivity", _NO_RECALLS), ("specificity", _NO_RECALLS)):
        metrics[metric] = seen.metric(name, metric, drawn.get(metric, reason), _style(metric))
    return metrics


def _style(metric: str) -> Style:
    return "decimal" if metric == "auc" else "percent"


def _read_by(sample: Sample, readings: Readings, columns: slice) -> Sample:
    given = [values[:, columns] for values in (readings.ratings, readings.recalls) if values is not None]
    return sample.where(~np.isnan(sample.of(np.hstack(given))).all(axis=1))


def _measured(readings: Readings) -> list[str]:
    """The metrics that these readings allow."""
    return ["auc"] * (readings.ratings is not None) + ["sensitivity", "specificity"] * (
        readings.recalls is not None
    )


def _heading(metric: str) -> str:
    return "AUC" if metric == "auc" else metric.capitalize()


def _performance(study: Study, readings: Readings, readers: Sequence[Reader]) -> Section:
    sample = study.everyone
    own = [_own_metrics(sample, readings, reader) for reader in readers]
    rows: list[Row] = [
        # Only the mean reader's row says why a metric is undefined for all.
        (
            one["auc"].model,
            one["auc"].n,
            one["auc"].cancers,
            *(one[key] if key in _measured(readings) or one is own[0] else "" for key in one),
        )
        for one in own
    ]
    if readings.ratings is not None and len(readers) > 2 and not np.isnan(sample.of(readings.ratings)).any():
        # Rounded, so that the order of adding does not break ties.
        averaged = auc_statistic(sample.cancer, sample.of(readings.ratings).mean(axis=1).round(12))
        name = "readers' averaged rating"
        rows.append((name, len(sample), sample.cancers, sample.measure(name, "auc", averaged), "", ""))
    for model in study.models:
        area = sample.measure(model.name, "auc", auc_statistic(sample.cancer, sample.of(model.at())))
        rows.append((model.name, len(sample), sample.cancers, area, "", ""))
    caption = (
        "In the mean reader, each reader weighs (cancers read) x (others read). Only cases are resampled, so "
        "the intervals speak of these readers and not of readers at large."
    )
    header = ("", f"{study.unit.capitalize()} read", "With cancer", *map(_heading, own[0]))
    table = Table("Each reader", header, rows, " ".join((caption, *readings.notes)))
    return Section("Readers", [table, _figure(study, readings, own)])


def _figure(study: Study, readings: Readings, own: Sequence[dict[str, Metric]]) -> Figure:
    sample, plots, about = study.everyone, [], []
    models = roc_series(sample, {model.name: model.at() for model in study.models})
    if readings.recalls is not None:
        pairs = [(one["specificity"].value, one["sensitivity"].value) for one in own[1:]]
        points = [(1 - x, y) for x, y in pairs if x is not None and y is not None]
        each = Series("points", "each reader", [x for x, _ in points], [y for _, y in points])
        mean = rate_point(MEAN_READER, own[0]["sensitivity"], own[0]["specificity"], -1)
        plots.append(roc_plot("Recall decisions", [*models, each, *mean]))
        about.append("Each reader's recall decisions; the cross is the mean reader, with 95% intervals.")
    if readings.ratings is not None:
        curves = [
            attempt(reader_roc_curve, sample.cancer, column) for column in sample.of(readings.ratings).T
        ]
        lines = [series for curve in curves for series in curve_series("", curve, None)]
        lines[:1] = [replace(line, label="each reader") for line in lines[:1]]
        plots.append(roc_plot("Ratings", [*lines, *models]))
        about.append("ROC curves of the readers' ratings.")
    return Figure("readers", " ".join([*about, *["Models are shown with their AUC."] * bool(models)]), plots)


def _comparison(
    sample: Sample, model: str, reader: str, metric: str, result: ReaderComparison | str, style: Style
) -> list[Metric]:
    name = versus(model, reader)
    hers, its, gap = (
        (result,) * 3 if isinstance(result, str) else (result.reader, result.model, result.difference)
    )
    test = result if isinstance(result, str) else result.difference
    return [
        sample.metric(reader, metric, hers, style),
        sample.metric(name, f"model_{metric}", its, style),
        sample.metric(name, f"{metric}_difference", gap, "points" if style == "percent" else "difference"),
        sample.p_value(name, f"{metric}_difference_p_one_sided", test, one_sided=True),
        sample.p_value(name, f"{metric}_difference_p", test),
    ]


def _compare(
    study: Study, sample: Sample, readings: Readings, metric: str, at: int, reader: Reader
) -> list[Metric]:
    model, (name, columns) = study.models[at], reader
    values = readings.ratings if metric == "auc" else readings.recalls
    assert values is not None
    compare = _COMPARISONS[metric][1]
    result = attempt(
        compare, sample.cancer, sample.of(model.at()), sample.of(values[:, columns]), **sample.resampling
    )
    return _comparison(_read_by(sample, readings, columns), model.name, name, metric, result, _style(metric))


def _against_models(study: Study, readings: Readings, readers: Sequence[Reader]) -> Section:
    """Every model against the mean reader, and the first against each reader."""
    pairs = [*((at, readers[0]) for at in range(len(study.models))), *((0, reader) for reader in readers[1:])]
    blocks: list[Block] = []
    for metric, (title, _) in _COMPARISONS.items():
        if metric in _measured(readings):
            rows: list[Row] = [
                (
                    versus(study.models[at].name, reader[0]),
                    *_compare(study, study.everyone, readings, metric, at, reader),
                )
                for at, reader in pairs
            ]
            blocks.append(Table(title, ("", *_COMPARED), rows, _P_CAPTION))
    if readings.recalls is None:
        blocks.append(f"There is no comparison at the readers' operating points: {_NO_RECALLS}.")
    return Section("Models against readers", blocks)


def _localisation(study: Study, readings: Readings, readers: Sequence[Reader]) -> Section | None:
    rows: list[Row] = []
    for placed in placed_cancers(study) if readings.recalls is not None else ():
        rows.append((placed.heading,))
        for any_mark, chosen in ((False, readers), (True, readers[:1])):
            located = _located_by_readers(placed, readings, any_mark=any_mark)
            metric = f"sensitivity_by_{placed.level}" + "_any_mark" * any_mark
            for reader in chosen:
                cells = _located_sensitivity(study, placed, readings, reader, metric, located)
                rows.append((reader[0] + ", by any mark" * any_mark, *cells))
    caption = "A cancer counts as found only if it was recalled, with the highest-scoring mark in its place."
    header = ("", "Sensitivity")
    if study.models:
        caption += f" The model is {study.models[0].name}, at the reader's specificity. {_P_CAPTION}"
    table = Table(
        "Sensitivity with localisation", ("", *_COMPARED) if study.models else header, rows, caption
    )
    return Section("Localisation", [table]) if rows else None


def _located_by_readers(placed: PlacedCancers, readings: Readings, *, any_mark: bool) -> Floats | str:
    if placed.level == "quadrant" and not any(
        place.quadrant for marks in readings.marks for place, _ in marks
    ):
        return "no reading has a quadrant"
    columns = []
    for marks in readings.marks:
        located = placed.located(
            [place for place, _ in marks], None if any_mark else [score for _, score in marks]
        )
        # A reader who named no place has missed every one.
        columns.append(np.zeros(len(placed.sample)) if isinstance(located, str) else located)
    return np.column_stack(columns).astype(np.float64)


def _located_sensitivity(
    study: Study,
    placed: PlacedCancers,
    readings: Readings,
    reader: Reader,
    metric: str,
    located: Floats | str,
) -> list[Metric]:
    assert readings.recalls is not None
    sample, (name, columns) = placed.sample, reader
    recalls, seen = sample.of(readings.recalls[:, columns]), _read_by(sample, readings, columns)
    hers = (
        located
        if isinstance(located, str)
        else sample.draw(
            {name: reader_sensitivity_statistic(sample.cancer, recalls, located=located[:, columns])}
        )[name]
    )
    own = seen.metric(name, metric, hers, "percent")
    if not study.models:
        return [own]
    model = study.models[0]
    result: ReaderComparison | str
    if isinstance(located, str):
        result = located
    elif isinstance(its := placed.located_by(model), str):
        result = its
    else:
        places = {"model_located": its, "reader_located": located[:, columns]}
        cases = sample.cancer, sample.of(model.at()), recalls
        result = attempt(sensitivity_against_readers, *cases, **places, **sample.resampling)
    return [own, *_comparison(seen, model.name, name, metric, result, "percent")[1:]]


def _subgroups(study: Study, readings: Readings) -> Section | None:
    names, mean = _measured(readings), (MEAN_READER, slice(None))

    def measure(sample: Sample, _shares_controls: bool) -> list[list[Metric]]:
        own = _own_metrics(sample, readings, mean)
        rows = [
            [
                replace(
                    _compare(study, sample, readings, metric, at, mean)[1],
                    model=model.name,
                    metric=metric if metric == "auc" else f"{metric}_matched_to_mean_reader",
                )
                for metric in names
            ]
            for at, model in enumerate(study.models)
        ]
        return [*rows, [own[metric] for metric in names]]

    caption = "A model's rates are at the mean reader's other rate within the subgroup." * bool(study.models)
    return subgroup_section(study, [*map(_heading, names)], measure, caption)
