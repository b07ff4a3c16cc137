"""Simulated panels of readers: Extended Data 2 of Lotter et al. 2021."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from mammocast.evaluation.discrimination import roc_plot, roc_series
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.models import Model
from mammocast.evaluation.results import (
    Block,
    Figure,
    Listing,
    Plot,
    Row,
    Section,
    Series,
    Table,
)
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import ROUNDING, Floats
from mammocast.stats.panels import Panel, SimulatedPanels, simulated_panels
from mammocast.stats.roc import auc

_SIZE_BANDS = {
    "2 readers": range(2, 3),
    "3 readers": range(3, 4),
    "4 readers": range(4, 5),
    "5 or more": range(5, 10**6),
}


def panel_section(study: Study, readings: Readings) -> Section:
    """Panels that decide on recalls, and panels whose ratings are averaged, as far as the readings allow."""
    sample, title = study.everyone, "Panels of readers"
    values, recall_from, rule = _rule(readings)
    found = attempt(
        simulated_panels,
        sample.cancer,
        sample.of(values),
        scores=sample.of(study.models[0].at()) if study.models else None,
        recall_from=recall_from,
        most_per_size=study.options.panels_per_size,
        seed=sample.seed,
        weights=sample.weights,
    )
    if isinstance(found, str):
        return Section(title, [f"There are no panels: {found}."])
    by_size = defaultdict(list)
    for panel in found.panels:
        by_size[len(panel.readers)].append(panel)
    blocks, findings = (
        _averaged_ratings(study, readings.ratings, by_size) if readings.ratings is not None else ([], [])
    )
    if readings.recalls is not None:
        blocks += _recall_decisions(study, readings, found, by_size, rule)
    return Section(title, blocks, findings)


def _rule(readings: Readings) -> tuple[Floats, float | None, str]:
    """The values that a panel averages, the mean from which it recalls, and that rule in words."""
    if readings.ratings is not None and (readings.recall_from is not None or readings.recalls is None):
        # Without a cut-off, only the panels' members are used.
        return readings.ratings, readings.recall_from or 0, "its mean rating reaches the cut-off"
    if readings.forced_birads is not None:
        return readings.forced_birads, None, "its mean BI-RADS is at least 3"
    assert readings.recalls is not None
    return readings.recalls, 0.5, "half or more of its readers do"


def _averaged_ratings(
    study: Study, ratings: Floats, by_size: Mapping[int, Sequence[Panel]]
) -> tuple[list[Block], list[str]]:
    sample, model = study.everyone, study.models[0] if study.models else None
    ratings = sample.of(ratings)
    rows: list[Row] = []
    means = {}
    members_by_size: dict[int, list[tuple[int, ...]]] = {1: [(reader,) for reader in range(ratings.shape[1])]}
    members_by_size |= {size: [panel.readers for panel in panels] for size, panels in by_size.items()}
    for size, panels in members_by_size.items():
        pairs = [pair for members in panels if (pair := _panel_aucs(sample, ratings[:, members], model))]
        if not pairs:
            continue
        areas, name = [area for area, _ in pairs], f"panels of {size}"
        summary = {"auc": fmean(areas), "auc_lowest": min(areas), "auc_highest": max(areas)}
        cells = [sample.metric(name, metric, value) for metric, value in summary.items()]
        if model:
            beaten = fmean(of_model > area + ROUNDING for area, of_model in pairs)
            cells.append(sample.metric(name, "model_auc", fmean(of_model for _, of_model in pairs)))
            cells.append(sample.metric(name, "auc_share_beaten_by_model", beaten, "percent"))
        rows.append((size, len(pairs), *cells))
        means[size] = cells
    if len(means) < 2:
        return [], []
    compared = (f"AUC of {model.name} on the same cases", "Panels that it beats") if model else ()
    header = ("Readers", "Panels", "Mean AUC", "Lowest", "Highest", *compared)
    caption = "A panel's score is the mean of its readers' ratings, on the cases that they all read."
    values = np.array([[cell.value for cell in cells] for cells in means.values()], float)
    sizes, ranges = np.array([*means], float), [(low, high) for low, high in values[:, 1:3].tolist()]
    series = [Series("line with points", "panels", sizes, values[:, 0], 1, y_intervals=ranges)]
    series += [Series("dashed line", model.name, sizes, values[:, 3], 0)] if model else []
    plot = Plot("chart", "", series, "Readers in the panel", "AUC")
    about = "The mean AUC of averaged ratings by panel size. Bars run from the lowest panel to the highest."
    finding = f"Averaging the ratings of {max(means)} readers gave an AUC of {means[max(means)][0].text}."
    return [
        Table("The AUC of averaged ratings", header, rows, caption),
        Figure("panel_auc", about, [plot]),
    ], [finding]


def _panel_aucs(sample: Sample, ratings: Floats, model: Model | None) -> tuple[float, float] | None:
    """The AUC of the mean rating, and the model's on the same cases. None if they lack either class."""
    mean = ratings.mean(axis=1).round(12)  # Rounding keeps the order of adding from breaking ties.
    read = sample.where(was_read := ~np.isnan(mean))
    if read.cancers in (0, len(read)):
        return None
    of_model = auc(read.cancer, read.of(model.at()), weights=read.weights) if model else np.nan
    return auc(read.cancer, mean[was_read], weights=read.weights), of_model


