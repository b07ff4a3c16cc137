import hashlib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammocast.cohort.splits import Split, chosen_splits, given_splits, training_splits
from mammocast.tables.table import TableError


def test_a_patient_in_two_splits_is_an_error():
    with pytest.raises(TableError, match="Patient 7 is in both test and train"):
        given_splits([("7", Split.TRAIN), ("8", Split.TEST), ("7", None), ("7", Split.TEST)])


def test_the_hash_that_places_patients_never_changes():
    """Users' stored splits rest on it."""
    splits = chosen_splits([f"P{number}" for number in range(2000)], 0.1, 0.25)
    for patient, split in splits.items():
        position = int(hashlib.sha256(patient.encode()).hexdigest(), 16) / 2**256
        assert split == ("dev" if position < 0.1 else "test" if position < 0.35 else "train")
    assert Counter(splits.values())["test"] == pytest.approx(500, abs=60)


@given(st.sets(st.text(min_size=1), max_size=30), st.sets(st.text(min_size=1), max_size=30))
def test_other_patients_never_move_a_patient(first, added):
    assert chosen_splits(first, 0.2, 0.3).items() <= chosen_splits(first | added, 0.2, 0.3).items()


@pytest.mark.parametrize("start", range(0, 80, 4))
def test_a_tiny_cohort_still_has_both_classes_in_both_splits(start):
    patients = [f"P{start + number}" for number in range(4)]
    groups = patients[:2], patients[2:]
    needs = [(split, group) for split in (Split.DEV, Split.TRAIN) for group in groups]
    splits = training_splits(patients, {}, 0.15, needs)
    assert [{splits[patient] for patient in group} for group in groups] == [{"train", "dev"}] * 2


def test_a_given_split_is_never_changed_to_fill_a_need():
    given = {"A": Split.TEST, "B": Split.TRAIN}
    assert training_splits("AB", given, 0.5, [(Split.DEV, "AB")]) == given
