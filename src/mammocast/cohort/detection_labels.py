"""A matched cohort's labels and test exams (Lotter et al. 2021, Methods, "Dataset descriptions")."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from mammocast.cohort.birads import NEGATIVE
from mammocast.cohort.design import DetectionMode, ExamLabel
from mammocast.cohort.exam_list import ListedExam
from mammocast.cohort.months import is_months_later, months_after
from mammocast.cohort.patients import Exclusion, Patient, Visit, likeliest_screen_first
from mammocast.cohort.rules import CohortRules, Negatives, Positives
from mammocast.cohort.splits import Split
from mammocast.errors import MammocastError, option

PRE_INDEX_MONTHS = (12, 24)
CONFIRMING_MONTHS = (9, 39)
NEGATIVES_PER_BENIGN = 10


_NEGATIVES = (ExamLabel.CONFIRMED_NEGATIVE, ExamLabel.NEGATIVE)


@dataclass(frozen=True, slots=True)
class DetectionOutcome:
    """An exam's outcome for detection. Either `cancer` or `exclusion` is set.

    In a matched cohort, a test patient's chosen exams have a `label`. A consecutive one has a `mode` instead.
    """

    cancer: bool | None = None
    label: ExamLabel | None = None
    exclusion: Exclusion | None = None
    mode: DetectionMode | None = None


def is_for_training(split: Split | None, rules: CohortRules) -> bool:
    return split == Split.TRAIN or (split is None and rules.training)


def detection_outcomes(patients: Iterable[Patient], rules: CohortRules) -> dict[ListedExam, DetectionOutcome]:
    """A matched cohort's outcome for each eligible visit."""
    outcomes: dict[ListedExam, DetectionOutcome] = {}
    test_sets = defaultdict(list)
    for patient in patients:
        labels = {visit: _label(patient, visit, rules) for visit in patient.eligible_visits}
        if is_for_training(patient.split, rules):
            outcomes |= {visit.exam: _training_outcome(visit, labels[visit], rules) for visit in labels}
            continue
        candidates = []
        for visit, label in labels.items():
            if not visit.is_screening:
                outcomes[visit.exam] = DetectionOutcome(exclusion=visit.why_no_screen)
            elif isinstance(label, Exclusion):
                outcomes[visit.exam] = DetectionOutcome(exclusion=label)
            else:
                is_unused = label == ExamLabel.BENIGN and not rules.benigns
                exclusion = Exclusion.BENIGN if is_unused else Exclusion.ANOTHER_CHOSEN
                outcomes[visit.exam] = DetectionOutcome(exclusion=exclusion)
                candidates.append((visit, label))
        candidates.sort(key=lambda candidate: _random_rank(candidate[0], rules.seed))
        test_sets[patient.split].append(candidates)

    for test_set in test_sets.values():
        chosen = {
            visit.exam: _test_outcome(label, rules)
            for hers in test_set
            for visit, label in _choose(hers, rules)
        }
        outcomes |= chosen
        if rules.benigns:
            outcomes |= _with_benigns(test_set, chosen, rules.seed)
    if rules.benigns and not any(outcome.label == ExamLabel.BENIGN for outcome in outcomes.values()):
        raise MammocastError(
            f"{option('benigns')} needs a recalled exam with a benign biopsy, and {NEGATIVES_PER_BENIGN} "
            "negatives. List each benign biopsy in the registry with its diagnosis_date and the pathology "
            "benign."
        )
    return outcomes


def _label(patient: Patient, visit: Visit, rules: CohortRules) -> ExamLabel | Exclusion:
    birads = visit.exam.birads
    if visit.exam.standard_views == 0:
        return Exclusion.NO_IMAGES
    if visit.cancer_within(rules.index_months):
        return Exclusion.OTHER_BREAST if visit.lacks_cancers_side else ExamLabel.INDEX
    if visit.next_diagnosis and _precedes_index_exam(patient, visit, rules):
        if birads is None:
            return Exclusion.NO_BIRADS
        if birads in NEGATIVE:
            return Exclusion.OTHER_BREAST if visit.lacks_cancers_side else ExamLabel.PRE_INDEX
    if visit.next_diagnosis:
        return Exclusion.LATER_CANCER
    if visit.follows_cancer:
        return Exclusion.PRIOR_CANCER
    if patient.reports_later_cancer(visit):
        return Exclusion.UNDATED_CANCER
    if gap := patient.follow_up_gap(visit, rules.index_months, Exclusion.FOLLOW_UP_IN_WINDOW):
        return gap
    if birads in NEGATIVE:
        return ExamLabel.CONFIRMED_NEGATIVE if _is_confirmed(patient, visit) else ExamLabel.NEGATIVE
    is_biopsied = any(
        is_months_later(visit.day, day, 0, rules.index_months) for day in patient.record.benign_biopsies
    )
    if is_biopsied and (rules.benigns or rules.negatives != Negatives.CANCER_FREE):
        return ExamLabel.BENIGN
    if rules.negatives == Negatives.CANCER_FREE:
        return ExamLabel.NEGATIVE
    return Exclusion.NO_BIRADS if birads is None else Exclusion.NOT_NEGATIVE


