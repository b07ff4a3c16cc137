"""Splits by patient, for training cohorts and outcome tables alike."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from enum import StrEnum

from mammocast.tables.table import TableError


class Split(StrEnum):
    TRAIN = "train"
    DEV = "dev"
    TEST = "test"


SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("dev", "development", "val", "validation"), Split.DEV),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}


def given_splits(rows: Iterable[tuple[str, Split | None]]) -> dict[str, Split]:
    """Each patient's split, from rows of patient and split. One row is enough to place her."""
    splits: dict[str, Split] = {}
    for patient, split in rows:
        if split and splits.setdefault(patient, split) != split:
            first, second = sorted((splits[patient], split))
            raise TableError(f"Patient {patient} is in both {first} and {second}. Give her one split_group.")
    return splits


def chosen_splits(
    stratum_of: Mapping[str, Hashable], dev_fraction: float, test_fraction: float = 0
) -> dict[str, Split]:
    """Share out each stratum's patients. The choice depends on their ids, not on a seed or row order."""
    strata = defaultdict(list)
    for patient, stratum in stratum_of.items():
        strata[stratum].append(patient)
    # Shares are rounded up, which must not leave a small stratum without a training patient.
    kept_to_train = 0 if test_fraction and math.isclose(dev_fraction + test_fraction, 1) else 1
    splits: dict[str, Split] = {}
    for patients in strata.values():
        patients.sort(key=lambda patient: hashlib.sha256(patient.encode()).digest())
        available = len(patients) - kept_to_train
        dev_end = min(math.ceil(len(patients) * dev_fraction), available)
        test_end = min(dev_end + math.ceil(len(patients) * test_fraction), available)
        splits |= dict.fromkeys(patients[:dev_end], Split.DEV)
        splits |= dict.fromkeys(patients[dev_end:test_end], Split.TEST)
        splits |= dict.fromkeys(patients[test_end:], Split.TRAIN)
    return splits
