"""Where a model and the readers disagree: Extended Data 7 of Lotter et al. 2021."""

import numpy as np

from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.results import Block, Listing, Section, Table, identity_cells
from mammocast.evaluation.sample import attempt
from mammocast.evaluation.study import Study
from mammocast.stats.discrepancies import discrepancies
from mammocast.tables.matching import IDENTITY_COLUMNS


def discrepancy_section(study: Study, readings: Readings) -> Section | None:
    if readings.recalls is None or not study.models:
        return None
    sample, model = study.everyone, study.models[0]
    title = f"Where {model.name} and the readers disagree"
    found = attempt(
        discrepancies,
        sample.cancer,
        sample.of(model.at()),
        sample.of(readings.recalls),
        weights=sample.weights,
    )
    if isinstance(found, str):
        return Section(title, [f"There are no such tables, since for one reader or more, {found}."])
    blocks: list[Block] = [
        "The model stands in for each reader in turn: at her specificity on cancers, and at her sensitivity "
        "on the rest. Cells count cases. discrepancies.csv lists each, the largest disagreements first."
    ]
    if sample.weights is not None:
        blocks.append(
            "The weights bear on the model's thresholds. The counts are of the sampled cases themselves."
        )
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
