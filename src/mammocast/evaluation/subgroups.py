"""A report's section on subgroups: a table, and a forest plot for each column."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from mammocast.errors import option
from mammocast.evaluation.grouping import NOT_RECORDED, Grouping, groupings
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.results import Block, Figure, Metric, Plot, Row, Section, Series, Table
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study

__all__ = ["NOT_RECORDED", "Grouping", "forest_plot", "groupings", "subgroup_section"]

_CHANCE = 0.5

# Takes a subgroup and whether it shares its controls, and gives a row of metrics for each model or reader.
Measure = Callable[[Sample, bool], Sequence[Sequence[Metric]]]
Measured = dict[str, tuple[Sample, Sequence[Sequence[Metric]]]]


def subgroup_section(
    study: Study, headings: Sequence[str], measure: Measure, caption: str = ""
) -> Section | None:
    """The figure and the finding show the first metric of each row."""
    found, passed_over = groupings(study)
    results = {
        grouping: {
            level: (sample, measure(sample, grouping.shares_controls))
            for level, sample in grouping.samples(study.everyone)
        }
        for grouping in found
    }
    blocks: list[Block] = []
    if results:
        about = f"{headings[0]} in each subgroup, with 95% intervals. Cancers are counted in brackets."
        blocks += [
            _table(study, headings, results, caption),
            Figure("subgroups", about, _plots(headings[0], results)),
        ]
    if passed_over:
        blocks.append(
            f"Not made into subgroups: {', '.join(passed_over)[:300]}. Choose columns with {option('by')}."
        )
    tripod = ("14", "23a") if results else ()
    return Section("Subgroups", blocks, [*_finding(headings[0], results)], tripod) if blocks else None


def _title(grouping: Grouping) -> str:
    return grouping.column + " (cancers, against all controls)" * grouping.shares_controls


def _table(
    study: Study, headings: Sequence[str], results: Mapping[Grouping, Measured], caption: str
) -> Table:
    """Lay out the subgroups' results.

    With one model, a subgroup is a row. With several, it is a heading above a row for each.
    """

    def padded(metrics: Sequence[Metric]) -> Row:
        return [*metrics, *[""] * (len(headings) - len(metrics))]

    names = {
        metrics[0].model: None
        for levels in results.values()
        for _, rows in levels.values()
        for metrics in rows
    }
    rows: list[Row] = []
    for grouping, levels in results.items():
        rows += [(_title(grouping),)] if len(names) == 1 else []
        for level, (sample, measured) in levels.items():
            if len(names) == 1:
                rows.append((level, len(sample), sample.cancers, *padded(measured[0])))
                continue
            counts = f"{counted(len(sample), study.unit)}, {sample.cancers:,} with cancer"
            rows.append(
                (f"{grouping.column} = {level}: {counts}" + ", and all controls" * grouping.shares_controls,)
            )
            rows += [(metrics[0].model, *padded(metrics)) for metrics in measured]
    if len(names) == 1:
        header = ("Subgroup", study.unit.capitalize(), "With cancer", *headings)
        return Table(f"{next(iter(names))} in each subgroup", header, rows, caption)
    return Table("Results in each subgroup", ("", *headings), rows, caption)


def _plots(measure: str, results: Mapping[Grouping, Measured]) -> list[Plot]:
    """All the plots have one scale, so that columns can be compared."""
    plots, ends = [], [_CHANCE]
    for grouping, levels in results.items():
        points: dict[str, list[Metric]] = {}
        for _, rows in levels.values():
            for first, *_ in rows:
                points.setdefault(first.model, []).append(first)
                ends += [end for end in (first.value, first.low, first.high) if end is not None]
        names = [f"{level} ({sample.cancers:,})" for level, (sample, _) in levels.items()]
        plots.append(forest_plot(_title(grouping), measure, points, names, _CHANCE))
    return [replace(plot, x_range=(min(ends) - 0.02, max(*ends, 0.6) + 0.02)) for plot in plots]


def forest_plot(
    title: str, measure: str, metrics: Mapping[str, Sequence[Metric]], rows: Sequence[str], reference: float
) -> Plot:
    """Plot each model's metrics, of which it has one for each of `rows`."""
    series = [
        Series(
            "points",
            name if len(metrics) > 1 else "",
            [math.nan if metric.value is None else metric.value for metric in of_model],
            [row + 0.7 * ((colour + 0.5) / len(metrics) - 0.5) for row in range(len(rows))],
            colour,
            x_intervals=[metric.interval for metric in of_model],
        )
        for colour, (name, of_model) in enumerate(metrics.items())
    ]
    in_percent = any(metric.style == "percent" for of_model in metrics.values() for metric in of_model)
    return Plot("forest", title, series, measure, rows=rows, x_percent=in_percent, x_reference=reference)


def _finding(measure: str, results: Mapping[Grouping, Measured]) -> Iterator[str]:
    """The first model's range over the subgroups that have enough cancers to say something."""
    sound = [
        rows[0][0]
        for levels in results.values()
        for level, (sample, rows) in levels.items()
        if not sample.has_few_cancers and rows[0][0].value is not None and level != NOT_RECORDED
    ]
    if len(sound) > 1:
        ordered = sorted(sound, key=lambda metric: metric.value or 0)
        lowest, highest = (
            f"{end.text} for {end.subgroup.replace('=', ' = ', 1)}" for end in (ordered[0], ordered[-1])
        )
        yield f"{measure} across subgroups, for {sound[0].model}: from {lowest} to {highest}."
