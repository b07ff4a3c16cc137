"""Putting a report's sections together."""

from collections.abc import Iterator
from dataclasses import replace

from mammocast.evaluation.cautions import cautions_on
from mammocast.evaluation.results import Analysis, Section
from mammocast.evaluation.risk.sections import follow_up_table
from mammocast.evaluation.study import Study
from mammocast.evaluation.subgroups import groupings
from mammocast.progress import Progress


def assemble(task: str, study: Study, pending: Iterator[Section | None], progress: Progress) -> Analysis:
    groupings(study)  # a wrong --by should cost no time
    sections = [section for section in progress(pending, "sections of the report", None) if section]
    sample, phantoms = study.everyone, study.phantoms
    cohort = [study.flow_table(), *([follow_up_table(study)] if study.truth.labels else [])]
    summary = sample.describe(study.unit) + " within five years" * (task == "risk")
    evaluation = Analysis(
        task=task,
        summary=summary + (f", in the {study.split} split" if study.split else ""),
        models=[model.name for model in study.models],
        sections=[Section("Cohort", cohort), *sections],
        left_out=study.left_out,
        warnings=study.warnings,
        cards=[model.card for model in study.models if model.card],
        phantom_note=(
            f"Phantom results: {phantoms:,} of the {len(sample):,} {study.unit} are synthetic, "
            "so these figures say nothing of accuracy on patients."
        )
        * bool(phantoms),
    )
    return replace(evaluation, warnings=[*study.warnings, *cautions_on(study, evaluation.metrics)])
