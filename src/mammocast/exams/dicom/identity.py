"""Whose file it is, as far as its DICOM header and an image table tell."""

import re
import zlib

from mammocast.exams.dicom.tags import Header, day_of, text, undecoded
from mammocast.exams.evidence import real_day
from mammocast.exams.exam import GivenFacts, Identity

_VISIT_MARKS = ("StudyTime", "StudyID", "AcquisitionDate", "StationName", "DeviceSerialNumber")


def read_identity(header: Header, stated: GivenFacts) -> Identity | None:
    """Read whose exam a file belongs to, or return None if neither the header nor the table says."""
    study_uid = text(header, "StudyInstanceUID")
    if not (exam_id := stated.exam_id or study_uid):
        return None
    days = (stated.exam_date, day_of(header, "StudyDate"), day_of(header, "AcquisitionDate"))
    age = re.fullmatch(r"0*([1-9]\d{0,2})Y?", text(header, "PatientAge").upper())
    sex = text(header, "PatientSex").upper()
    return Identity(
        patient_id=stated.patient_id or text(header, "PatientID"),
        exam_id=exam_id,
        accession_number=stated.accession_number or text(header, "AccessionNumber"),
        exam_date=next(filter(real_day, days), None),
        age_years=int(age[1]) if age else None,
        is_from_table=bool(stated.exam_id),
        study_uids=(study_uid,) if study_uid else (),
        birth_date=real_day(stated.birth_date or day_of(header, "PatientBirthDate")),
        sex=sex if sex in ("F", "M") else "",
        name_digest=_name_digest(header),
        visit_marks="".join(text(header, tag) for tag in _VISIT_MARKS),
    )


def _name_digest(header: Header) -> str:
    """A checksum of the family and given names, whatever their letter case and punctuation."""
    name = undecoded(header, "PatientName")
    letters = re.sub(rb"[^A-Z0-9\x80-\xff]", b"", b"".join(name.upper().split(b"=")[0].split(b"^")[:2]))
    return f"{zlib.crc32(letters):08x}" if letters else ""
