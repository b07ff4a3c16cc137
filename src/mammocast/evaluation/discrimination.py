"""What detection and risk share: ROC curves, rates at a threshold, and comparisons of AUCs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from mammocast.evaluation.models import Model, Threshold
from mammocast.evaluation.results import Figure, Metric, Plot, Row, Section, Series, Table, noted
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.evaluation.subgroups import grouping_by
from mammocast.stats.arrays import Floats
from mammocast.stats.bootstrap import unpaired_difference
from mammocast.stats.delong import paired_delong, unpaired_delong
from mammocast.stats.operating_points import sensitivity_statistic, specificity_statistic
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.stats.roc import RocCurve, auc, auc_statistic, roc_curve

_MOST_DATA_SETS_PAIRED = 5


def versus(first: str, second: str) -> str:
    return f"{first} vs {second}"


def curve_series(label: str, curve: RocCurve | str, colour: int | None) -> list[Series]:
    """Empty for an undefined curve. Without a colour, the line is faint."""
    if isinstance(curve, str):
        return []
    kind = "faint line" if colour is None else "line"
    return [Series(kind, label, 1 - curve.specificity, curve.sensitivity, colour)]  # type: ignore[arg-type]


def roc_series(sample: Sample, scores: Mapping[str, Floats], first_colour: int = 0) -> list[Series]:
    """`scores` are for every exam of the outcomes table."""
    series = []
    for colour, (name, values) in enumerate(scores.items(), first_colour):
        area = attempt(auc, sample.cancer, sample.of(values))
        if not isinstance(area, str):
            series += curve_series(
                f"{name} ({area:.3f})", roc_curve(sample.cancer, sample.of(values)), colour
            )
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
    level = levels[0] if len(levels) == 1 else f"it is {' or '.join(map(str, levels)) or 'unused'}, by exam"
    shown = sample.metric(model.name, f"{prefix}threshold", level, "significant")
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


def delong_table(study: Study, years: Sequence[int] = ()) -> Table:
    """The first model against each other one: for detection, or for each of `years`."""
    first, *others = study.models
    rows: list[Row] = []
    for other in others:
        name = versus(first.name, other.name)
        for year in years or [HORIZON_YEARS]:
            sample = study.within(study.everyone, year)
            metric, label = (f"auc_{year}y", f"{year}-year AUC") if years else ("auc", "AUC")
            cases = sample.cancer, sample.of(first.at(year)), sample.of(other.at(year))
            test = attempt(paired_delong, *cases, clusters=sample.patients)
            row = [
                sample.metric(name, f"{metric}_difference", test, "difference"),
                sample.p_value(name, f"{metric}_difference_p", test),
            ]
            if len(p_headings(study.everyone)) > 1:
                plain = attempt(paired_delong, *cases)
                row.append(sample.p_value(name, f"{metric}_difference_p_unclustered", plain))
            rows.append((name, label, *row))
    header = ("Models", "", "Difference", *p_headings(study.everyone))
    caption = "DeLong's paired test, two-sided, with each patient's exams as one cluster."
    return Table("The first model against the others", header, rows, caption)


def data_set_section(study: Study, metric: str, label: str) -> Section | None:
    """AUCs across the values of the column `dataset`, compared as in Lotter 2021."""
    if "dataset" not in study.outcomes.table:
        return None
    grouping = grouping_by(study, "dataset")
    sets = {level: study.within(sample) for level, sample in grouping.samples(study.everyone)}
    if len(sets) < 2 or grouping.shares_controls:
        return None
    rows: list[Row] = [
        (
            level,
            len(one),
            one.cancers,
            model.name,
            one.measure(model.name, metric, auc_statistic(one.cancer, one.of(model.at()))),
        )
        for level, one in sets.items()
        for model in study.models
    ]
    first = study.models[0]
    curves = [
        series
        for colour, (level, one) in enumerate(sets.items())
        for series in roc_series(one, {level: first.at()}, colour)
    ]
    return Section(
        "Data sets",
        [
            "The results for everyone pool these data sets, which also rewards telling them apart.",
            Table(
                f"{label} in each data set",
                ("Data set", study.unit.capitalize(), "With cancer", "", label),
                rows,
            ),
            Table(
                "Differences between data sets",
                ("Data sets", "", "Difference", "P, bootstrap", "P, DeLong"),
                list(_data_set_differences(study, sets, metric)),
                "Each data set is resampled on its own. P is two-sided.",
            ),
            Figure("data_sets", f"ROC curves of {first.name}, with the {label}.", [roc_plot("", curves)]),
        ],
    )


def _data_set_differences(study: Study, sets: Mapping[str, Sample], metric: str) -> Iterator[Row]:
    largest, known = max(sets, key=lambda level: len(sets[level])), study.within(study.everyone)
    for names in combinations(sets, 2):
        if len(sets) > _MOST_DATA_SETS_PAIRED and largest not in names:
            continue
        one, other = (sets[name] for name in names)
        both = known.where(np.isin(known.rows, [*one.rows, *other.rows]), f"dataset={versus(*names)}")
        clusters = {"first_clusters": one.patients, "second_clusters": other.patients}
        for model in study.models:
            cases = [(sample.cancer, sample.of(model.at())) for sample in (one, other)]
            statistics = (auc_statistic(*pair) for pair in cases)
            resampled = attempt(
                unpaired_difference, *statistics, **clusters, resamples=one.resamples, seed=one.seed
            )
            delong = attempt(unpaired_delong, *cases[0], *cases[1], **clusters)
            if shared := len(np.intersect1d(one.patients, other.patients)):
                resampled = delong = (
                    f"the data sets share {shared:,} patient ids, so they are not independent"
                )
            yield (
                versus(*names),
                model.name,
                both.metric(model.name, f"{metric}_difference", resampled, "difference"),
                both.p_value(model.name, f"{metric}_difference_p", resampled),
                both.p_value(model.name, f"{metric}_difference_p_delong", delong),
            )
