"""A programme's audit figures over all screens, for its radiologists and for AI reading alone."""

from dataclasses import dataclass, replace

import numpy as np

from mammocast.cohort.design import RECALLED, DetectionMode
from mammocast.cohort.outcome_columns import detection_modes, recalls
from mammocast.cohort.rules import Design
from mammocast.errors import option
from mammocast.evaluation.design import consecutive_call, why_not_all_screens
from mammocast.evaluation.discrimination import versus
from mammocast.evaluation.models import Model
from mammocast.evaluation.numbers import counted, percent_text
from mammocast.evaluation.programme.measures import INTERVALS, RADIOLOGISTS, Measures, ThresholdSource
from mammocast.evaluation.results import Block, Metric, Row, Section, Table
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Flags, Floats

_MATCHED = "radiologists_recall_rate_"
# Screening finds under 1 cancer in 100 screens, and recalls more than 1 in 100 of the rest.
_MOST_CANCER_SHARE, _MOST_CONTROLS_READ_ALIKE = 0.03, 300


@dataclass(frozen=True, eq=False)
class Screens:
    """What happened at each screen of `sample`. A next-round cancer usually lies outside `sample.cancer`."""

    sample: Sample
    recalled: Flags
    screen_detected: Flags
    interval: Flags
    next_round: Flags

    @classmethod
    def of(cls, study: Study, sample: Sample, recalled: Floats) -> Screens:
        """Where no mode of detection is recorded, a cancer is screen-detected if its screen was recalled."""
        modes = sample.of(np.array([mode or "" for mode in detection_modes(study.outcomes)]))
        was_recalled, next_round = sample.of(recalled) == 1, modes == DetectionMode.NEXT_ROUND
        found = sample.cancer & was_recalled & ~next_round & (modes != DetectionMode.INTERVAL)
        interval = sample.cancer & ~found & ~next_round
        if study.options.endpoint == "invasive":
            next_round &= sample.of(study.truth.invasive)
        return cls(sample, was_recalled, found, interval, next_round)

    def were_chosen_by_reading(self, study: Study) -> bool:
        """Whether the table, or the rows chosen from it, have one decision for all without cancer."""
        recalled = self.recalled[~self.sample.cancer]
        may_be_chosen = not study.outcomes.design.kind or bool(study.options.where)
        return (
            may_be_chosen and len(recalled) > _MOST_CONTROLS_READ_ALIKE and recalled.all() == recalled.any()
        )


@dataclass(frozen=True, eq=False)
class _Reader:
    """The radiologists, or a model at one threshold, with the screens that it would recall."""

    label: str
    measures: Measures
    calls: Flags
    threshold: Metric | str = ""


def audit_rates(measures: Measures, calls: Flags) -> list[Metric]:
    """The recall rate, cancers recalled for each 1,000 screens, PPV, sensitivity and specificity."""
    cancer = measures.sample.cancer
    return [
        measures.share("recall_rate", calls),
        measures.metric(
            "cancers_per_1000", lambda: measures.rates.share(calls & cancer, possible=cancer), "per_thousand"
        ),
        measures.share("ppv", cancer, calls, "recalls"),
        measures.share("screening_sensitivity", calls, cancer, "cancers"),
        measures.share("screening_specificity", ~calls, ~cancer, "screens without cancer"),
    ]


AUDIT_HEADINGS = ("Recall rate", "Cancers recalled per 1,000", "PPV", "Sensitivity", "Specificity")


def chosen_by_reading() -> str:
    """The message for screens that cannot be compared with their own reading."""
    return (
        "The screens without cancer all have the same recall decision, so they seem to have been chosen by "
        "their reading, and cannot show how well the radiologists did. This needs all screens, as from "
        f"{consecutive_call()}."
    )


