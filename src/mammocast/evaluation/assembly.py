"""Putting an evaluation's sections together with its cohort, its warnings and its checklist."""

from collections.abc import Iterable
from dataclasses import replace

from mammocast.evaluation.cautions import cautions_on
from mammocast.evaluation.manuscript.cohort import cohort_section, summary
from mammocast.evaluation.manuscript.tripod import tripod_section
from mammocast.evaluation.results import Analysis, Section
from mammocast.evaluation.study import Study
from mammocast.progress import Progress


def assemble(task: str, study: Study, pending: Iterable[Section | None], progress: Progress) -> Analysis:
    """Compute the sections. `pending` gives None for a section that these tables do not allow."""
    sections = [cohort_section(study)]  # It comes first, so that a wrong subgroup column costs no time.
    sections += [section for section in progress(pending, "sections of the report", None) if section]
    cards, phantoms = [model.card for model in study.models if model.card], study.phantoms
    phantom_note = (
        f"Phantom results: {phantoms:,} of the {len(study.everyone):,} {study.unit} are synthetic, "
        "so these figures say nothing of accuracy on patients."
    )
    analysis = Analysis(
        task=task,
        summary=summary(study),
        models=[model.name for model in study.models],
        sections=[*sections, tripod_section(sections, has_cards=bool(cards))],
        left_out=study.left_out,
        warnings=study.warnings,
        cards=cards,
        phantom_note=phantom_note if phantoms else "",
    )
    return replace(
        analysis, warnings=[*dict.fromkeys((*study.warnings, *cautions_on(study, analysis.metrics)))]
    )
