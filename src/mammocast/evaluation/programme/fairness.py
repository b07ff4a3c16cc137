"""Whether one threshold treats subgroups alike: flags, false positives and sensitivity in each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammocast.errors import MammocastError, option
from mammocast.evaluation.design import why_not_all_screens
from mammocast.evaluation.grouping import NOT_RECORDED, Grouping, groupings
from mammocast.evaluation.models import Model, Threshold
from mammocast.evaluation.programme.measures import INTERVALS, Measures, ThresholdSource, share_text
from mammocast.evaluation.results import Block, Figure, Metric, Row, Section, Table
from mammocast.evaluation.risk.high_risk import describe_cohort, five_year_cohort, matched_thresholds
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.evaluation.subgroups import forest_plot
from mammocast.stats.arrays import Flags
from mammocast.stats.roc import threshold_at_specificity
from mammocast.tables.table import column_key

# Each rate that is compared between subgroups: its heading, and the exams that it is a share of.
_RATES = {
    "flag_rate": ("Flag rate", "exams"),
    "false_positive_rate": ("False-positive rate", "exams without cancer"),
    "sensitivity": ("Sensitivity", "cancers"),
}


@dataclass(frozen=True, eq=False)
class _Subgroup:
    """One subgroup's rates at the threshold.

    `gaps` are the rates minus those of `reference`. A kind of cancer has only a sensitivity.
    """

    column: str
    level: str
    reference: str
    sample: Sample
    rates: Mapping[str, Metric]
    gaps: Mapping[str, Metric]


def fairness_section(study: Study) -> Section | None:
    """The report's section on differences between subgroups, or None if there are none."""
    found = groupings(study)[0]
    references = _references(study, found)
    if not found:
        return None
    blocks: list[Block] = []
    findings = []
    for number, model in enumerate(study.models, 1):
        threshold = attempt(_threshold_in_use, study, model)
        if isinstance(threshold, str):
            blocks.append(f"{model.name} has no threshold at which to compare subgroups: {threshold}.")
            continue
        measures = Measures.on(study.everyone).of(model.name, "high_risk_" if study.truth.labels else "")
        flagged = study.everyone.of(model.at() >= threshold.values)
        subgroups = [
            subgroup
            for grouping in found
            for subgroup in _measure(study, measures, flagged, grouping, references[grouping.column])
        ]
        level = measures.threshold(study.everyone.of(threshold.values))
        named = f"a threshold of {level.text}" if isinstance(level, Metric) else "its thresholds"
        blocks += _tables(study, model.name, f"{named} ({threshold.basis})", subgroups)
        if number == 1:
            blocks += _figure(model.name, subgroups)
            findings += _findings(f"At {named}, {model.name}", subgroups)
    return Section("Fairness", blocks, findings, tripod=("14", "23a"))


def _with_outcome(study: Study, sample: Sample) -> Sample:
    return five_year_cohort(study, sample) if study.truth.labels else sample


def _threshold_in_use(study: Study, model: Model) -> Threshold:
    """The one matched to a comparator that the user named, or else the model's own.

    With neither, it is the threshold that reaches the first specificity asked, in all subgroups together.
    """
    matched = matched_thresholds(study) if study.truth.labels else None
    if matched and not isinstance(matched[1], str) and (study.options.match or not model.threshold):
        return matched[1][model]
    if model.threshold:
        return model.threshold
    source, specificity = ThresholdSource.of(study, model), next(iter(study.options.specificity), 0.9)
    sample = _with_outcome(study, source.sample)
    value = threshold_at_specificity(
        sample.cancer, sample.of(model.at()), specificity, weights=sample.weights
    )
    return Threshold(
        np.full(len(model.at()), value), f"for {share_text(specificity)} specificity on {source.place}"
    )


def _references(study: Study, found: Sequence[Grouping]) -> dict[str, str]:
    """Each column's reference level: the one asked for, or else the largest."""
    references, everyone = {}, study.everyone
    for grouping in found:
        counted = everyone.cancer if grouping.shares_controls else True
        sizes = {level: everyone.total((grouping.labels == level) & counted) for level in grouping.levels}
        references[grouping.column] = max(sizes, key=lambda level: (level != NOT_RECORDED, sizes[level]))
    for column, level in study.options.reference.items():
        asked = f"{option('reference')} {column}={level}"
        named = next(
            (grouping for grouping in found if column_key(grouping.column) == column_key(column)), None
        )
        if named is None:
            raise MammocastError(f"{asked} names no column of subgroups. Add {column} with {option('by')}.")
        spellings = {known.casefold(): known for known in named.levels}
        if level.casefold() not in spellings:
            raise MammocastError(f"{asked} names no subgroup. Choose from: {', '.join(named.levels)}.")
        references[named.column] = spellings[level.casefold()]
    return references


