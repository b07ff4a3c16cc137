"""Which studies a user asks for, and which studies in the PACS those are."""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from pydicom import Dataset

from mammocast.exams.dicom.tags import day_of, text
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


class Study(NamedTuple):
    """A study's identifiers. In a row of the user's list, some are empty."""

    patient_id: str
    day: date | None
    accession_number: str
    uid: str

    def __str__(self) -> str:
        names = "patient", "day", "accession", "study"
        return ", ".join(f"{name} {value}" for name, value in zip(names, self, strict=True) if value)


def read_study_list(source: TableSource, dialect: Dialect) -> list[Study]:
    """Each row names an exam by its study UID, by its accession number, or by its patient and day."""
    table = read_table(
        source, (), (*IDENTITY_COLUMNS, *_UID_COLUMNS), dialect.columns, keep_others=False, name="studies"
    )
    patients, accessions = identifiers(table, "patient_id"), identifiers(table, "accession_number")
    # An exam_id may be the hospital's own number, which the PACS does not know.
    uids = [
        next(filter(_UID.fullmatch, cells), "") for cells in zip(*map(table.text, _UID_COLUMNS), strict=True)
    ]
    rows = [*map(Study, patients, dates(table, "exam_date", dialect.date_order), accessions, uids)]
    for index, row in enumerate(rows):
        if not (row.uid or row.accession_number or (row.patient_id and row.day)):
            raise table.error(
                index,
                "it names no study. Give an accession_number, a study_uid, or a patient_id and exam_date.",
            )
        if not is_searchable(row.patient_id + row.accession_number):
            raise table.error(
                index, "an id holds *, ? or \\, which a PACS takes for a pattern. Give the whole id."
            )
    return [*dict.fromkeys(rows)]


def is_searchable(identifier: str) -> bool:
    """A PACS takes these characters for wildcards or separators, and would answer with other patients."""
    return not re.search(r"[*?\\]", identifier)


def look_up(connection: Connection, row: Study) -> list[Study] | Note:
    """The studies of the exam that a row names, or the reason why there are none."""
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
    if row.uid and all(found[0]):
        # One exam may lie under several UIDs, and half of it must not be scored as the whole.
        found += matching(connection, found[0]._replace(uid=""))
    return sorted(set(found))


def matching(connection: Connection, wanted: Study) -> list[Study]:
    """A PACS may ignore a key or its letter case, so its answers are checked against what was asked."""
    answers = connection.find(
        "STUDY",
        PatientID=wanted.patient_id,
        StudyDate=f"{wanted.day:%Y%m%d}" if wanted.day else "",
        AccessionNumber=wanted.accession_number,
        StudyInstanceUID=wanted.uid,
    )
    return [study for study in _studies(answers) if study.uid and _agrees(study, wanted)]


def _studies(answers: list[Dataset]) -> Iterator[Study]:
    for answer in answers:
        patient, accession, uid = (
            text(answer, tag) for tag in ("PatientID", "AccessionNumber", "StudyInstanceUID")
        )
        yield Study(patient, day_of(answer, "StudyDate"), accession, uid)


def _agrees(study: Study, wanted: Study) -> bool:
    return all(ours == theirs for ours, theirs in zip(wanted, study, strict=True) if ours)
