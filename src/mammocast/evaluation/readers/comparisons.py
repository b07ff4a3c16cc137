"""Models against readers, at each reader's own operating point (Lotter et al. 2021)."""

from collections.abc import Iterator, Sequence

from mammocast.errors import option
from mammocast.evaluation.discrimination import versus
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.numbers import Style
from mammocast.evaluation.readers.performance import (
    Reader,
    measures,
    read_by,
    style_of,
)
from mammocast.evaluation.results import Block, Metric, Row, Section, Table
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.readers import (
    ReaderComparison,
    auc_against_readers,
    sensitivity_against_readers,
    specificity_against_readers,
)

_COMPARISONS = {
    "sensitivity": ("Sensitivity at the reader's specificity", sensitivity_against_readers),
    "specificity": ("Specificity at the reader's sensitivity", specificity_against_readers),
    "auc": ("AUC on the cases that the reader read", auc_against_readers),
}
COMPARED = ("Reader", "Model", "Model minus reader", "P, one-sided", "P, two-sided")
P_CAPTION = "P is from the bootstrap. The one-sided P is the paper's, and is small when the model is better."


def comparison_cells(
    sample: Sample, model: str, reader: str, metric: str, result: ReaderComparison | str, style: Style
) -> list[Metric]:
    name = versus(model, reader)
    of_reader, of_model, gap = (
        (result,) * 3 if isinstance(result, str) else (result.reader, result.model, result.difference)
    )
    test = result if isinstance(result, str) else result.difference
    return [
        sample.metric(reader, metric, of_reader, style),
        sample.metric(name, f"model_{metric}", of_model, style),
        sample.metric(name, f"{metric}_difference", gap, "points" if style == "percent" else "difference"),
        sample.p_value(name, f"{metric}_difference_p_one_sided", test, one_sided=True),
        sample.p_value(name, f"{metric}_difference_p", test),
    ]


def compare(
    study: Study, sample: Sample, readings: Readings, metric: str, at: int, reader: Reader
) -> list[Metric]:
    model, (name, columns) = study.models[at], reader
    values = readings.ratings if metric == "auc" else readings.recalls
    assert values is not None
    against = _COMPARISONS[metric][1]
    result = attempt(
        against, sample.cancer, sample.of(model.at()), sample.of(values[:, columns]), **sample.resampling
    )
    return comparison_cells(
        read_by(sample, readings, columns), model.name, name, metric, result, style_of(metric)
    )


def comparison_section(study: Study, readings: Readings, readers: Sequence[Reader]) -> Section:
    """Every model against the mean reader, and the first against each reader."""
    pairs = [*((at, readers[0]) for at in range(len(study.models))), *((0, reader) for reader in readers[1:])]
    blocks: list[Block] = []
    findings: list[str] = []
    for metric, (title, _) in _COMPARISONS.items():
        if metric in measures(readings):
            cells = [compare(study, study.everyone, readings, metric, at, reader) for at, reader in pairs]
            rows: list[Row] = [(row[1].model, *row) for row in cells]
            blocks.append(Table(title, ("Comparison", *COMPARED), rows, P_CAPTION))
            findings += _finding(study.models[0].name, metric, cells[0])
    if readings.recalls is None:
        blocks.append(
            "There is no comparison at the readers' operating points, since the readings have no recall "
            f"decisions. To count a score as a recall, give the cut-off with {option('recall_from')}."
        )
    return Section("Models against readers", blocks, findings, ("23a",))


def _finding(model: str, metric: str, cells: Sequence[Metric]) -> Iterator[str]:
    _, of_model, difference, _, p = cells
    if difference.value is not None:
        opening = {
            "sensitivity": f"At the mean reader's specificity, {model} had a sensitivity",
            "specificity": f"At the mean reader's sensitivity, {model} had a specificity",
            "auc": f"On the same cases, {model} had an AUC",
        }[metric]
        yield f"{opening} of {of_model.text}: {difference.text} against the mean reader, {p.as_p}."
