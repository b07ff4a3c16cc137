import hashlib
from collections import Counter

import pytest

from mammocast.cohort.splits import Split, chosen_splits, given_splits
from mammocast.tables.table import TableError


def test_a_patient_in_two_splits_is_an_error():
    with pytest.raises(TableError, match="Patient 7 is in both test and train"):
        given_splits([("7", Split.TRAIN), ("8", Split.TEST), ("7", None), ("7", Split.TEST)])


def test_development_patients_are_those_with_the_lowest_hashes():
    """Released models were validated on this choice, so it must never change."""
    patients = [f"P{number}" for number in range(21)]
    splits = chosen_splits(dict.fromkeys(patients, "one stratum"), 0.2)
    lowest = sorted(patients, key=lambda patient: hashlib.sha256(patient.encode()).hexdigest())[:5]
    assert splits == {patient: Split.DEV if patient in lowest else Split.TRAIN for patient in patients}


def test_each_stratum_is_shared_out():
    splits = chosen_splits({str(number): number < 20 for number in range(220)}, 0.1, 0.25)
    assert Counter(splits[str(number)] for number in range(20)) == {"dev": 2, "test": 5, "train": 13}
    assert Counter(splits.values()) == {"dev": 22, "test": 55, "train": 143}


def test_a_lone_patient_trains_unless_nobody_does():
    assert chosen_splits({"1": 0}, 0.5) == {"1": Split.TRAIN}
    assert chosen_splits({"1": 0}, 0, 1) == {"1": Split.TEST}
