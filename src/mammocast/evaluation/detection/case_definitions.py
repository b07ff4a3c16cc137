"""The AUC under several definitions of a cancer and of a control: Extended Data 8 of Lotter et al. 2021."""

from dataclasses import replace

import numpy as np

from mammocast.cohort.design import ExamLabel
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.results import Row, Section, Table
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Flags
from mammocast.stats.roc import auc_statistic

# The months before a diagnosis in which an exam counts as a cancer.
_WINDOWS = ((0, 3), (0, 12), (12, 24))
# In months. Three calendar months can last 92 days, and twelve 366.
_SLACK = 0.03


def case_definition_section(study: Study) -> Section | None:
    """The report's section on accuracy under each definition of a cancer exam.

    It needs the exam labels of a matched cohort, or the days from each exam to the cancer.
    """
    if study.options.per_breast or study.options.endpoint == "invasive":
        return None
    cancers, controls = _definitions(study)
    cancers, controls = (_distinct(study, definitions) for definitions in (cancers, controls))
    if len(cancers) * len(controls) < 2:
        return None
    rows: list[Row] = []
    for model in study.models:
        rows += [(model.name,)] * (len(study.models) > 1)
        for case, is_case in cancers.items():
            areas = []
            for control, is_control in controls.items():
                sample = study.scored.where(
                    study.scored.of(is_case | is_control), f"cases={case} vs {control}"
                )
                sample = replace(sample, cancer=sample.of(is_case))
                areas.append(
                    sample.measure(model.name, "auc", auc_statistic(sample.cancer, sample.of(model.at())))
                )
            rows.append((case.capitalize(), int(study.scored.of(is_case).sum()), *areas))
    sizes = (
        f"Against {name} ({counted(int(study.scored.of(exams).sum()), 'exams')})"
        for name, exams in controls.items()
    )
    caption = (
        "This table also uses scored exams that the main definition of a case leaves without an outcome."
    )
    table = Table("AUC by definition of a case", ("Cancers", "Exams", *sizes), rows, caption)
    return Section("Case definitions", [table], tripod=("8a", "23a"))


def _definitions(study: Study) -> tuple[dict[str, Flags], dict[str, Flags]]:
    """The definitions of a cancer and of a control, each as a flag for every exam of the outcomes table."""
    outcomes = study.outcomes
    labels = np.char.lower(outcomes.own.text("exam_label", outcomes.table.text("exam_label")))
    cancers = {f"{label} exams": labels == label for label in (ExamLabel.INDEX, ExamLabel.PRE_INDEX)}
    confirmed = labels == ExamLabel.CONFIRMED_NEGATIVE
    negative = confirmed | (labels == ExamLabel.NEGATIVE)
    controls = {
        "confirmed negatives": confirmed,
        "all negatives": negative,
        "negatives and benigns": negative | (labels == ExamLabel.BENIGN),
    }
    if study.truth.times is None or "days_to_cancer" not in outcomes.table:
        return cancers, controls
    months, followed = (12 * years for years in study.truth.times)
    for start, end in _WINDOWS:
        name = f"diagnosed {f'after {start} to' if start else 'within'} {end} months"
        cancers[name] = (months <= end + _SLACK) & ((months > start + _SLACK) | (start == 0))
    if not negative.any():
        last = _WINDOWS[-1][1]
        controls = {
            f"exams free of cancer for {last} months": ~(months <= last + _SLACK)
            & (followed >= last)
            & ~study.truth.cancer
        }
    return cancers, controls


def _distinct(study: Study, definitions: dict[str, Flags]) -> dict[str, Flags]:
    """Drop the definitions that select no exam, or the same exams as an earlier one."""
    first_with: dict[bytes, str] = {}
    for name, exams in definitions.items():
        if study.scored.of(exams).any():
            first_with.setdefault(study.scored.of(exams).tobytes(), name)
    return {name: definitions[name] for name in first_with.values()}
