"""Who was excluded from each analysis, and why, as text."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from mammocast.cohort.cohort import Cohort, LabelledExam
from mammocast.cohort.design import DetectionMode, ExamLabel
from mammocast.cohort.detection_labels import is_for_training
from mammocast.cohort.patients import Exclusion
from mammocast.cohort.rules import Design
from mammocast.cohort.splits import Split


def flow_chart(cohort: Cohort) -> str:
    """The chart of each analysis and split. An exam is counted under the first reason that excludes it."""
    rules, lines = cohort.rules, []
    for split in (*Split, None):
        if not (exams := [one for one in cohort.exams if one.split == split]):
            continue
        group = f", {split or 'no'} split" if len(exams) < len(cohort.exams) or split else ""
        title, counts = "Detection (Lotter 2021)", _detection_counts
        if rules.design == Design.CONSECUTIVE:
            title, counts = "Detection", _screening_counts
            definition = f"every screen, cancer within {rules.cancer_months} months"
        elif is_for_training(split, rules):
            definition = f"for training, cancer within {rules.training_months} months"
        else:
            definition = (
                f"{rules.positives} cancers against {rules.negatives} negatives, "
                f"index window {rules.index_months} months"
            )
        lines += [f"{title}{group}: {definition}"]
        lines += [*_steps(exams, lambda one: one.detection.exclusion), *counts(exams), ""]
        lines += [f"Risk (Mirai){group}"]
        lines += [*_steps(exams, lambda one: one.risk.exclusion), *_risk_counts(exams), ""]
    return "\n".join([*lines, *(f"Note: {note}" for note in cohort.notes)]).rstrip() + "\n"


def _steps(
    exams: Sequence[LabelledExam], reason_of: Callable[[LabelledExam], Exclusion | None]
) -> Iterator[str]:
    counts = Counter(map(reason_of, exams))
    yield f"  {_size(exams)}"
    yield from (f"    |- {counts[reason]:>7,}  {reason}" for reason in Exclusion if counts[reason])
    yield "    v"
    yield f"  {_size([one for one in exams if reason_of(one) is None])}"


def _size(exams: Sequence[LabelledExam]) -> str:
    patients = {one.exam.identity.patient_id for one in exams} - {""}
    counts = {"exam": len(exams), "patient": len(patients)}
    return " of ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())


def _detection_counts(exams: Sequence[LabelledExam]) -> Iterator[str]:
    counts = Counter((one.detection.cancer, one.detection.label) for one in exams)
    for cancer in (True, False):
        for label in (*ExamLabel, None):
            if count := counts[cancer, label]:
                yield f"       {count:>7,}  cancer = {cancer:d}: {label or 'within the training window'}"


def _screening_counts(exams: Sequence[LabelledExam]) -> Iterator[str]:
    screens = [one for one in exams if one.detection.cancer is not None]
    counts = Counter((one.detection.cancer, one.detection.mode) for one in screens)
    for cancer, without_mode in ((True, "mode of detection not known"), (False, "no cancer in the window")):
        for mode in (*DetectionMode, None):
            if count := counts[cancer, mode]:
                yield f"       {count:>7,}  cancer = {cancer:d}: {mode or without_mode}"
    yield f"       Recalled: {sum(bool(one.exam.was_recalled) for one in screens):,} of these screens"


def _risk_counts(exams: Sequence[LabelledExam]) -> Iterator[str]:
    kept = [one.risk for one in exams if not one.risk.exclusion]
    events = sum(risk.is_event for risk in kept)
    yield f"       {events:>7,}  cancer within five years"
    yield f"       {len(kept) - events:>7,}  no cancer within five years, or censored earlier"
