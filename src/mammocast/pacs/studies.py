"""Which studies a user asks for, and which studies in the PACS those are."""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from pydicom import Dataset

from mammocast.exams.dicom.tags import day_of, text
from mammocast.exams.evidence import is_placeholder, real_day
from mammocast.files import short_hash
from mammocast.notes import Note
from mammocast.pacs.codes import FetchCode
from mammocast.pacs.connection import Connection
from mammocast.tables.date_cells import dates
from mammocast.tables.dialect import Dialect
from mammocast.tables.ids import identifiers
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.source import TableSource
from mammocast.tables.table import read_table

_UID = re.compile(r"\d+(\.\d+){2,}")
_UID_COLUMNS = ("study_uid", "study_instance_uid", "exam_id")
# With more studies than this on one day, a patient id is a placeholder that many women share.
MOST_STUDIES_A_DAY = 8


class Study(NamedTuple):
    """A study's identifiers. In a row of the user's list, some are empty, and so is `birth_check`."""

    patient_id: str
    day: date | None
    accession_number: str
    uid: str
    birth_check: str = ""

    def __str__(self) -> str:
        names = "patient", "day", "accession", "study"
        return ", ".join(f"{name} {value}" for name, value in zip(names, self[:4], strict=True) if value)


def birth_check(patient_id: str, birth_date: date | None) -> str:
    """A checksum that tells two women under one patient id apart, in 255 of 256 cases.

    It can be stored where a birth date must not be, since it is too short to give one away.
    """
    return short_hash(patient_id, birth_date)[:2] if real_day(birth_date) else ""


def read_study_list(source: TableSource, dialect: Dialect) -> list[Study]:
    """Each row should name an exam by its study UID, by its accession number, or by its patient and day."""
    table = read_table(
        source, (), (*IDENTITY_COLUMNS, *_UID_COLUMNS), dialect.columns, keep_others=False, name="studies"
    )
    patients, accessions = identifiers(table, "patient_id"), identifiers(table, "accession_number")
    # An exam_id may be the hospital's own number, which the PACS does not know.
    uids = [
        next(filter(_UID.fullmatch, cells), "") for cells in zip(*map(table.text, _UID_COLUMNS), strict=True)
    ]
    rows = [
        *map(Study, patients, dates(table, "exam_date", dialect.date_order), accessions, uids, strict=True)
    ]
    if rows and all(map(_why_not_searchable, rows)):
        raise table.error(0, f"{_why_not_searchable(rows[0])}.")
    return [*dict.fromkeys(row for row in rows if any(row))]


def _why_not_searchable(row: Study) -> str:
    if not (key := row.uid or row.accession_number or (row.patient_id if row.day else "")):
        return "it names no study; give an accession_number, a study_uid, or a patient_id and exam_date"
    if not is_searchable(key):
        return "its id holds *, ? or \\, which a PACS takes for a pattern; give the study_uid"
    return ""


def is_searchable(identifier: str) -> bool:
    """A PACS takes these characters for wildcards or separators, and would answer with other patients."""
    return not re.search(r"[*?\\]", identifier)


def look_up(connection: Connection, row: Study) -> list[Study] | Note:
    """The studies of the exam that a row names, or the reason why there are none."""
    if fault := _why_not_searchable(row):
        return Note(FetchCode.NOT_SEARCHABLE, fault)
    if row.uid:
        found = matching(connection, Study("", None, "", row.uid))
    elif row.accession_number:
        found = matching(connection, Study("", None, row.accession_number, ""))
    else:
        found = matching(connection, row)
    if not found:
        return Note(FetchCode.NOT_FOUND, "not found in the PACS")
    if not (agreeing := [study for study in found if _agrees(study, row._replace(day=None))]):
        return Note(FetchCode.AMBIGUOUS_STUDY, "in the PACS it has another patient id or accession number")
    # A list's day may be that of the order or the report. It decides only where the ids cannot.
    on_its_day = [study for study in agreeing if _agrees(study, row)]
    if not (on_its_day or row.uid or row.patient_id):
        return Note(FetchCode.AMBIGUOUS_STUDY, "in the PACS that accession number is of another day")
    found = on_its_day or agreeing
    if len({(study.patient_id, study.day) for study in found}) > 1:
        return Note(
            FetchCode.AMBIGUOUS_STUDY, "it fits several exams in the PACS; add the patient id and day"
        )
    if row.uid or row.accession_number:
        found += _rest_of_the_exam(connection, found[0])
    return sorted(set(found))


def _rest_of_the_exam(connection: Connection, study: Study) -> list[Study]:
    """One exam may lie under several UIDs, and half of it must not be scored as the whole.

    These are the patient's studies of that day, unless they have another accession number.
    """
    if not (study.patient_id and study.day and is_searchable(study.patient_id)):
        return []
    same_day, number = Study(study.patient_id, study.day, "", ""), study.accession_number
    if not is_placeholder(study.patient_id):
        found = matching(connection, same_day)
        if len(found) <= MOST_STUDIES_A_DAY:
            return [other for other in found if not number or other.accession_number in ("", number)]
    can_ask = number and is_searchable(number)
    return matching(connection, same_day._replace(accession_number=number)) if can_ask else []


def matching(connection: Connection, wanted: Study) -> list[Study]:
    """A PACS may ignore a key or its letter case, so its answers are checked against what was asked."""
    answers = connection.find(
        "STUDY",
        PatientID=wanted.patient_id,
        StudyDate=f"{wanted.day:%Y%m%d}" if wanted.day else "",
        AccessionNumber=wanted.accession_number,
        StudyInstanceUID=wanted.uid,
        PatientBirthDate="",
    )
    return [study for study in _studies(answers) if study.uid and _agrees(study, wanted)]


def _studies(answers: list[Dataset]) -> Iterator[Study]:
    for answer in answers:
        patient, accession, uid = (
            text(answer, tag) for tag in ("PatientID", "AccessionNumber", "StudyInstanceUID")
        )
        born = day_of(answer, "PatientBirthDate")
        yield Study(patient, day_of(answer, "StudyDate"), accession, uid, birth_check(patient, born))


def _agrees(study: Study, wanted: Study) -> bool:
    return all(ours == theirs for ours, theirs in zip(wanted, study, strict=True) if ours)
