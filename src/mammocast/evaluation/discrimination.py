"""What detection and risk share: ROC curves, rates at a threshold, and comparisons of AUCs."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mammocast.evaluation.models import Model, Threshold
from mammocast.evaluation.numbers import estimate_text, threshold_text
from mammocast.evaluation.results import Metric, Plot, Row, Series, Table, noted
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Floats
from mammocast.stats.delong import paired_delong
from mammocast.stats.operating_points import sensitivity_statistic, specificity_statistic
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.stats.roc import RocCurve, auc, roc_curve


def versus(first: str, second: str) -> str:
    return f"{first} vs {second}"


def curve_series(label: str, curve: RocCurve | str, colour: int | None) -> list[Series]:
    """The line of an ROC curve, which is faint if it has no colour. An undefined curve has none."""
    if isinstance(curve, str):
        return []
    kind = "faint line" if colour is None else "line"
    return [Series(kind, label, 1 - curve.specificity, curve.sensitivity, colour)]  # type: ignore[arg-type]


def roc_series(sample: Sample, scores: Mapping[str, Floats], first_colour: int = 0) -> list[Series]:
    """An ROC curve for each name, labelled with its AUC. `scores` are for the whole outcomes table."""
    series = []
    for colour, (name, values) in enumerate(scores.items(), first_colour):
        area = attempt(auc, sample.cancer, sample.of(values), weights=sample.weights)
        if not isinstance(area, str):
            curve = roc_curve(sample.cancer, sample.of(values), weights=sample.weights)
            series += curve_series(f"{name} ({estimate_text(area, (), 'decimal')[0]})", curve, colour)
    return series


def roc_plot(title: str, series: Sequence[Series]) -> Plot:
    return Plot("roc", title, series, "1 \N{MINUS SIGN} specificity", "Sensitivity")


def rate_point(label: str, sensitivity: Metric, specificity: Metric, colour: int | None) -> list[Series]:
    """A point in ROC space, with its intervals as a cross."""
    if sensitivity.value is None or specificity.value is None:
        return []
    low, high = specificity.interval
    x, y = [1 - specificity.value], [sensitivity.value]
    return [Series("points", label, x, y, colour, [(1 - high, 1 - low)], [sensitivity.interval])]


def rates_at(sample: Sample, model: Model, threshold: Threshold, prefix: str = "") -> tuple[Metric, ...]:
    """The threshold, and the sensitivity and specificity of calling every score from it upwards positive."""
    levels = np.unique(sample.of(threshold.values)).tolist()
    called = sample.of(model.at() >= threshold.values)
    level = (
        levels[0]
        if len(levels) == 1
        else f"it is {' or '.join(map(threshold_text, levels)) or 'unused'}, by exam"
    )
    shown = sample.metric(model.name, f"{prefix}threshold", level, "threshold")
    if len(sample) and called.all() == called.any():
        shown = noted(shown, f"{'every' if called.any() else 'no'} score reaches it; check its scale")
    drawn = sample.draw(
        {
            "sensitivity": sensitivity_statistic(sample.cancer, called),
            "specificity": specificity_statistic(sample.cancer, called),
        }
    )
    return shown, *(sample.metric(model.name, prefix + name, drawn[name], "percent") for name in drawn)


def p_headings(sample: Sample) -> tuple[str, ...]:
    """The papers' tests take exams to be independent, which matters where patients repeat."""
    return ("P", "P, exams as independent") if sample.patient_count < len(sample) else ("P",)


def auc_difference(
    sample: Sample, name: str, metric: str, first: Floats, second: Floats
) -> tuple[Metric, Metric]:
    """The first scores' AUC minus the second's, and its P by DeLong's test with patients as clusters."""
    test = attempt(paired_delong, sample.cancer, sample.of(first), sample.of(second), **sample.clustering)
    return sample.metric(name, f"{metric}_difference", test, "difference"), sample.p_value(
        name, f"{metric}_difference_p", test
    )


def delong_table(study: Study, years: Sequence[int] = ()) -> Table:
    """Compare the first model's AUC with each other model's: for detection, or at each of `years`."""
    first, *others = study.models
    rows: list[Row] = []
    for other in others:
        name = versus(first.name, other.name)
        rows += [(name,)] if years else []
        for year in years or [HORIZON_YEARS]:
            sample, metric = study.within(study.everyone, year), f"auc_{year}y" if years else "auc"
            cells = [*auc_difference(sample, name, metric, first.at(year), other.at(year))]
            if len(p_headings(study.everyone)) > 1:
                cases = sample.cancer, sample.of(first.at(year)), sample.of(other.at(year))
                plain = attempt(paired_delong, *cases, weights=sample.weights)
                cells.append(sample.p_value(name, f"{metric}_difference_p_unclustered", plain))
            rows.append((f"{year}-year" if years else name, *cells))
    header = ("Models", "Difference in AUC", *p_headings(study.everyone))
    caption = "DeLong's paired test, two-sided, with each patient's exams as one cluster."
    return Table("The first model against the others", header, rows, caption)


def difference_findings(table: Table, measure: str) -> Iterator[str]:
    """Put the first of a table's rows into words. Its cells start with a difference and its P."""
    cells = [cell for row in table.rows for cell in row if isinstance(cell, Metric)]
    difference, p = cells[:2]
    if difference.value is not None and p.value is not None:
        yield f"The difference in {measure}, {difference.model}, was {difference.text}, {p.as_p}."
