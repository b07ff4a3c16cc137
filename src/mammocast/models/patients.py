"""Whom a model has seen: recording its patients on its card, and finding them again among other exams.

A record holds two kinds of hash, and neither lets the holder of a model list its patients.

- Patient ids are hashed with a secret key that stays on the machine. Elsewhere they match nobody, so another
  hospital's patient 1001 is not taken for ours.
- Study UIDs are too long to guess, so a public salt is enough. They are recognised on any machine.
"""

import base64
import hmac
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from mammocast.errors import option
from mammocast.exams.exam import Identity
from mammocast.models.card import ModelCard, PatientRecord, Role
from mammocast.models.patient_keys import key_id, keys_folder, known_keys, own_key
from mammocast.tables.ids import loose_spelling

# With a million entries, an exam matches one by chance once in 280 million times.
_HASH_BYTES = 6
_UID = re.compile(r"\d+(\.\d+)+")
_SHORTEST_UNGUESSABLE_UID = 30
_BIRTH_YEAR_ZERO = 1850
# That two women of screening age were born within a year of each other.
_CHANCE_OF_SAME_AGE = 0.15
_PAST_TENSES = {Role.TRAINING: "trained", Role.VALIDATION: "validated", Role.CALIBRATION: "calibrated"}


@dataclass(frozen=True)
class Seen:
    """Which exams are of patients that a model has seen.

    Attributes:
        roles: For each exam, what its patient did for the model, or None if she is new to it.
        warnings: What could not be checked, and matches that rest on a patient id alone.
    """

    roles: list[Role | None]
    warnings: tuple[str, ...]


def record_patients(role: Role, exams: Iterable[Identity], *, is_public: bool = False) -> PatientRecord:
    """A record of these exams' patients, to add to a card's `patients`.

    The patients of a public data set need no secret. They are recognised on any machine, by their patient id
    together with an exam id.
    """
    exams = list(exams)
    birth_years, key = _birth_years(exams), None if is_public else own_key()
    salt = hmac.digest(key or b"", repr(sorted(birth_years)).encode() * bool(key), "sha256")[:8].hex()
    studies = {_hash(salt.encode(), fact)[:_HASH_BYTES] for one in exams for fact in _facts(one, is_public)}
    patients = [_patient_entry(key, name, year) for name, year in birth_years.items()] if key else []
    return PatientRecord(
        role=role,
        count=len(birth_years),
        is_public=is_public,
        key_id=key_id(key) if key else "",
        salt=salt,
        patient_hashes=_packed(patients),
        study_hashes=_packed(studies),
    )


def seen_by(card: ModelCard, exams: Sequence[Identity], roles: Collection[Role] = tuple(Role)) -> Seen:
    """Find the exams whose patient the model was trained, validated or calibrated on.

    One matching exam is enough to mark all the exams of its patient. Give ages or birth dates where they are
    known: they show when the ids are another hospital's.
    """
    keys, birth_years = known_keys(), _birth_years(exams)
    role_of: dict[str, Role] = {}
    warnings = []
    for record in (record for role in Role for record in card.patients if record.role == role in roles):
        done = f"{card.name} was {_PAST_TENSES[record.role]} on"
        found = _found_by_study(record, exams)
        if key := keys.get(record.key_id):
            by_id, is_confirmed = _found_by_id(record, key, birth_years)
            if by_id and not found and not is_confirmed:
                warnings.append(
                    f"{len(by_id):,} patients have the id of one that {done}, and are taken to be the same. "
                    f"If they are another hospital's, give {option('keep_seen_patients')}."
                )
            found |= by_id
        elif not record.is_public:
            warnings.append(_cannot_check(record, done, exams))
        role_of = dict.fromkeys(found, record.role) | role_of
    if card.training_settings and not card.patients:
        warnings.append(
            f"{card.name} has no record of the patients that it was trained on, since an earlier release "
            "made it. Make sure that none of them is among these."
        )
    return Seen([role_of.get(_patient_name(exam)) for exam in exams], tuple(dict.fromkeys(warnings)))


