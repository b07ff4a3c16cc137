"""The report's section on the cohort: who was analysed, when, for how long, and what they were like."""

from collections.abc import Iterator

import numpy as np

from mammocast.cohort.rules import Design
from mammocast.evaluation.exclusions import describe_where
from mammocast.evaluation.grouping import NOT_RECORDED, Grouping, groupings
from mammocast.evaluation.manuscript.flow import flow_blocks
from mammocast.evaluation.numbers import percent_text
from mammocast.evaluation.results import Block, Metric, Row, Section, Table
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import ROUNDING, Flags
from mammocast.stats.follow_up import FollowUp
from mammocast.stats.risk_labels import HORIZON_YEARS

COHORT = "cohort"
_QUARTILES = {"median": 0.5, "lower_quartile": 0.25, "upper_quartile": 0.75}
_DESIGNS = {
    Design.MATCHED: "Matched: every cancer, and one exam without cancer for each other patient",
    Design.CONSECUTIVE: "Consecutive: every screen",
    None: "Not recorded in the outcomes table",
}


def summary(study: Study) -> str:
    """The exams that were analysed, with every choice that narrowed or weighted them."""
    options, invasive = study.options, "invasive " * (study.options.endpoint == "invasive")
    parts = [
        study.everyone.describe(
            study.unit, f"{invasive}cancer{' within five years' * bool(study.truth.labels)}"
        ),
        f"in the {study.split} split" if study.split else "",
        f"where {describe_where(options)}" if options.where else "",
        f"without the cancers of the first {study.excluded_months:g} months" if study.excluded_months else "",
        f"weighted by {options.weight}" if options.weight else "",
    ]
    return ", ".join(filter(None, parts))


def cohort_section(study: Study) -> Section:
    dates = [day for exam in study.everyone.rows.tolist() if (day := study.identities[exam].exam_date)]
    follow_up = _follow_up(study)
    blocks: list[Block] = [*flow_blocks(study), Table("The study", ("", ""), [*_facts(study)])]
    rows: list[Row] = []
    if dates:
        undated = len(study.everyone) - len(dates)
        rows.append(
            ("Exam dates", f"{min(dates)} to {max(dates)}" + f" ({undated:,} have none)" * bool(undated))
        )
    rows += [(f"Follow-up in years, {name.replace('_', ' ')}", metric) for name, metric in follow_up.items()]
    if rows:
        caption = "Follow-up is from the exam, by the reverse Kaplan-Meier method." * bool(follow_up)
        blocks.append(Table("Dates and follow-up", ("", ""), rows, caption))
    if characteristics := _characteristics(study):
        blocks.append(characteristics)
    if study.truth.labels:
        blocks.append(_follow_up_by_year(study))
    tripod = ["8a", "11", "20a", "21", *["5b"] * bool(dates), *["20b"] * bool(characteristics)]
    return Section(
        "Cohort", blocks, tripod=[*tripod, *["20c"] * bool(characteristics and study.other_splits)]
    )


def _facts(study: Study) -> Iterator[Row]:
    design, options, is_risk = study.outcomes.design, study.options, bool(study.truth.labels)
    cancer = "Invasive cancer" if options.endpoint == "invasive" else "Cancer"
    if is_risk:
        outcome = f"{cancer} within five years of the exam. Exams are censored at the last follow-up"
    elif design.cancer_months:
        outcome = f"{cancer} diagnosed within {design.cancer_months} months of the exam"
    else:
        outcome = f"{cancer}, as the outcomes table records it"
    if options.endpoint == "invasive":
        outcome += ". Exams with another cancer are " + (
            "censored at its diagnosis" if is_risk else "left out"
        )
    yield "Outcome", outcome
    if not is_risk:
        yield "Design", _DESIGNS[design.kind]
    yield "Missing data", "Nothing is imputed. An unknown characteristic is counted as not recorded"
    if study.everyone.weights is not None:
        total = study.everyone.weights.sum()
        yield (
            "Weights",
            f"By {options.weight}, the sample stands for {total:,.0f} {study.unit}. Estimates are weighted",
        )


def _follow_up(study: Study) -> dict[str, Metric]:
    """The quartiles of the time for which exams would have been followed without a cancer (Schemper 1996)."""
    if study.truth.times is None:
        return {}
    to_cancer, followed = study.truth.times
    if not len(sample := study.everyone.where(study.everyone.of(~np.isnan(followed)))):
        return {}
    has_cancer = sample.of(~np.isnan(to_cancer))
    curve = FollowUp(np.where(has_cancer, sample.of(to_cancer), sample.of(followed)), has_cancer)
    still_followed = curve.uncensored(curve.distinct_times, "at", sample.weights)
    quartiles = {}
    for name, share in _QUARTILES.items():
        reached = curve.distinct_times[still_followed <= 1 - share + ROUNDING]
        years = float(reached[0]) if len(reached) else "too many exams end in a cancer"
        quartiles[name] = sample.metric(COHORT, f"follow_up_years_{name}", years, "years")
    return quartiles


def _characteristics(study: Study) -> Table | None:
    """Tables 3 and 4 of Yala et al. 2021: all exams, and those with cancer, in each split."""
    if not (found := groupings(study)[0]):
        return None
    splits = {str(split): sample for split, sample in study.other_splits.items()}
    splits[study.split or "analysed"] = study.everyone
    columns = {
        f"{name.capitalize()}: {label}" if len(splits) > 1 else label.capitalize(): part
        for name, sample in splits.items()
        for label, part in (("all", sample), ("with cancer", sample.where(sample.cancer)))
    }
    rows: list[Row] = [
        (study.unit.capitalize(), *map(len, columns.values())),
        ("Patients", *(sample.patient_count for sample in columns.values())),
    ]
    for grouping in found:
        rows += [(grouping.column,), *_levels(grouping, list(columns.values()))]
    caption = f"Cells count {study.unit}." + " Percentages are weighted." * (
        study.everyone.weights is not None
    )
    return Table("Characteristics", ("", *columns), rows, caption)


def _levels(grouping: Grouping, samples: list[Sample]) -> Iterator[Row]:
    """A column that describes cancers is shown only for the exams with one."""
    described = [not grouping.shares_controls or sample.cancer.all() for sample in samples]
    labels = [sample.of(grouping.table_labels) for sample in samples]
    elsewhere = {
        level for shown, own in zip(described, labels, strict=True) if shown for level in own.tolist()
    }
    levels = dict.fromkeys([*grouping.levels, *sorted(elsewhere)])
    for level in sorted(levels, key=lambda level: level == NOT_RECORDED):
        cells = zip(samples, labels, described, strict=True)
        yield level, *(_count(sample, own == level) if shown else "" for sample, own, shown in cells)


def _count(sample: Sample, members: Flags) -> str | int:
    return f"{int(members.sum()):,} ({percent_text(sample.mean(members))})" if len(sample) else 0


def _follow_up_by_year(study: Study) -> Table:
    years = range(1, HORIZON_YEARS + 1)
    known = [study.within(study.everyone, year) for year in years]
    rows: list[Row] = [
        ("Cancer by then", *(sample.cancers for sample in known)),
        ("Followed that long without cancer", *(len(sample) - sample.cancers for sample in known)),
        ("Censored before then", *(len(study.everyone) - len(sample) for sample in known)),
    ]
    caption = (
        "Each year's AUC compares the first two rows. Uno's C and calibration also use the censored exams."
    )
    return Table("Exams by follow-up", ("", *(f"Year {year}" for year in years)), rows, caption)