def _recall_decisions(
    study: Study,
    readings: Readings,
    found: SimulatedPanels,
    by_size: Mapping[int, Sequence[Panel]],
    rule: str,
) -> list[Block]:
    sample, model = study.everyone, study.models[0] if study.models else None
    header = ("Readers", "Panels", "Mean cases", "Mean sensitivity", "Mean specificity")
    caption = (
        f"A panel recalls when {rule}. It is scored on the cases that all its members read, which must be "
        f"half or more of each one's. panels.csv lists {len(found.panels):,} such panels"
        + (f", from a sample of {found.possible:,}." if found.tried < found.possible else ".")
    )
    compared = (f"{model.name} at that specificity", "Panels that it beats") if model else ()
    rows = [_size_row(study, size, panels) for size, panels in by_size.items()]
    series = roc_series(sample, {model.name: model.at()}) if model else []
    for colour, (label, sizes) in enumerate(_SIZE_BANDS.items(), 1):
        if panels := [panel for panel in found.panels if len(panel.readers) in sizes]:
            x, y = [1 - panel.specificity for panel in panels], [panel.sensitivity for panel in panels]
            series.append(Series("cloud", label, x, y, colour))
    listed = [
        (
            " + ".join(readings.readers[at] for at in panel.readers),
            panel.n,
            panel.sensitivity,
            panel.specificity,
            panel.model_sensitivity,
        )
        for panel in found.panels
    ]
    return [
        Table("Panels that decide on recalls", (*header, *compared), rows, caption),
        Figure("panels", "Each simulated panel.", [roc_plot("", series)]),
        Listing("panels", ("readers", "n", "sensitivity", "specificity", "model_sensitivity"), listed),
    ]


def _size_row(study: Study, size: int, panels: Sequence[Panel]) -> Row:
    means = {
        "sensitivity": fmean(panel.sensitivity for panel in panels),
        "specificity": fmean(panel.specificity for panel in panels),
    }
    if study.models:
        pairs = [(panel.model_sensitivity or 0, panel.sensitivity) for panel in panels]
        means["model_sensitivity"] = fmean(of_model for of_model, _ in pairs)
        means["share_beaten_by_model"] = fmean(of_model > of_panel + ROUNDING for of_model, of_panel in pairs)
    metrics = (
        study.everyone.metric(f"panels of {size}", name, mean, "percent") for name, mean in means.items()
    )
    return size, len(panels), round(fmean(panel.n for panel in panels)), *metrics
