"""Splitting patients into training, development and test sets, so that none ever moves between them."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum

from mammocast.exams.exam import Identity
from mammocast.tables.cells import choices, is_missing
from mammocast.tables.dialect import DateOrder
from mammocast.tables.ids import identifiers, with_ids_as_in
from mammocast.tables.matching import IDENTITY_COLUMNS, ExamIndex
from mammocast.tables.table import Table, TableError, column_key

SPLIT_COLUMN = "split_group"
# Matched against `column_key`.
_SPLIT_HEADING = re.compile(r"(data)?split|(sub)?set|partition")


class Split(StrEnum):
    TRAIN = "train"
    DEV = "dev"
    TEST = "test"


SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), Split.DEV),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}


def given_splits(rows: Iterable[tuple[str, Split | None]]) -> dict[str, Split]:
    """Each patient's split, from rows of patient and split. One row is enough to place her."""
    splits: dict[str, Split] = {}
    for patient, split in rows:
        if split and splits.setdefault(patient, split) != split:
            first, second = sorted((splits[patient], split))
            raise TableError(
                f"Patient {patient} is in both {first} and {second}. "
                "Give her the same split_group in every row of every table."
            )
    return splits


def split_column(table: Table) -> str | None:
    """Find the column of splits: `split_group`, or one such as `set` that holds only names of splits."""

    def holds_splits(name: str) -> bool:
        cells = {cell.casefold() for cell in set(table.text(name)) if cell and not is_missing(cell)}
        return bool(cells) and cells <= SPLIT_SPELLINGS.keys()

    others = (name for name in table.columns if _SPLIT_HEADING.fullmatch(column_key(name)))
    return SPLIT_COLUMN if SPLIT_COLUMN in table else next(filter(holds_splits, others), None)


def splits_in(
    table: Table, exams: Sequence[Identity] = (), date_order: DateOrder | None = None
) -> Iterator[tuple[str, Split]]:
    """The patients that a table gives a split, with that split.

    A row counts even if its exam is not among `exams`, since her other exams may be. A row without a patient
    is tied to one through its exam.
    """
    if not (column := split_column(table)):
        return
    stated = choices(table, column, SPLIT_SPELLINGS)
    # An id that has lost its zeros would otherwise leave a test patient without a split.
    with_ids_as_in(table, "patient_id", {exam.patient_id for exam in exams}, loose=False)
    patients = identifiers(table, "patient_id")
    yield from (
        (patient, split) for patient, split in zip(patients, stated, strict=True) if patient and split
    )
    if unplaced := [row for row, split in enumerate(stated) if split and not patients[row]]:
        names = {
            name: [table.columns[name][row] for row in unplaced] for name in IDENTITY_COLUMNS if name in table
        }
        numbers = [table.row_numbers[row] for row in unplaced]
        index = ExamIndex(replace(table, columns=names, row_numbers=numbers), date_order)
        for exam in exams:
            found = (stated[unplaced[row]] for row in index.exam_rows(exam))
            yield from ((exam.patient_id, split) for split in found if split)


def chosen_splits(patients: Iterable[str], dev_fraction: float, test_fraction: float = 0) -> dict[str, Split]:
    """Place each patient by a hash of her id alone, so that no other patient or diagnosis can move her."""

    def split_of(patient: str) -> Split:
        position = _position(patient)
        if position < dev_fraction:
            return Split.DEV
        return Split.TEST if position < dev_fraction + test_fraction else Split.TRAIN

    return {patient: split_of(patient) for patient in patients}


def training_splits(
    patients: Collection[str],
    given: Mapping[str, Split],
    dev_fraction: float,
    needs: Sequence[tuple[Split, Collection[str]]],
) -> dict[str, Split]:
    """The splits that tables give, and train or dev for the other patients.

    Each of `needs` is a split and a group of patients, such as those with cancer, of whom it needs one. In a
    cohort so small that the hash leaves it none, the group's patient nearest to the cut is lent to it.
    """
    splits = chosen_splits(patients, dev_fraction) | dict(given)

    def can_be_spared(patient: str) -> bool:
        return all(
            any(other != patient and splits[other] == split for other in group)
            for split, group in needs
            if splits[patient] == split and patient in group
        )

    for split, group in needs if dev_fraction else ():
        if all(splits[patient] != split for patient in group):
            nearest_first = sorted(set(group).difference(given), key=_position, reverse=split == Split.TRAIN)
            if lent := next(filter(can_be_spared, nearest_first), None):
                splits[lent] = split
    return splits


def _position(patient: str) -> float:
    """A number from 0 up to 1. Splits that users have stored rest on it, so it must never change."""
    return int.from_bytes(hashlib.sha256(patient.encode()).digest()[:6]) / 2**48
