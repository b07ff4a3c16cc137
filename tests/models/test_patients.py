import shutil
from datetime import date

import pytest

from mammocast.exams.exam import Identity
from mammocast.models.card import ModelCard, Role
from mammocast.models.patient_keys import keys_folder
from mammocast.models.patients import record_patients, seen_by

ROOT = "1.2.826.0.1.3680043.8.498."


def exam(patient, study, age=None, year=2020):
    return Identity(str(patient), f"{ROOT}{7**20 + study}", exam_date=date(year, 6, 1), age_years=age)


def card_of(*records):
    fields = {"task": "detection", "loader": "", "description": "", "licence": "", "training_data": ""}
    card = ModelCard(name="ours", image_kinds=(), patients=records, **fields)
    return ModelCard.model_validate_json(card.model_dump_json())


@pytest.fixture
def card():
    trained = [exam(f"0{1000 + number}", number, age=40 + number) for number in range(20)]
    return card_of(
        record_patients(Role.TRAINING, trained), record_patients(Role.CALIBRATION, [exam(2000, 50)])
    )


@pytest.fixture
def move_away(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "another machine"))


def test_a_patients_later_exam_is_recognised_even_without_her_leading_zero(card):
    exams = [exam(1001, 900, age=44, year=2023), exam(2000, 50), exam(3000, 901)]
    seen = seen_by(card, exams)
    assert (seen.roles, seen.warnings) == ([Role.TRAINING, Role.CALIBRATION, None], ())
    assert seen_by(card, exams, [Role.TRAINING]).roles == [Role.TRAINING, None, None]


def test_another_hospitals_ids_are_told_by_their_ages(card):
    others = [exam(f"0{1000 + number}", 900 + number, age=70 - number) for number in range(20)]
    assert set(seen_by(card, others).roles) == {None}
    (warning,) = seen_by(card, [exam("01001", 900)]).warnings
    assert "taken to be the same" in warning


def test_elsewhere_only_studies_match_until_the_key_is_shared(card, move_away):
    key = keys_folder() / "own.key"
    assert key.stat().st_mode & 0o077 == 0
    move_away()
    exams = [exam("01001", 900), exam("pseudonym", 2), exam("pseudonym", 901)]
    seen = seen_by(card, exams)
    assert seen.roles == [None, Role.TRAINING, Role.TRAINING]
    assert "Only the very studies" in seen.warnings[0]
    keys_folder().mkdir(parents=True)
    shutil.copy(key, keys_folder() / "colleague.key")
    assert seen_by(card, exams).roles == [Role.TRAINING] * 3


def test_the_holder_of_a_model_cannot_find_its_patients_by_trying_ids(move_away):
    def guessable(number):
        return [Identity(str(number), str(number)), Identity(str(number), f"{ROOT}{number}.20200601")]

    record = record_patients(Role.TRAINING, guessable(1001))
    assert not record.study_hashes
    move_away()
    seen = seen_by(card_of(record), [one for number in range(2000) for one in guessable(number)])
    assert set(seen.roles) == {None}
    assert "Not all patients" in seen.warnings[0]


def test_public_patients_are_recognised_anywhere_by_both_their_ids(move_away):
    card = card_of(record_patients(Role.TRAINING, [Identity("17", "mdb017")], is_public=True))
    move_away()
    assert seen_by(card, [Identity("17", "mdb017")]).roles == [Role.TRAINING]
    seen = seen_by(card, [Identity("17", "1")])
    assert (seen.roles, seen.warnings) == ([None], ())


def test_a_data_folder_that_cannot_be_written_still_gives_a_record(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "file"))
    card = card_of(record_patients(Role.TRAINING, [exam(1, 1)]))
    assert seen_by(card, [exam(1, 1)]).roles == [Role.TRAINING]


def test_our_patients_are_found_among_a_larger_hospitals_namesakes():
    card = card_of(record_patients(Role.TRAINING, [exam(n, n, age=40 + n % 30) for n in range(200)]))
    pooled = [exam(n, 900 + n, age=40 + n % 30 + 5 * (n >= 80)) for n in range(200)]
    assert seen_by(card, pooled).roles == [Role.TRAINING] * 80 + [None] * 120
