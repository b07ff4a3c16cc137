"""The sections of `evaluate workflow`: what each pathway would have done, and what a replay assumes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np

from mammocast.errors import MammocastError
from mammocast.evaluation.models import Model
from mammocast.evaluation.programme.measures import (
    INTERVALS,
    RADIOLOGISTS,
    Measures,
    ThresholdSource,
    share_text,
)
from mammocast.evaluation.programme.pathways import PATHWAYS, SECOND_READER, Pathway, as_read
from mammocast.evaluation.programme.recorded import Recorded
from mammocast.evaluation.programme.screens import (
    AUDIT_HEADINGS,
    Screens,
    all_screens_section,
    audit_rates,
    chosen_by_reading,
)
from mammocast.evaluation.programme.trials import IF_FOUND, Trial, cancers_recalled, volumes
from mammocast.evaluation.programme.workflow_text import assumptions, finding
from mammocast.evaluation.programme.workload_figure import workload_blocks
from mammocast.evaluation.results import Block, Row, Section, Table
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Floats

_AS_READ = "As read"


def workflow_sections(study: Study, recorded: Recorded) -> Iterator[Section | None]:
    """The sections of the report of `evaluate workflow`.

    `recorded` is of all exams of the outcomes table, and has a decision for each that is analysed.
    """
    screens, readings = Screens.of(study, study.everyone, recorded.decision), recorded.of(study.everyone)
    if screens.were_chosen_by_reading(study):
        raise MammocastError(chosen_by_reading())
    pathways = [
        pathway for pathway in PATHWAYS if readings.is_double_read.any() or not pathway.needs_double_reading
    ]
    baseline = Measures.on(study.everyone).of(RADIOLOGISTS, "as_read_")
    audit = all_screens_section(study, recorded.decision)
    yield audit and replace(audit, findings=audit.findings[:1])
    for model in study.models:
        yield _pathway_section(study, model, pathways, readings, screens, baseline)
    yield Section("What a replay assumes", [*assumptions(study, readings, pathways)])


def _trials(
    study: Study,
    model: Model,
    source: ThresholdSource,
    pathway: Pathway,
    readings: Recorded,
    screens: Screens,
    baseline: Measures,
) -> Iterator[Trial]:
    settings: list[tuple[str, str, Floats | float]] = [
        (f"{share:g}", f"{pathway.side} {share_text(share)}", pathway.threshold(source.shares, share))
        for share in getattr(study.options, pathway.name)
    ]
    if model.threshold:
        side = "below" if pathway.side == "lowest" else "from"
        settings.append(
            ("at_threshold", f"{side} the model's threshold", study.everyone.of(model.threshold.values))
        )
    scores, before = study.everyone.of(model.at()), as_read(readings)
    for name, setting, threshold in settings:
        measures = baseline.of(model.name, f"{pathway.name}_{name}_")
        selected, after = pathway.selected(scores, threshold), pathway.replay(readings, scores, threshold)
        yield Trial(
            pathway, setting, measures.threshold(threshold), selected, measures, screens, before, after
        )


def _rows(trials: Sequence[Trial], as_read_cells: Row, cells: Callable[[Trial], Row]) -> list[Row]:
    """The screens as read, and then each pathway's trials under its heading."""
    rows: list[Row] = [(_AS_READ, *as_read_cells)]
    for pathway in dict.fromkeys(trial.pathway for trial in trials):
        rows.append((pathway.title,))
        rows += [(trial.setting.capitalize(), *cells(trial)) for trial in trials if trial.pathway is pathway]
    return rows