def _measure(
    study: Study, measures: Measures, flagged: Flags, grouping: Grouping, reference: str
) -> Iterator[_Subgroup]:
    everyone, known = study.everyone, _with_outcome(study, study.everyone)
    has_outcome = np.isin(everyone.rows, known.rows)
    among = {"sensitivity": has_outcome & everyone.cancer}
    if not grouping.shares_controls:
        among["false_positive_rate"] = has_outcome & ~everyone.cancer
        if not why_not_all_screens(study):
            among["flag_rate"] = np.ones(len(everyone), bool)
    counted = replace(everyone, cancer=among["sensitivity"])
    in_reference, rates = grouping.labels == reference, measures.rates
    for level in grouping.levels:
        members = (grouping.labels == level) & (everyone.cancer if grouping.shares_controls else True)
        own = replace(measures, sample=counted.where(members, f"{grouping.column}={level}"))
        shares = {
            name: own.share(name, flagged, members & rows, _RATES[name][1]) for name, rows in among.items()
        }
        if not grouping.shares_controls:
            controls, lacking = members & among["false_positive_rate"], _RATES["false_positive_rate"][1]
            shares["specificity"] = own.share("specificity", ~flagged, controls, lacking)

        def gap(name: str, own: Measures = own, members: Flags = members) -> Metric:
            rows, reason = among[name], f"one of the two subgroups has no {_RATES[name][1]}"
            return own.metric(
                f"{name}_difference",
                lambda: rates.share(flagged, members & rows, reason=reason).minus(
                    rates.share(flagged, in_reference & rows, reason=reason)
                ),
                "points",
            )

        gaps = {} if level == reference else {name: gap(name) for name in among}
        yield _Subgroup(grouping.column, level, reference, own.sample, shares, gaps)


def _tables(study: Study, model: str, threshold: str, subgroups: Sequence[_Subgroup]) -> list[Block]:
    rates: list[Row] = []
    gaps: list[Row] = []
    for column in dict.fromkeys(subgroup.column for subgroup in subgroups):
        levels = [subgroup for subgroup in subgroups if subgroup.column == column]
        rates.append((column,))
        rates += [
            (
                group.level,
                len(group.sample),
                group.sample.cancers,
                *(group.rates.get(name, "") for name in (*_RATES, "specificity")),
            )
            for group in levels
        ]
        if compared := [group for group in levels if group.gaps]:
            gaps.append((f"{column}: difference from {levels[0].reference}",))
            gaps += [(group.level, *(group.gaps.get(name, "") for name in _RATES)) for group in compared]
    headings = [heading for heading, _ in _RATES.values()]
    caption = f"Every subgroup is at {threshold}. "
    if reason := why_not_all_screens(study):
        caption += f"There is no flag rate, since {reason}. "
    elif study.truth.labels:
        caption += f"The flag rate is of all exams, and the other rates are of the {describe_cohort(study)}. "
    header = ("Subgroup", study.unit.capitalize(), "With cancer", *headings, "Specificity")
    about = (
        "A higher flag rate can be right where cancer is more common; a gap in false positives or in "
        "sensitivity means that errors fall unevenly. Each reference is the largest subgroup, unless "
        f"{option('reference')} names another."
    )
    tables: list[Block] = [
        Table(f"Each subgroup at one threshold of {model}", header, rates, caption + INTERVALS)
    ]
    return (
        [
            *tables,
            Table(
                f"Differences from the reference subgroup, for {model}", ("Subgroup", *headings), gaps, about
            ),
        ]
        if gaps
        else tables
    )


def _figure(model: str, subgroups: Sequence[_Subgroup]) -> list[Block]:
    compared = [group for group in subgroups if "false_positive_rate" in group.gaps]
    if not compared:
        return []
    gaps = {
        _RATES[name][0]: [group.gaps[name] for group in compared]
        for name in ("false_positive_rate", "sensitivity")
    }
    names = [f"{group.column}: {group.level}" for group in compared]
    plot = replace(forest_plot("", "Difference from the reference subgroup", gaps, names, 0), x_percent=True)
    caption = f"The rates of {model} in each subgroup minus those in its reference, with 95% intervals."
    return [Figure("fairness", caption, [plot])]


def _findings(subject: str, subgroups: Sequence[_Subgroup]) -> list[str]:
    """The gap in errors whose interval lies furthest from 0."""
    gaps = [
        (max(gap.low, -gap.high), name, group)
        for group in subgroups
        for name, gap in group.gaps.items()
        if name != "flag_rate" and gap.low is not None and gap.high is not None
    ]
    if not gaps:
        return []
    distance, name, group = max(gaps, key=lambda found: found[0])
    if distance <= 0:
        return [
            f"{subject} shows no clear gap between subgroups in false positives or sensitivity, though small "
            "subgroups could hide one."
        ]
    return [
        f"{subject} has a {_RATES[name][0].lower()} of {group.rates[name].text_parts[0]} for {group.column} "
        f"{group.level}, {group.gaps[name].text} against {group.reference}. This is the clearest of "
        f"{len(gaps):,} gaps between subgroups."
    ]
