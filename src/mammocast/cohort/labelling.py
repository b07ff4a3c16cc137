"""A whole cohort: every listed exam with both papers' outcomes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mammocast.cohort.design import ExamLabel
from mammocast.cohort.detection_labels import DetectionOutcome, detection_outcomes
from mammocast.cohort.exam_list import ExamList, ListedExam
from mammocast.cohort.patients import Exclusion, gather_patients
from mammocast.cohort.registry import Registry
from mammocast.cohort.risk_outcomes import RiskOutcome, risk_outcome
from mammocast.cohort.rules import CohortRules, Negatives
from mammocast.cohort.splits import Split, chosen_splits
from mammocast.errors import MammocastError


@dataclass(frozen=True, slots=True)
class LabelledExam:
    """`tumour` holds the registry's description, on an exam that either analysis counts as a cancer."""

    exam: ListedExam
    detection: DetectionOutcome
    risk: RiskOutcome
    split: Split | None
    tumour: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Cohort:
    """`exams` are in the order of the list, those excluded too. `notes` are for the user to read."""

    exams: list[LabelledExam]
    rules: CohortRules
    subgroup_names: tuple[str, ...]
    tumour_columns: tuple[str, ...]
    notes: tuple[str, ...]


def label_cohort(
    listed: ExamList, unlisted: Iterable[ListedExam], registry: Registry, rules: CohortRules
) -> Cohort:
    has_birads = any(exam.birads is not None for exam in listed.exams)
    if rules.exclude_screen_positive and not has_birads:
        raise MammocastError(
            "--exclude-screen-positive needs BI-RADS. Give --birads TABLE, or use --exclude-cancers-within 6."
        )
    patients, excluded = gather_patients(listed.exams, unlisted, registry.records)
    splits = dict(listed.splits)
    if rules.split:
        strata = [one.patient_id for one in patients if one.patient_id not in splits]
        if not strata and patients:
            raise MammocastError("Every patient has a split_group already. Drop --split, or that column.")
        splits |= chosen_splits(strata, rules.split[1] / 100, rules.split[2] / 100)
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
    detections = detection_outcomes(patients, rules)
    for patient in patients:
        for visit in patient.eligible_visits:
            detection, risk = detections[visit.exam], risk_outcome(patient, visit, rules)
            is_cancer = (
                detection.cancer or risk.is_event or detection.label in (ExamLabel.INDEX, ExamLabel.PRE_INDEX)
            )
            tumour = visit.next_diagnosis.tumour if is_cancer and visit.next_diagnosis else None
            labelled[visit.exam] = LabelledExam(visit.exam, detection, risk, patient.split, tumour)

    notes = [*listed.notes, *registry.notes]
    if untyped := sum(exam.is_screening is None for exam in listed.exams):
        notes.append(f"Exams with no exam_type, taken as screening exams: {untyped:,}.")
    if Exclusion.NOT_IN_REGISTRY in excluded.values():
        notes.append(
            "A patient absent from the registry is unknown, not cancer-free. If it lists every cancer up to "
            "some day, give that day as --registry-complete-until."
        )
    if not has_birads and rules.negatives != Negatives.CANCER_FREE:
        notes.append(
            "No exam has a BI-RADS, so detection has no negatives. Give --birads TABLE, or take any exam of "
            "a cancer-free patient with --negatives cancer-free."
        )
    exams = [labelled[exam] for exam in listed.exams]
    return Cohort(exams, rules, listed.subgroup_names, registry.tumour_columns, tuple(notes))
