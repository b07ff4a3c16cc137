"""Each reader on her own, and the mean reader: Figure 2 and Extended Data 1 of Lotter et al. 2021."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mammocast.evaluation.discrimination import curve_series, rate_point, roc_plot, roc_series
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.numbers import Style
from mammocast.evaluation.results import Figure, Metric, Row, Section, Series, Table
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.readers import (
    reader_auc_statistic,
    reader_roc_curve,
    reader_sensitivity_statistic,
    reader_specificity_statistic,
)
from mammocast.stats.roc import auc_statistic

MEAN_READER = "mean reader"
_NO_RATINGS = "the readings have no score or BI-RADS"
_NO_RECALLS = "the readings have no recall decisions"

# A name, and the columns of the readings that it stands for.
Reader = tuple[str, slice]


def own_metrics(sample: Sample, readings: Readings, reader: Reader) -> dict[str, Metric]:
    name, columns = reader
    statistics, metrics = {}, {}
    if readings.ratings is not None:
        statistics["auc"] = reader_auc_statistic(sample.cancer, sample.of(readings.ratings[:, columns]))
    if readings.recalls is not None:
        recalls = sample.of(readings.recalls[:, columns])
        statistics["sensitivity"] = reader_sensitivity_statistic(sample.cancer, recalls)
        statistics["specificity"] = reader_specificity_statistic(sample.cancer, recalls)
    drawn, seen = sample.draw(statistics), read_by(sample, readings, columns)
    for metric, reason in (("auc", _NO_RATINGS), ("sensitivity", _NO_RECALLS), ("specificity", _NO_RECALLS)):
        metrics[metric] = seen.metric(name, metric, drawn.get(metric, reason), style_of(metric))
    return metrics


def style_of(metric: str) -> Style:
    return "decimal" if metric == "auc" else "percent"


def read_by(sample: Sample, readings: Readings, columns: slice) -> Sample:
    return sample.where(sample.of(readings.was_read[:, columns]).any(axis=1))


def measures(readings: Readings) -> list[str]:
    """The metrics that these readings allow."""
    return ["auc"] * (readings.ratings is not None) + ["sensitivity", "specificity"] * (
        readings.recalls is not None
    )


def heading(metric: str) -> str:
    return "AUC" if metric == "auc" else metric.capitalize()


def performance_section(study: Study, readings: Readings, readers: Sequence[Reader]) -> Section:
    sample = study.everyone
    own = [own_metrics(sample, readings, reader) for reader in readers]
    rows: list[Row] = [
        # Only the mean reader's row says why a metric is undefined for all.
        (
            metrics["auc"].model,
            metrics["auc"].n,
            metrics["auc"].cancers,
            *(metrics[key] if key in measures(readings) or metrics is own[0] else "" for key in metrics),
        )
        for metrics in own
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
        "The mean reader weights each reader by the pairs of a cancer and another case that she read. Only "
        "cases are resampled here, so these intervals hold for these very readers."
    )
    header = ("Reader or model", f"{study.unit.capitalize()} read", "With cancer", *map(heading, own[0]))
    table = Table("Each reader", header, rows, " ".join((caption, *readings.notes)))
    rates = [
        f"{'an AUC' if name == 'auc' else f'a {name}'} of {own[0][name].text}"
        for name in measures(readings)
        if own[0][name].value is not None
    ]
    listed = " and ".join(filter(None, (", ".join(rates[:-1]), *rates[-1:])))
    who = f"The mean of {len(readings.readers)} readers" if len(readings.readers) > 1 else "The reader"
    return Section(
        "Readers", [table, _figure(study, readings, own)], [f"{who} had {listed}."] * bool(rates), ("23a",)
    )


def _figure(study: Study, readings: Readings, own: Sequence[dict[str, Metric]]) -> Figure:
    sample, plots, about = study.everyone, [], []
    models = roc_series(sample, {model.name: model.at() for model in study.models})
    if readings.recalls is not None:
        pairs = [(metrics["specificity"].value, metrics["sensitivity"].value) for metrics in own[1:]]
        points = [(1 - x, y) for x, y in pairs if x is not None and y is not None]
        each = Series("points", "each reader", [x for x, _ in points], [y for _, y in points])
        mean = rate_point(MEAN_READER, own[0]["sensitivity"], own[0]["specificity"], -1)
        plots.append(roc_plot("Recall decisions", [*models, each, *mean]))
        about.append("Each reader's recall decisions; the cross is the mean reader, with 95% intervals.")
    if readings.ratings is not None:
        curves = [
            attempt(reader_roc_curve, sample.cancer, column, weights=sample.weights)
            for column in sample.of(readings.ratings).T
        ]
        lines = [series for curve in curves for series in curve_series("", curve, None)]
        lines[:1] = [replace(line, label="each reader") for line in lines[:1]]
        plots.append(roc_plot("Ratings", [*lines, *models]))
        about.append("ROC curves of the readers' ratings.")
    return Figure("readers", " ".join([*about, *["Models are shown with their AUC."] * bool(models)]), plots)
