"""Supplemental MRI by capacity: whom each model would choose after a negative screen, and what followed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mammocast.errors import option
from mammocast.evaluation.design import why_not_all_screens
from mammocast.evaluation.discrimination import versus
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.programme.decision_curves import decision_blocks
from mammocast.evaluation.programme.measures import INTERVALS, Measures, ThresholdSource, share_text
from mammocast.evaluation.programme.negative_screens import NegativeScreens, densities, screen_negative
from mammocast.evaluation.results import Block, Metric, Row, Section, Table
from mammocast.evaluation.sample import attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Flags, Floats

_TITLE = "Supplemental MRI"
_DENSE, _EXTREMELY_DENSE = 3, 4


@dataclass(frozen=True, eq=False)
class _Selection:
    """The negative screens that one model flags at one capacity, or that one rule flags."""

    label: str
    measures: Measures
    flagged: Flags
    threshold: Metric | str = ""


def mri_section(study: Study) -> Section:
    if reason := why_not_all_screens(study):
        return Section(_TITLE, [f"This section is left out: {reason}."])
    negative, described = screen_negative(study)
    sample, horizon = study.everyone.where(study.everyone.of(negative)), study.options.horizon
    screens = attempt(NegativeScreens.of, sample, study.follow_up(sample), horizon)
    if isinstance(screens, str):
        return Section(
            _TITLE, [f"There is nothing to report: {screens}. The horizon is set by {option('horizon')}."]
        )
    grades, about_density = densities(study)
    measures, density = Measures.on(screens.sample), sample.of(grades)
    sources = {model: ThresholdSource.of(study, model, negative, horizon) for model in study.models}
    by_capacity: dict[float, list[_Selection]] = {share: [] for share in study.options.capacity}
    for share, selections in by_capacity.items():
        for model, source in sources.items():
            named, threshold = measures.of(model.name, f"mri_{share:g}_"), source.shares.for_highest(share)
            selections.append(
                _Selection(
                    model.name, named, sample.of(model.at(horizon)) >= threshold, named.threshold(threshold)
                )
            )
    rules = [*_rules(measures, density)]

    rows: list[Row] = []
    for share, selections in by_capacity.items():
        rows += [
            (f"The highest {share_text(share)} of risks",),
            *(_row(screens, chosen) for chosen in selections),
        ]
    rows += [("Without a model",), *(_row(screens, rule) for rule in rules)]
    within = f"within {counted(horizon, 'years')}"
    if study.excluded_months:
        within += f" (but not in the first {study.excluded_months:g} months)"
    caption = (
        f"Cancers are those diagnosed {within} of the screen, allowing for censoring; MRI would not find "
        "them all. Capacity is a share of screens, and a woman is counted once however often she is "
        "flagged. A cancer that follows two negative screens this soon counts for each. Thresholds are "
        f"chosen on {next(iter(sources.values())).place}, and tied scores are treated alike. {INTERVALS}"
    )
    header = (
        "",
        "Threshold",
        "Screens flagged",
        "Share of screens",
        "Women flagged",
        "Cancers per 1,000 flagged",
        "Share of cancers caught",
    )
    blocks: list[Block] = [
        f"These are the {described}: {screens.sample.describe()} {within}.",
        Table("MRI for the highest risks", header, rows, caption),
        *_overlap(screens, by_capacity, density),
        *about_density,
        *decision_blocks(study, screens, {rule.measures.model: rule.flagged for rule in rules[1:]}),
    ]
    return Section(_TITLE, blocks, _findings(screens, by_capacity, within), tripod=("23a",))


def _rules(measures: Measures, density: Floats) -> Iterator[_Selection]:
    yield _Selection("Everyone", measures.of("everyone", "mri_"), np.ones(len(density), bool))
    if not np.isnan(density).all():
        yield _Selection("Dense breasts (c or d)", measures.of("dense breasts", "mri_"), density >= _DENSE)
        yield _Selection(
            "Extremely dense (d)", measures.of("extremely dense breasts", "mri_"), density >= _EXTREMELY_DENSE
        )


def _yield(screens: NegativeScreens, chosen: _Selection) -> tuple[Metric, Metric]:
    """The cancers for each 1,000 screens flagged, and the share of all cancers that follow those screens."""
    measures, flagged = chosen.measures, chosen.flagged
    per_1000 = measures.metric("cancers_per_1000", lambda: screens.risk_among(flagged), "per_thousand")
    if flagged.all() and screens.cancer.any():
        return per_1000, measures.plain("cancers_caught", 1.0, "percent")
    corrected = screens.corrected.of(measures.model, measures.prefix)
    return per_1000, corrected.share("cancers_caught", flagged[screens.known], screens.cancer, "cancers")


def _row(screens: NegativeScreens, chosen: _Selection) -> Row:
    measures, flagged = chosen.measures, chosen.flagged
    return (
        chosen.label,
        chosen.threshold,
        measures.plain("screens_flagged", screens.sample.total(flagged), "count"),
        measures.plain("share_flagged", screens.sample.mean(flagged), "percent"),
        measures.plain("women_flagged", screens.women(flagged), "count"),
        *_yield(screens, chosen),
    )


def _overlap(
    screens: NegativeScreens, by_capacity: dict[float, list[_Selection]], density: Floats
) -> list[Block]:
    has_density = ~np.isnan(density)
    rows: list[Row] = []
    is_compared = False
    for share, (first, *others) in by_capacity.items():
        rows.append((f"The highest {share_text(share)} of risks",))
        is_compared = bool(others)
        for chosen in (first, *others):
            dense = [
                chosen.measures.share(
                    name, density >= level, chosen.flagged & has_density, "flagged screens with a density"
                )
                for name, level in (("share_dense", _DENSE), ("share_extremely_dense", _EXTREMELY_DENSE))
                if has_density.any()
            ]
            compared = [""] * 2 * is_compared if chosen is first else _against(screens, first, chosen)
            rows.append((chosen.label, *dense, *compared))
    if not (is_compared or has_density.any()):
        return []
    name = next(iter(by_capacity.values()))[0].label
    header = ["", *["Dense (c or d)", "Extremely dense (d)"] * bool(has_density.any())]
    header += [f"Also flagged by {name}", f"Cancers caught by {name} minus this"] * is_compared
    caption = (
        "Overlaps are shares of the screens that the row's model flags."
        + " Differences are paired." * is_compared
    )
    return [Table("Who is flagged", header, rows, caption)]


def _against(screens: NegativeScreens, first: _Selection, other: _Selection) -> Sequence[Metric]:
    name, prefix = versus(first.label, other.label), other.measures.prefix
    corrected, known = screens.corrected.of(name, prefix), screens.known
    return (
        other.measures.of(name, prefix).share("overlap", first.flagged, other.flagged, "flagged screens"),
        corrected.metric(
            "cancers_caught_difference",
            lambda: corrected.rates.change(
                first.flagged[known], other.flagged[known], screens.cancer, reason="there are no cancers"
            ),
            "points",
        ),
    )


def _findings(screens: NegativeScreens, by_capacity: dict[float, list[_Selection]], within: str) -> list[str]:
    if not screens.cancer.any():
        return []
    share = min(by_capacity, key=lambda share: abs(share - 0.05))
    chosen = by_capacity[share][0]
    per_1000, caught = _yield(screens, chosen)
    if per_1000.value is None:
        return []
    return [
        f"MRI for the {share_text(share)} of negative screens that {chosen.label} ranks highest would reach "
        f"{caught.text} of the cancers diagnosed {within}: {per_1000.text} per 1,000 flagged."
    ]
