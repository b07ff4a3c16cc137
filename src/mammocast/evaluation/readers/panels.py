"""Readers together: simulated panels, and where they and a model disagree (Lotter 2021)."""

from collections import defaultdict
from statistics import fmean

import numpy as np

from mammocast.evaluation.discrimination import roc_plot, roc_series
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.results import Block, Figure, Listing, Row, Section, Series, Table, identity_cells
from mammocast.evaluation.sample import attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import ROUNDING
from mammocast.stats.discrepancies import discrepancies
from mammocast.stats.panels import Panel, simulated_panels
from mammocast.tables.matching import IDENTITY_COLUMNS

_SIZE_BANDS = {
    "2 readers": range(2, 3),
    "3 readers": range(3, 4),
    "4 readers": range(4, 5),
    "5 or more": range(5, 10**6),
}


def panel_section(study: Study, readings: Readings) -> Section:
    sample, title = study.everyone, "Panels of readers"
    if readings.recalls is None:
        return Section(title, ["There are no panels: the readings have no recall decisions or BI-RADS."])
    forced = readings.forced_birads
    rule = "half or more of its readers do" if forced is None else "its mean BI-RADS is at least 3"
    model = study.models[0] if study.models else None
    found = attempt(
        simulated_panels,
        sample.cancer,
        sample.of(readings.recalls if forced is None else forced),
        scores=sample.of(model.at()) if model else None,
        recall_from=0.5 if forced is None else None,
        most_per_size=study.options.panels_per_size,
        seed=sample.seed,
    )
    if isinstance(found, str):
        return Section(title, [f"There are no panels: {found}."])

    by_size = defaultdict(list)
    for panel in found.panels:
        by_size[len(panel.readers)].append(panel)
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
            x, y = [1 - one.specificity for one in panels], [one.sensitivity for one in panels]
            series.append(Series("cloud", label, x, y, colour))
    listed = [
        (
            " + ".join(readings.readers[at] for at in one.readers),
            one.n,
            one.sensitivity,
            one.specificity,
            one.model_sensitivity,
        )
        for one in found.panels
    ]
    blocks: list[Block] = [
        Table("Simulated panels", (*header, *compared), rows, caption),
        Figure("panels", "Each simulated panel.", [roc_plot("", series)]),
        Listing("panels", ("readers", "n", "sensitivity", "specificity", "model_sensitivity"), listed),
    ]
    return Section(title, blocks)


def _size_row(study: Study, size: int, panels: list[Panel]) -> Row:
    means = {
        "sensitivity": fmean(panel.sensitivity for panel in panels),
        "specificity": fmean(panel.specificity for panel in panels),
    }
    if study.models:
        pairs = [(panel.model_sensitivity or 0, panel.sensitivity) for panel in panels]
        means["model_sensitivity"] = fmean(its for its, _ in pairs)
        means["share_beaten_by_model"] = fmean(its > theirs + ROUNDING for its, theirs in pairs)
    metrics = (
        study.everyone.metric(f"panels of {size}", name, mean, "percent") for name, mean in means.items()
    )
    return size, len(panels), round(fmean(panel.n for panel in panels)), *metrics


def discrepancy_section(study: Study, readings: Readings) -> Section | None:
    if readings.recalls is None or not study.models:
        return None
    sample, model = study.everyone, study.models[0]
    title = f"Where {model.name} and the readers disagree"
    found = attempt(discrepancies, sample.cancer, sample.of(model.at()), sample.of(readings.recalls))
    if isinstance(found, str):
        return Section(title, [f"There are no such tables, since for one reader or more, {found}."])
    blocks: list[Block] = [
        "The model stands in for each reader in turn: at her specificity on cancers, and at her sensitivity "
        "on the rest. Cells count cases. discrepancies.csv lists each, the largest disagreements first."
    ]
    size = int(found.readings.max()) + 1
    for name, counts in (("Cancers", found.cancer_table), ("Cases without cancer", found.non_cancer_table)):
        header = (
            "Readers right \N{DOWNWARDS ARROW}  Model right \N{RIGHTWARDS ARROW}",
            *map(str, range(size)),
        )
        rows = [(str(right), *row) for right, row in enumerate(counts[:size, :size].tolist())]
        blocks.append(Table(name, header, rows, shaded=True))
    tallies = np.column_stack([sample.cancer, found.readings, found.readers_right, found.model_right])
    order = np.argsort(-np.abs(found.readers_right - found.model_right), kind="stable")
    cases = [
        (*identity_cells(study.outcomes.exams[row]), study.outcomes.sides[row], *counts)
        for row, counts in zip(sample.rows[order].tolist(), tallies[order].tolist(), strict=True)
    ]
    columns = (*IDENTITY_COLUMNS, "laterality", "cancer", "readings", "readers_right", "model_right")
    return Section(title, [*blocks, Listing("discrepancies", columns, cases)])