def _pathway_section(
    study: Study,
    model: Model,
    pathways: Sequence[Pathway],
    readings: Recorded,
    screens: Screens,
    baseline: Measures,
) -> Section:
    title = "Pathways" if len(study.models) == 1 else f"Pathways with {model.name}"
    if np.isnan(study.everyone.of(model.at())).all():
        return Section(title, [f"{model.name} scored none of these screens."])
    source, before, margin = ThresholdSource.of(study, model), as_read(readings), study.options.margin
    trials = [
        trial
        for pathway in pathways
        for trial in _trials(study, model, source, pathway, readings, screens, baseline)
    ]
    rates = _rows(
        trials,
        audit_rates(baseline, before.recalled),
        lambda trial: audit_rates(trial.measures, trial.after.recalled),
    )
    number = "" if len(study.models) == 1 else f"_{study.models.index(model) + 1}"
    blocks: list[Block] = [
        *(f"{pathway.title}. {pathway.rule}" for pathway in pathways),
        *workload_blocks(number, model, source, pathways, readings, screens, trials),
        _cancer_table(trials, screens, baseline, margin),
        Table(
            "Workload and recalls",
            (
                "",
                "Threshold",
                "Share of screens",
                "Reads",
                "Arbitrations",
                "Recalls",
                "Change in workload",
                "Change in recalls",
            ),
            _rows(trials, ("", "", *volumes(baseline, before), "", ""), _workload_cells),
            f"Workload is reads plus arbitrations. Thresholds are chosen on {source.place}. Tied scores are "
            "treated alike, so the share of screens that a pathway selects can differ from the share asked.",
        ),
        Table("Audit rates under each pathway", ("", *AUDIT_HEADINGS), rates, INTERVALS),
    ]
    if with_stand_in := [trial for trial in trials if trial.pathway is SECOND_READER]:
        blocks.append(_stand_in_table(with_stand_in))
    prefix = "" if len(study.models) == 1 else f"With {model.name}: "
    by_pathway = [[*group] for _, group in groupby(trials, attrgetter("pathway"))]
    findings = [prefix + finding(group, study.options) for group in by_pathway]
    return Section(title, blocks, findings, tripod=("23a",))


def _workload_cells(trial: Trial) -> Row:
    measures = trial.measures
    share = measures.plain("share_selected", measures.sample.mean(trial.selected), "percent")
    return (
        trial.threshold,
        share,
        *volumes(measures, trial.after),
        trial.workload_change,
        trial.recalls_difference,
    )


def _cancer_table(trials: Sequence[Trial], screens: Screens, baseline: Measures, margin: float) -> Table:
    later = {"interval": screens.interval} | (
        {"next_round": screens.next_round} if screens.next_round.any() else {}
    )

    def cells(trial: Trial) -> Row:
        flagged = [trial.flagged(name, cancers) for name, cancers in later.items()]
        recalled = cancers_recalled(trial.measures, trial.after.recalled)
        return (
            recalled,
            trial.lost,
            *flagged,
            trial.cancers_difference,
            trial.cancers_change,
            trial.verdict(margin),
        )

    flagged = [f"{name.replace('_', '-').capitalize()} cancers flagged" for name in later]
    header = (
        "",
        "Cancers recalled",
        "Screen-detected cancers lost",
        *flagged,
        "Change in cancers",
        "Relative change",
        "Non-inferior",
    )
    caption = (
        f"A pathway is non-inferior if the interval rules out losing {share_text(margin)} of the cancers "
        f'that the radiologists recalled. "{IF_FOUND}" means that this holds only when flagged interval '
        "cancers are counted as gains. Changes are paired, and a count's interval is for another programme "
        f"of this size. {INTERVALS}"
    )
    rows = _rows(trials, (cancers_recalled(baseline, screens.recalled), *[""] * (len(header) - 2)), cells)
    return Table("Cancers recalled", header, rows, caption)


def _stand_in_table(trials: Sequence[Trial]) -> Table:
    rows: list[Row] = []
    for trial in trials:
        after = trial.after
        sided = np.where(after.stand_in, trial.selected, after.recalled)
        measures = replace(trial.measures, prefix=f"{trial.measures.prefix}arbiter_sides_with_ai_")
        other = replace(trial, measures=measures, after=replace(after, recalled=sided))
        missing = trial.measures.count("arbiters_missing", after.stand_in)
        flagged = other.flagged("interval", trial.screens.interval)
        rows.append(
            (
                trial.setting.capitalize(),
                missing,
                measures.count("recalls", sided),
                cancers_recalled(measures, sided),
                other.lost,
                flagged,
            )
        )
    header = (
        "",
        "Arbitrations with no arbiter",
        "Recalls",
        "Cancers recalled",
        "Screen-detected cancers lost",
        "Interval cancers flagged",
    )
    caption = (
        "The tables above let the second reader stand in for a missing arbiter, who then always overrules "
        "AI. This is the other extreme. A real arbiter would fall between the two, screen by screen."
    )
    return Table("AI as second reader, if each missing arbiter sided with AI", header, rows, caption)
