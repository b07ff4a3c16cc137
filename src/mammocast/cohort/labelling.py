"""Giving every listed exam its split and its outcomes for detection and for risk."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from mammocast.cohort.cohort import Cohort, LabelledExam
from mammocast.cohort.consecutive import consecutive_outcomes
from mammocast.cohort.design import ExamLabel
from mammocast.cohort.detection_labels import DetectionOutcome, detection_outcomes
from mammocast.cohort.exam_list import ExamList, ListedExam
from mammocast.cohort.last_visits import refuse_doubtful_follow_up
from mammocast.cohort.patients import Exclusion, gather_patients
from mammocast.cohort.registry import Registry
from mammocast.cohort.risk_outcomes import RiskOutcome, risk_outcome
from mammocast.cohort.rules import CohortRules, Design, Negatives
from mammocast.cohort.splits import Split, chosen_splits, given_splits
from mammocast.errors import MammocastError, option
from mammocast.tables.table import column_key


def label_cohort(
    listed: ExamList,
    unlisted: Iterable[ListedExam],
    registry: Registry,
    rules: CohortRules,
    earlier_splits: Mapping[str, Split],
) -> Cohort:
    """Give each listed exam its outcomes and its split, or the reasons why it has none.

    `earlier_splits` are those of the output that this cohort replaces.
    """
    if rules.exclude_screen_positive and all(exam.was_recalled is None for exam in listed.exams):
        raise MammocastError(
            f"{option('exclude_screen_positive')} needs BI-RADS. Give a table as {option('birads')}, "
            f"or set {option('exclude_cancers_within')} to 6."
        )
    listed = _with_weights(listed, registry)
    patients, excluded = gather_patients(listed.exams, unlisted, registry.records)
    if not registry.coverage.followup_means:
        refuse_doubtful_follow_up(patients)
    splits, split_notes = _splits(listed, registry, rules, earlier_splits)
    for patient in patients:
        patient.split = splits.get(patient.patient_id)

    labelled = {
        exam: LabelledExam(
            exam,
            DetectionOutcome(exclusion=reason),
            RiskOutcome(exclusion=reason),
            splits.get(exam.identity.patient_id),
        )
        for exam, reason in excluded.items()
    }
    if rules.design == Design.CONSECUTIVE:
        detections = consecutive_outcomes(patients, rules.cancer_months, registry.coverage.complete_until)
    else:
        detections = detection_outcomes(patients, rules)
    for patient in patients:
        for visit in patient.eligible_visits:
            detection = detections[visit.exam]
            risk = risk_outcome(patient, visit, rules, registry.coverage.complete_until)
            is_case = (
                detection.cancer
                or detection.mode
                or detection.label in (ExamLabel.INDEX, ExamLabel.PRE_INDEX)
            )
            tumour = (
                visit.next_diagnosis.tumour if visit.next_diagnosis and (is_case or risk.is_event) else None
            )
            labelled[visit.exam] = LabelledExam(visit.exam, detection, risk, patient.split, tumour)

    exams = [labelled[exam] for exam in listed.exams]
    notes = (*listed.notes, *registry.notes, *split_notes, *_notes(exams, rules))
    return Cohort(exams, rules, listed.subgroup_names, registry.tumour_columns, notes)


def _with_weights(listed: ExamList, registry: Registry) -> ExamList:
    """Give each exam its patient's sampling weights, unless the list has columns of those names."""
    taken = set(map(column_key, listed.subgroup_names))
    weights = {name: values for name, values in registry.weights.items() if column_key(name) not in taken}
    if not weights:
        return listed
    exams = [
        replace(
            exam,
            subgroups=(
                *exam.subgroups,
                *(values.get(exam.identity.patient_id, "") for values in weights.values()),
            ),
        )
        for exam in listed.exams
    ]
    return replace(listed, exams=exams, subgroup_names=(*listed.subgroup_names, *weights))


def _splits(
    listed: ExamList, registry: Registry, rules: CohortRules, earlier: Mapping[str, Split]
) -> tuple[dict[str, Split], list[str]]:
    """Each patient's split, and notes. A table's comes first, then an earlier output's, then the hash's."""
    given = given_splits((*listed.splits, *registry.splits))
    if not rules.split:
        return given, []
    patients = {exam.identity.patient_id for exam in listed.exams} - {""}
    if patients and not (patients := patients.difference(given)):
        raise MammocastError(
            f"Every patient has a split_group already. Drop {option('split')}, or that column."
        )
    chosen = chosen_splits(patients, rules.split[1] / 100, rules.split[2] / 100)
    kept = {patient: earlier[patient] for patient in patients.intersection(earlier)}
    note = f"{len(kept):,} patients keep the split that they had in the output that this one replaces."
    return chosen | kept | given, [note] * (not kept.items() <= chosen.items())


def _notes(exams: Sequence[LabelledExam], rules: CohortRules) -> Iterator[str]:
    listed = [one.exam for one in exams]
    if untyped := sum(exam.is_screening is None for exam in listed):
        yield f"Exams with no exam_type, taken as screens unless they closely follow one: {untyped:,}."
    if any(one.risk.exclusion == Exclusion.NOT_IN_REGISTRY for one in exams):
        yield (
            "A patient absent from the registry is unknown, not cancer-free. If it lists every cancer up to "
            f"some day, give that day as {option('registry_complete_until')}."
        )
    if rules.design == Design.CONSECUTIVE:
        if unread := sum(one.exam.was_recalled is None for one in exams if one.detection.cancer is not None):
            yield (
                f"{unread:,} screens have neither birads nor recalled, so their cancers have no mode of "
                f"detection. Give a table as {option('birads')}."
            )
    elif rules.negatives != Negatives.CANCER_FREE and all(exam.birads is None for exam in listed):
        yield (
            f"No exam has a BI-RADS, so detection has no negatives. Give a table as {option('birads')}, or "
            f"take any exam of a cancer-free patient with {option('negatives')} cancer-free."
        )
    with_cancer = {one.split for one in exams if one.detection.cancer or one.risk.is_event}
    for split, share in zip(Split, rules.split or (), strict=False):
        if share and split not in with_cancer:
            yield (
                f"The {split} split has no cancer, since the cohort is small. Add patients, give it a larger "
                "share, or give some patients with cancer that split_group."
            )