def _cannot_check(record: PatientRecord, done: str, exams: Sequence[Identity]) -> str:
    has_uids = record.study_hashes and all(any(_facts(exam, is_public=False)) for exam in exams)
    what = "Only the very studies, and not other exams of the patients," if has_uids else "Not all patients"
    remedy = f", or copy the key from the machine that made it into {keys_folder()}" * bool(record.key_id)
    return (
        f"{what} that {done} can be recognised on this machine. If it was made at your hospital, make sure "
        f"that none of its patients is among these{remedy}."
    )


def _found_by_study(record: PatientRecord, exams: Sequence[Identity]) -> set[str]:
    recorded, salt = set(_unpacked(record.study_hashes, _HASH_BYTES)), record.salt.encode()
    return {
        _patient_name(exam)
        for exam in (exams if recorded else ())
        if any(_hash(salt, fact)[:_HASH_BYTES] in recorded for fact in _facts(exam, record.is_public))
    }


def _found_by_id(record: PatientRecord, key: bytes, birth_years: dict[str, int]) -> tuple[set[str], bool]:
    """The patients whose id is in the record, and whether their years of birth confirm it.

    If only a few years disagree, those are typing errors. If most do, the ids are another hospital's, unless
    more agree than chance explains: the exams are then from several hospitals, and those patients are ours.
    """
    recorded = {entry[:-1]: entry[-1] for entry in _unpacked(record.patient_hashes, _HASH_BYTES + 1)}
    found, agrees = set(), {}
    for name, year in birth_years.items():
        digest = _hash(key, name)
        if (masked := recorded.get(digest[:_HASH_BYTES])) is not None:
            found.add(name)
            if year and (recorded_year := masked ^ digest[_HASH_BYTES]):
                agrees[name] = abs(year - recorded_year) <= 1  # an age gives the year only to within one
    agreeing, by_chance = sum(agrees.values()), _CHANCE_OF_SAME_AGE * len(agrees)
    if 2 * agreeing >= len(agrees):
        return found, bool(agrees)
    if agreeing > by_chance + 3 * math.sqrt(by_chance):
        return {name for name in found if agrees.get(name, True)}, True
    return set(), False


def _patient_entry(key: bytes, name: str, birth_year: int) -> bytes:
    """The start of the hash, then the year of birth, which the hash's next byte hides."""
    digest = _hash(key, name)
    return digest[:_HASH_BYTES] + bytes([birth_year ^ digest[_HASH_BYTES]])


def _patient_name(exam: Identity) -> str:
    """An id that lost its leading zeros in a spreadsheet still matches. An exam with no id stands alone."""
    return loose_spelling(exam.patient_id) or f"exam {exam.exam_id or exam.accession_number}"


def _birth_years(exams: Iterable[Identity]) -> dict[str, int]:
    """Each patient's year of birth as one byte, which is 0 where it is not known."""
    years = defaultdict(list)
    for exam in exams:
        by_age = exam.exam_date.year - exam.age_years if exam.exam_date and exam.age_years else 0
        years[_patient_name(exam)].append(
            (exam.birth_date.year if exam.birth_date else by_age) - _BIRTH_YEAR_ZERO
        )
    return {name: min((year for year in hers if 0 < year < 256), default=0) for name, hers in years.items()}


def _facts(exam: Identity, is_public: bool) -> Iterator[str]:
    """What may be hashed without a secret. A UID that is built from the patient's id can be guessed."""
    if is_public:
        yield f"{exam.patient_id}\n{exam.exam_id}"
    number = re.sub(r"\D", "", exam.patient_id).lstrip("0")
    for uid in {exam.exam_id, *exam.study_uids}:
        is_guessable = len(uid) < _SHORTEST_UNGUESSABLE_UID or (
            len(number) > 2 and number in uid.split(".")[5:]
        )
        if _UID.fullmatch(uid) and not is_guessable:
            yield uid


def _hash(key: bytes, text: str) -> bytes:
    return hmac.digest(key, text.encode(errors="backslashreplace"), "sha256")


def _packed(entries: Iterable[bytes]) -> str:
    """Sorted, so that the order says nothing of the patients."""
    return base64.b64encode(b"".join(sorted(entries))).decode()


def _unpacked(text: str, size: int) -> Iterator[bytes]:
    content = base64.b64decode(text)
    return (content[start : start + size] for start in range(0, len(content), size))
