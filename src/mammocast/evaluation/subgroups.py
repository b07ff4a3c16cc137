"""Subgroups by any column of the outcomes table."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mammocast.cohort.exam_list import can_name_subgroup
from mammocast.cohort.outcomes import OUTCOME_COLUMNS, find_column
from mammocast.errors import MammocastError
from mammocast.evaluation.inputs.readings import READING_COLUMNS
from mammocast.evaluation.inputs.scores import matching_columns
from mammocast.evaluation.results import Block, Figure, Metric, Plot, Row, Section, Series, Table
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.stats.tumour_size import US_SCREENING
from mammocast.tables.cells import is_missing, numbers, with_decimal_points
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.table import TableError, column_key

NOT_RECORDED = "not recorded"
_MOST_LEVELS_UNASKED, _MOST_LEVELS, _MOST_COLUMNS_UNASKED = 8, 50, 10
_AGE_EDGES = (50.0, 60.0, 70.0)
_NOT_UNASKED = (
    *IDENTITY_COLUMNS,
    *OUTCOME_COLUMNS,
    *READING_COLUMNS,
    "view",
    "marked_side",
    "marked_quadrant",
)

# For a sample: a row of metrics for each model or reader. The second argument is `Grouping.shares_controls`.
Measure = Callable[[Sample, bool], Sequence[Sequence[Metric]]]


@dataclass(frozen=True, eq=False)
class Grouping:
    """`labels` has one for each exam analysed. A column that only cancers fill `shares_controls`."""

    column: str
    levels: Sequence[str]
    labels: np.typing.NDArray[np.str_]
    shares_controls: bool

    def samples(self, everyone: Sample) -> Iterator[tuple[str, Sample]]:
        for level in self.levels:
            members = self.labels == level
            if self.shares_controls:
                members |= ~everyone.cancer
            yield level, everyone.where(members, f"{self.column}={level}")


def groupings(study: Study) -> tuple[list[Grouping], list[str]]:
    """Those asked for or, if none is, those that make a short table. Then the columns passed over."""
    if study.options.by:
        return [_asked(study, text) for text in dict.fromkeys(study.options.by) if text != "none"], []
    table, options = study.outcomes.table, study.options
    taken = {
        name for pattern in (*options.score, *options.reader) for name in matching_columns(table, pattern)
    }
    taken |= {*_NOT_UNASKED, *(column for model in study.models for column in model.columns)}
    found, passed_over = list[Grouping](), []
    for column in table.columns:
        if column_key(column) not in map(column_key, taken) and can_name_subgroup(column):
            try:
                grouping = grouping_by(study, column)
            except TableError:  # such as a column that describes images, and so varies within an exam
                passed_over.append(column)
                continue
            if len(grouping.levels) > _MOST_LEVELS_UNASKED or len(found) == _MOST_COLUMNS_UNASKED:
                passed_over.append(column)
            elif len(grouping.levels) > 1:
                found.append(grouping)
    return found, passed_over


def _asked(study: Study, text: str) -> Grouping:
    table = study.outcomes.table
    name, _, cuts = (text, "", "") if find_column(table, text) else text.partition(":")
    if not (column := find_column(table, name)):
        raise MammocastError(
            f"--by {name}: {table.path} has no such column. It has: {', '.join(table.columns)}."
        )
    try:
        edges = sorted({float(cut) for cut in cuts.split(",")}) if cuts else None
    except ValueError:
        raise MammocastError(f"--by {text}: write the cuts as numbers, such as age:50,60,70.") from None
    grouping = grouping_by(study, column, edges)
    if len(grouping.levels) > _MOST_LEVELS:
        raise MammocastError(
            f"--by {name} makes {len(grouping.levels):,} subgroups. Give cuts, as in {name}:50,60,70, "
            f"or a column with at most {_MOST_LEVELS} values."
        )
    return grouping


def grouping_by(study: Study, column: str, edges: Sequence[float] | None = None) -> Grouping:
    outcomes, everyone = study.outcomes, study.everyone
    is_size = column == "size_mm" and not edges
    if not edges and re.fullmatch(r"age(years|atexam)?", column_key(column)) and _is_numeric(study, column):
        edges = _AGE_EDGES
    if edges := (US_SCREENING.edges_mm if is_size else edges):
        values = sizes_mm(study) if is_size else outcomes.own.numbers(column, numbers(outcomes.table, column))
        order = _band_names(edges, closed_above=is_size)
        bands = np.searchsorted(edges, everyone.of(values), "left" if is_size else "right")
        labels = np.where(np.isnan(everyone.of(values)), NOT_RECORDED, np.array(order)[bands])
    else:
        cells = _one_spelling(with_decimal_points(outcomes.table, column))
        of_exams = outcomes.own.text(column, cells, "A subgroup needs one value for each exam.")
        chosen = [of_exams[at][:60] or NOT_RECORDED for at in everyone.rows.tolist()]
        labels, order = np.array(chosen), sorted(set(chosen) - {NOT_RECORDED}, key=_natural_order)

    # Controls leave a cancer's column empty, or all write one word in it that no cancer has, such as "none".
    of_cancers = set(labels[everyone.cancer].tolist())
    of_controls = set(labels[~everyone.of(study.truth.ever_cancer)].tolist())
    words = of_controls - {NOT_RECORDED}
    shares_controls = bool(of_cancers - {NOT_RECORDED}) and len(words) <= 1 and not words & of_cancers
    present = of_cancers if shares_controls else set(labels.tolist())
    return Grouping(
        column, [one for one in (*order, NOT_RECORDED) if one in present], labels, shares_controls
    )


def sizes_mm(study: Study) -> np.typing.NDArray[np.float64]:
    """The largest size in each exam's rows; NaN for none, or for 0."""
    link = study.outcomes.own
    sizes = np.array(numbers(link.table, "size_mm", low=0, high=400), float)
    largest = np.full(link.exam_count, np.nan)
    np.fmax.at(largest, link.exams, np.where(sizes > 0, sizes, np.nan)[link.rows])
    return largest