def all_screens_section(study: Study, recalled: Floats | None = None) -> Section | None:
    """The report's section that compares the models with the radiologists on all screens.

    It is None unless the outcomes are of consecutive screens, with the radiologists' decisions.

    `recalled` replaces the outcomes table's own decisions.
    """
    if recalled is None:
        kind, table = study.outcomes.design.kind, study.outcomes.table
        if study.options.per_breast or not (kind == Design.CONSECUTIVE or (not kind and RECALLED in table)):
            return None
        if reason := why_not_all_screens(study):
            return Section("All screens", [f"This section is left out: {reason}."])
        recalled = recalls(study.outcomes)
    sample = study.everyone.where(~np.isnan(study.everyone.of(recalled)))
    if not len(sample):
        return None
    screens, measures = Screens.of(study, sample, recalled), Measures.on(sample, RADIOLOGISTS)
    if screens.were_chosen_by_reading(study):
        return Section("All screens", [f"This section is left out. {chosen_by_reading()}"])
    readers, notes = [_Reader("Radiologists", measures, screens.recalled)], []
    for model in study.models:
        source = ThresholdSource.of(study, model, ~np.isnan(recalled))
        readers += _model_readers(model, source, recalled, screens, measures)
        notes.append(f"AI's threshold for the radiologists' recall rate is chosen on {source.place}.")
        if unscored := int(np.isnan(sample.of(model.at())).sum()):
            notes.append(
                f"The radiologists' decision stands for {counted(unscored, 'screens')} that {model.name} did "
                "not score."
            )
    if undecided := len(study.everyone) - len(sample):
        notes.append(
            f"This section leaves out {counted(undecided, 'screens')} with no recorded recall decision."
        )

    audits = [audit_rates(reader.measures, reader.calls) for reader in readers]
    missed = [_interval_rate(reader, screens) for reader in readers]
    rows: list[Row] = [
        (reader.label, reader.threshold, *audit[:3], interval, *audit[3:])
        for reader, audit, interval in zip(readers, audits, missed, strict=True)
    ]
    months = study.outcomes.design.cancer_months
    caption = (
        f"A cancer is one diagnosed within {counted(months, 'months')} of the screen. " if months else ""
    ) + (
        "PPV is the share of recalls with a cancer. For AI, interval cancers are those that it does not "
        f"flag, whether or not the radiologists found them. {' '.join(dict.fromkeys(notes))} {INTERVALS}"
    )
    header = ("", "Threshold", *AUDIT_HEADINGS[:3], "Interval cancers per 1,000", *AUDIT_HEADINGS[3:])
    blocks: list[Block] = [
        Table("Recalls and cancers over all screens", header, rows, caption),
        _modes(readers[1:], screens, measures),
    ]
    rate, found, ppv = (metric.text for metric in audits[0][:3])
    findings = [
        f"The radiologists recalled {rate} of screens, with {found} cancers per 1,000 and a PPV of {ppv}."
    ]
    if not study.outcomes.design.kind and (share := sample.mean(sample.cancer)) > _MOST_CANCER_SHARE:
        findings[0] += (
            f" But {percent_text(share)} of these screens have a cancer, far more than in screening. If "
            f"cancers were added, these figures mislead until you give each exam's {option('weight')}."
        )
    if len(readers) > 1:
        blocks.append(_differences(readers[1:], screens))
        rate, found, ppv = (metric.text for metric in audits[1][:3])
        findings.append(
            f"Reading alone, {readers[1].label} would recall {rate}, with {found} cancers per 1,000."
        )
    return Section("All screens", blocks, findings, tripod=("23a",))


def _model_readers(
    model: Model, source: ThresholdSource, recalled: Floats, screens: Screens, measures: Measures
) -> list[_Reader]:
    sample, scores = screens.sample, screens.sample.of(model.at())

    def reader(label: str, prefix: str, threshold: Floats | float) -> _Reader:
        named = measures.of(model.name, prefix)
        calls = np.where(np.isnan(scores), screens.recalled, scores >= threshold)
        return _Reader(f"{model.name} {label}", named, calls, named.threshold(threshold))

    own = [reader("at its threshold", "", sample.of(model.threshold.values))] if model.threshold else []
    if not len(source.sample):
        return own
    matched = source.shares.for_highest(source.sample.mean(source.sample.of(recalled)))
    return [*own, reader("at the radiologists' recall rate", _MATCHED, matched)]


def _interval_rate(reader: _Reader, screens: Screens) -> Metric:
    measures, cancer = reader.measures, screens.sample.cancer
    left = (
        screens.interval
        if measures.model == RADIOLOGISTS
        else (screens.interval | screens.screen_detected) & ~reader.calls
    )
    return measures.metric(
        "interval_cancers_per_1000", lambda: measures.rates.share(left, possible=cancer), "per_thousand"
    )


def _modes(models: list[_Reader], screens: Screens, measures: Measures) -> Table:
    kinds = {"screen_detected": screens.screen_detected, "interval": screens.interval}
    if screens.next_round.any():
        kinds["next_round"] = screens.next_round
    titles = [f"{kind.replace('_', '-')} cancers" for kind in kinds]
    counts = [
        measures.plain(f"{kind}_cancers", screens.sample.total(rows), "count") for kind, rows in kinds.items()
    ]
    table: list[Row] = [("Number", *counts)]
    for reader in models:
        flagged = [
            reader.measures.share(f"{kind}_share_flagged", reader.calls, rows, title)
            for (kind, rows), title in zip(kinds.items(), titles, strict=True)
        ]
        table.append((f"Flagged by {reader.label}", *flagged))
    caption = (
        "A flag does not show that the cancer would have been found: it may be elsewhere in the breast, or "
        "not yet visible."
    )
    return Table("Cancers by how they were found", ("", *map(str.capitalize, titles)), table, caption)


def _differences(models: list[_Reader], screens: Screens) -> Table:
    cancer, recalled = screens.sample.cancer, screens.recalled

    def row(reader: _Reader) -> Row:
        measures = replace(reader.measures, model=versus(reader.measures.model, RADIOLOGISTS))
        rates, calls = measures.rates, reader.calls
        return (
            reader.label,
            measures.metric("recall_rate_difference", lambda: rates.change(calls, recalled), "points"),
            measures.metric(
                "cancers_per_1000_difference",
                lambda: rates.change(calls & cancer, recalled & cancer, possible=cancer),
                "per_thousand_difference",
            ),
            measures.metric(
                "ppv_difference",
                lambda: rates.share(cancer, calls, reason="there are no recalls").minus(
                    rates.share(cancer, recalled, reason="there are no recalls")
                ),
                "points",
            ),
            measures.metric(
                "screening_sensitivity_difference",
                lambda: rates.change(calls, recalled, cancer, reason="there are no cancers"),
                "points",
            ),
        )

    return Table(
        "AI minus the radiologists",
        ("", *AUDIT_HEADINGS[:4]),
        [*map(row, models)],
        "Differences are paired, on the same screens.",
    )
