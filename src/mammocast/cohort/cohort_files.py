"""The tables that `cohort build` writes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mammocast.cohort.cohort import EXAM_COLUMNS, Cohort, LabelledExam
from mammocast.cohort.design import DESIGN_RULES, ExamLabel, recorded_rules, written_shares
from mammocast.cohort.pathology import Pathology
from mammocast.cohort.registry import BOTH_BREASTS
from mammocast.cohort.rules import CohortRules
from mammocast.cohort.splits import SPLIT_COLUMN, Split, given_splits, splits_in
from mammocast.exams.exam import Exam, Image
from mammocast.files import write_csv
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.table import OtherTableError, read_table


class CohortPaths(NamedTuple):
    outcomes: Path
    excluded: Path
    flow_chart: Path

    @classmethod
    def beside(cls, outcomes: Path) -> CohortPaths:
        stem = outcomes.stem
        return cls(
            outcomes, outcomes.with_name(f"{stem}_excluded.csv"), outcomes.with_name(f"{stem}_flow.txt")
        )


def relative_to_table(file: Path, table: Path) -> str:
    """A file's path as an image table writes it. Links are resolved, since ".." does not retrace a link."""
    resolved = file.parent.resolve() / file.name
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        resolved = Path(os.path.relpath(resolved, table.parent.resolve()))
    return resolved.as_posix()


def earlier_splits(outputs: Iterable[Path], rules: CohortRules) -> dict[str, Split]:
    """The splits in the tables that are about to be replaced, unless the user has asked for other shares.

    Earlier releases chose splits by another rule, and a model may have been trained on them.
    """
    splits: dict[str, Split] = {}
    for path in (path for path in outputs if rules.split and path.is_file()):
        with suppress(OtherTableError):
            table = read_table(path, ("patient_id", SPLIT_COLUMN), (DESIGN_RULES,), keep_others=False)
            shares = {value for name, value in recorded_rules(table) if name == "split"}
            if shares <= {written_shares(rules)}:
                splits = given_splits(splits_in(table)) | splits
    return splits


def write_outcomes(path: Path, cohort: Cohort) -> None:
    columns, rows = cohort.outcomes_table()
    write_csv(path, [column.name for column in columns], rows)


def write_excluded(path: Path, cohort: Cohort) -> None:
    write_csv(
        path,
        (*IDENTITY_COLUMNS, "detection_reason", "risk_reason"),
        (
            (*(column.cell(one) for column in EXAM_COLUMNS), one.detection.exclusion, one.risk.exclusion)
            for one in cohort.exams
            if one.detection.exclusion or one.risk.exclusion
        ),
    )


def write_training_images(path: Path, cohort: Cohort, exams: Iterable[Exam]) -> None:
    """Write an image table with each breast's pathology and each exam's outcomes, as training reads it."""
    by_id = {
        (who.patient_id, name): one
        for one in cohort.exams
        if not (one.detection.exclusion and one.risk.exclusion)
        for who in [one.exam.identity]
        for name in (*who.study_uids, who.exam_id)
    }
    outcomes = cohort.outcome_columns()

    def rows() -> Iterator[list[object]]:
        for exam in exams:
            if one := by_id.get((exam.identity.patient_id, exam.identity.exam_id)):
                ids, cells = (
                    [column.cell(one) for column in columns] for columns in (EXAM_COLUMNS, outcomes)
                )
                for image in exam.images:
                    for source in image.sources:
                        file = image.laterality, image.view, relative_to_table(source.path, path), image.kind
                        yield [*ids, *file, image.device, _pathology(one, image), *cells]

    described = ("laterality", "view", "file_path", "kind", "device", "pathology")
    write_csv(path, (*IDENTITY_COLUMNS, *described, *(column.name for column in outcomes)), rows())


def _pathology(one: LabelledExam, image: Image) -> Pathology | None:
    """The label of one image for training.

    It is None for the other breast of a cancer, for both if its side is unknown, and before a later cancer.
    """
    if one.detection.cancer:
        side = (one.tumour or {}).get("laterality")
        return Pathology.MALIGNANT if side in (image.laterality, BOTH_BREASTS) else None
    if one.detection.cancer is None or one.tumour is not None:
        return None
    is_clear = one.detection.label != ExamLabel.BENIGN and one.exam.birads in (None, 1)
    return Pathology.NORMAL if is_clear else Pathology.BENIGN
