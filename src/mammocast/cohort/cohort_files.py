"""The tables that `cohort build` writes."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mammocast.cohort.design import ExamLabel
from mammocast.cohort.labelling import Cohort, LabelledExam
from mammocast.cohort.pathology import Pathology
from mammocast.cohort.registry import BOTH_BREASTS, TUMOUR_COLUMNS
from mammocast.exams.exam import Identity, Image
from mammocast.files import write_csv
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.table import column_key

_OUTCOME_COLUMNS = (
    *("cancer", "years_to_cancer", "years_to_last_followup", "days_to_cancer", "days_to_last_followup"),
    *("exam_label", "birads"),
)


class CohortPaths(NamedTuple):
    outcomes: Path
    excluded: Path
    flow_chart: Path

    @classmethod
    def beside(cls, outcomes: Path) -> "CohortPaths":
        stem = outcomes.stem
        return cls(
            outcomes, outcomes.with_name(f"{stem}_excluded.csv"), outcomes.with_name(f"{stem}_flow.txt")
        )


def relative_to_table(file: Path, table: Path) -> str:
    """As image tables write it. Links are resolved in the folders, since ".." does not retrace a link."""
    return Path(os.path.relpath(file.parent.resolve() / file.name, table.parent.resolve())).as_posix()


def write_outcomes(path: Path, cohort: Cohort) -> None:
    """Excluded exams keep a row with empty outcomes, so that they are not taken for failures to join."""
    split = ["split_group"] if any(one.split for one in cohort.exams) else []
    # The registry alone describes the tumour. Other names that both tables use, such as age, are told apart.
    reserved = set(map(column_key, TUMOUR_COLUMNS)).intersection(map(column_key, cohort.tumour_columns))
    subgroups = {
        at: name for at, name in enumerate(cohort.subgroup_names) if column_key(name) not in reserved
    }
    taken = set(map(column_key, subgroups.values()))
    tumour_names = [
        f"registry_{name}" if column_key(name) in taken else name for name in cohort.tumour_columns
    ]
    write_csv(
        path,
        (*IDENTITY_COLUMNS, *_OUTCOME_COLUMNS, *split, *tumour_names, *subgroups.values()),
        (
            (
                *_identity_cells(one.exam.identity),
                *_outcome_cells(one),
                *[one.split] * len(split),
                *(one.tumour and one.tumour[name] for name in cohort.tumour_columns),
                *(one.exam.subgroups[at] for at in subgroups),
            )
            for one in cohort.exams
            # A row with a patient alone would speak for all her exams.
            if one.exam.identity.patient_id and any(_identity_cells(one.exam.identity)[1:])
        ),
    )


def write_excluded(path: Path, cohort: Cohort) -> None:
    write_csv(
        path,
        (*IDENTITY_COLUMNS, "detection_reason", "risk_reason"),
        (
            (*_identity_cells(one.exam.identity), one.detection.exclusion, one.risk.exclusion)
            for one in cohort.exams
            if one.detection.exclusion or one.risk.exclusion
        ),
    )


def write_training_images(path: Path, cohort: Cohort, images: Iterable[Image]) -> None:
    """An image table with each breast's pathology and each exam's outcomes, as training reads it."""
    exams = {(one.exam.identity.patient_id, one.exam.identity.exam_id): one for one in cohort.exams}
    write_csv(
        path,
        (
            *(*IDENTITY_COLUMNS, "laterality", "view", "file_path", "kind", "device", "pathology"),
            *(*_OUTCOME_COLUMNS, "split_group"),
        ),
        (
            (
                *_identity_cells(one.exam.identity),
                *(image.laterality, image.view, relative_to_table(image.source.path, path)),
                *(image.kind, image.device, _pathology(one, image), *_outcome_cells(one), one.split),
            )
            for image in images
            if (one := exams.get((image.identity.patient_id, image.identity.exam_id)))
            and not (one.detection.exclusion and one.risk.exclusion)
        ),
    )


def _pathology(one: LabelledExam, image: Image) -> Pathology | None:
    """Empty for the other breast of a cancer, and for both where the registry gives no side."""
    if one.detection.cancer is None:
        return None
    if one.detection.cancer:
        side = (one.tumour or {}).get("laterality")
        return Pathology.MALIGNANT if side in (image.laterality, BOTH_BREASTS) else None
    is_clear = one.detection.label != ExamLabel.BENIGN and one.exam.birads in (None, 1)
    return Pathology.NORMAL if is_clear else Pathology.BENIGN


def _identity_cells(identity: Identity) -> tuple[object, ...]:
    return identity.patient_id, identity.exam_id, identity.accession_number, identity.exam_date


def _outcome_cells(one: LabelledExam) -> tuple[object, ...]:
    years = one.risk.years_to_cancer, one.risk.years_to_last_followup
    days = one.risk.days_to_cancer, one.risk.days_to_last_followup
    return one.detection.cancer, *years, *days, one.detection.label, one.exam.birads