def _is_numeric(study: Study, column: str) -> bool:
    cells = set(study.outcomes.table.text(column))
    return all(is_missing(cell) or re.fullmatch(r"[\d.,]*", cell) for cell in cells)


def _band_names(edges: Sequence[float], *, closed_above: bool) -> list[str]:
    if closed_above:
        middle = [f"over {low:g} to {high:g}" for low, high in pairwise(edges)]
        return [f"up to {edges[0]:g}", *middle, f"over {edges[-1]:g}"]
    middle = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    return [f"under {edges[0]:g}", *middle, f"{edges[-1]:g} and over"]


def _one_spelling(cells: Sequence[str]) -> list[str]:
    """Cells that differ in case, spacing or a trailing ".0" take the commonest spelling."""
    counts = Counter(cells)
    plain = {cell: re.sub(r"^(\d+)\.0+$", r"\1", " ".join(cell.split())) for cell in counts}
    spelling: dict[str, str] = {}
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        spelling.setdefault(plain[cell].casefold(), "" if is_missing(cell) else plain[cell])
    return [spelling[plain[cell].casefold()] for cell in cells]


def _natural_order(level: str) -> list[tuple[int, str]]:
    return [(int(digits or -1), rest.casefold()) for digits, rest in re.findall(r"(\d{0,9})(\D*)", level)]


def subgroup_section(
    study: Study, headings: Sequence[str], measure: Measure, caption: str = ""
) -> Section | None:
    """The figure shows the first metric of each row."""
    found, passed_over = groupings(study)
    blocks: list[Block] = []
    rows: list[Row] = []
    names: list[str] = []
    plotted: dict[str, list[tuple[int, Metric]]] = {}
    for grouping in found:
        rows.append((grouping.column + " (cancers, against all controls)" * grouping.shares_controls,))
        for level, sample in grouping.samples(study.everyone):
            for at, metrics in enumerate(measure(sample, grouping.shares_controls)):
                counts = ("", "", "") if at else (level, len(sample), sample.cancers)
                rows.append((*counts, metrics[0].model, *metrics, *[""] * (len(headings) - len(metrics))))
                plotted.setdefault(metrics[0].model, []).append((len(names), metrics[0]))
            names.append(f"{grouping.column}: {level} ({sample.cancers:,})")
    if rows:
        header = ("Subgroup", study.unit.capitalize(), "With cancer", "", *headings)
        series = [
            _forest(name, points, at, len(plotted)) for at, (name, points) in enumerate(plotted.items())
        ]
        plot = Plot("forest", "", series, headings[0], rows=names)
        about = f"{headings[0]} in each subgroup, with 95% intervals. Cancers are counted in brackets."
        blocks += [Table("Subgroups", header, rows, caption), Figure("subgroups", about, [plot])]
    if passed_over:
        blocks.append(f"Not made into subgroups: {', '.join(passed_over)[:300]}. Choose columns with --by.")
    return Section("Subgroups", blocks) if blocks else None


def _forest(name: str, points: Sequence[tuple[int, Metric]], colour: int, count: int) -> Series:
    offset = 0.7 * ((colour + 0.5) / count - 0.5)
    shown = [(row, one.value, one) for row, one in points if one.value is not None]
    return Series(
        "points",
        name,
        [value for _, value, _ in shown],
        [row + offset for row, _, _ in shown],
        colour,
        x_intervals=[one.interval for _, _, one in shown],
    )
