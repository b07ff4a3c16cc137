"""Readers' sensitivity when the mark must be in the right place: Extended Data 5 of Lotter et al. 2021."""

from collections.abc import Sequence

import numpy as np

from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.localisation import PlacedCancers, placed_cancers
from mammocast.evaluation.readers.comparisons import COMPARED, P_CAPTION, comparison_cells
from mammocast.evaluation.readers.performance import Reader, read_by
from mammocast.evaluation.results import Metric, Row, Section, Table
from mammocast.evaluation.sample import attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Floats
from mammocast.stats.readers import (
    ReaderComparison,
    reader_sensitivity_statistic,
    sensitivity_against_readers,
)


def localisation_section(study: Study, readings: Readings, readers: Sequence[Reader]) -> Section | None:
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
        caption += f" The model is {study.models[0].name}, at the reader's specificity. {P_CAPTION}"
    table = Table("Sensitivity with localisation", ("", *COMPARED) if study.models else header, rows, caption)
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
    recalls, seen = sample.of(readings.recalls[:, columns]), read_by(sample, readings, columns)
    of_reader = (
        located
        if isinstance(located, str)
        else sample.draw(
            {name: reader_sensitivity_statistic(sample.cancer, recalls, located=located[:, columns])}
        )[name]
    )
    own = seen.metric(name, metric, of_reader, "percent")
    if not study.models:
        return [own]
    model = study.models[0]
    result: ReaderComparison | str
    if isinstance(located, str):
        result = located
    elif isinstance(of_model := placed.located_by(model), str):
        result = of_model
    else:
        places = {"model_located": of_model, "reader_located": located[:, columns]}
        cases = sample.cancer, sample.of(model.at()), recalls
        result = attempt(sensitivity_against_readers, *cases, **places, **sample.resampling)
    _, models_own, *compared = comparison_cells(seen, model.name, name, metric, result, "percent")
    return [own, placed.with_caution(models_own, model), *compared]