def _precedes_index_exam(patient: Patient, visit: Visit, rules: CohortRules) -> bool:
    """The index exam may be one that is itself no test exam, such as a diagnostic one."""
    return any(
        later.next_diagnosis is visit.next_diagnosis and later.cancer_within(rules.index_months)
        for later in patient.visits_between(*(months_after(visit.day, edge) for edge in PRE_INDEX_MONTHS))
    )


def _is_confirmed(patient: Patient, visit: Visit) -> bool:
    """The very next screen must be negative. A later negative one does not make up for a recall."""
    earliest, latest = (months_after(visit.day, edge) for edge in CONFIRMING_MONTHS)
    screens = [one for one in patient.visits_between(visit.day + timedelta(1), latest) if one.is_screening]
    if not screens or screens[0].day < earliest:
        return False
    categories = {screen.exam.birads for screen in screens if screen.day == screens[0].day} - {None}
    return bool(categories) and categories.issubset(NEGATIVE)


def _training_outcome(visit: Visit, label: ExamLabel | Exclusion, rules: CohortRules) -> DetectionOutcome:
    """Every exam that qualifies is used, and cancers and benigns may be diagnostic exams."""
    if label != Exclusion.NO_IMAGES and visit.cancer_within(rules.training_months):
        if visit.lacks_cancers_side:
            return DetectionOutcome(exclusion=Exclusion.OTHER_BREAST)
        return DetectionOutcome(True, label if isinstance(label, ExamLabel) else None)
    if isinstance(label, Exclusion):
        return DetectionOutcome(exclusion=label)
    if visit.next_diagnosis:
        return DetectionOutcome(exclusion=Exclusion.LATER_CANCER)
    if label in _NEGATIVES and not visit.is_screening:
        return DetectionOutcome(exclusion=visit.why_no_screen)
    return DetectionOutcome(False, label)


def _random_rank(visit: Visit, seed: int) -> bytes:
    """A random order that stays the same when rows are reordered, or other patients are added."""
    return hashlib.sha256(f"{seed} {visit.exam.identity.patient_id} {visit.day}".encode()).digest()


def _choose(
    candidates: Sequence[tuple[Visit, ExamLabel]], rules: CohortRules
) -> list[tuple[Visit, ExamLabel]]:
    """One patient's test exam, and a pre-index exam of the same cancer. `candidates` are in random order."""

    def labelled(*labels: ExamLabel) -> list[tuple[Visit, ExamLabel]]:
        return [candidate for candidate in candidates if candidate[1] in labels]

    if index := sorted(labelled(ExamLabel.INDEX), key=lambda one: likeliest_screen_first(one[0]))[:1]:
        cancer = index[0][0].next_diagnosis
        return index + [one for one in labelled(ExamLabel.PRE_INDEX) if one[0].next_diagnosis is cancer][:1]
    # Preferring confirmed negatives would leave out the recalled exams that cancer-free is meant to keep.
    preferred = [] if rules.negatives == Negatives.CANCER_FREE else labelled(ExamLabel.CONFIRMED_NEGATIVE)
    return (labelled(ExamLabel.PRE_INDEX) or preferred or labelled(*_NEGATIVES))[:1]


def _test_outcome(label: ExamLabel, rules: CohortRules) -> DetectionOutcome:
    if label == ExamLabel.NEGATIVE and rules.negatives == Negatives.CONFIRMED:
        return DetectionOutcome(None, label, Exclusion.UNCONFIRMED)
    if label in _NEGATIVES:
        return DetectionOutcome(False, label)
    if (label == ExamLabel.INDEX) != (rules.positives == Positives.INDEX):
        return DetectionOutcome(None, label, Exclusion.OTHER_POSITIVES)
    return DetectionOutcome(True, label)


def _with_benigns(
    test_set: Sequence[Sequence[tuple[Visit, ExamLabel]]],
    chosen: dict[ListedExam, DetectionOutcome],
    seed: int,
) -> dict[ListedExam, DetectionOutcome]:
    """The changes that give one benign exam to ten negatives, still with one exam for each patient."""
    negatives = {
        visit
        for hers in test_set
        for visit, _ in hers
        if visit.exam in chosen and chosen[visit.exam].cancer is False
    }
    biopsied = [
        (benigns[0], [visit for visit, _ in hers if visit.exam in chosen])
        for hers in test_set
        if (benigns := [visit for visit, label in hers if label == ExamLabel.BENIGN])
    ]
    left_out = DetectionOutcome(exclusion=Exclusion.RATIO)
    changes, count = {}, 0
    for benign, replaced in sorted(biopsied, key=lambda one: _random_rank(one[0], seed)):
        remaining = len(negatives) - len(negatives.intersection(replaced))
        if (count + 1) * NEGATIVES_PER_BENIGN > remaining:
            changes[benign.exam] = left_out
            continue
        count += 1
        negatives.difference_update(replaced)
        changes |= {visit.exam: DetectionOutcome(exclusion=Exclusion.ANOTHER_CHOSEN) for visit in replaced}
        changes[benign.exam] = DetectionOutcome(False, ExamLabel.BENIGN)
    # A patient's exam was chosen for its low rank, so the same ranks would favour those with many exams.
    surplus = sorted(negatives, key=lambda visit: _random_rank(visit, seed)[::-1])[
        count * NEGATIVES_PER_BENIGN :
    ]
    return changes | {visit.exam: left_out for visit in surplus}
