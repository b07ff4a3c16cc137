"""Rejection notes, by which a PACS says that it has withdrawn images, as in IHE's IOCM profile."""

from collections.abc import Iterator
from pathlib import Path

import pydicom
from pydicom import Dataset, uid

from mammocast.exams.dicom.tags import items, text

# Rejected for quality, for patient safety, and for a wrong worklist entry (PS3.16 CID 7010). An image that
# the PACS deletes for its age was not wrong, so that title is not among them.
_TITLES = {"113001", "113037", "113038"}


def rejected_images(path: Path, sop_class: str) -> dict[str, set[str]]:
    """The SOPInstanceUIDs that the file rejects, by StudyInstanceUID. Other files reject nothing."""
    rejected: dict[str, set[str]] = {}
    if sop_class != uid.KeyObjectSelectionDocumentStorage:
        return rejected
    note = pydicom.dcmread(path, force=True)
    if any(text(title, "CodeValue") in _TITLES for title in items(note, "ConceptNameCodeSequence")):
        for study in items(note, "CurrentRequestedProcedureEvidenceSequence"):
            rejected.setdefault(text(study, "StudyInstanceUID"), set()).update(_instances(study))
    return rejected


def _instances(study: Dataset) -> Iterator[str]:
    for series in items(study, "ReferencedSeriesSequence"):
        yield from (text(one, "ReferencedSOPInstanceUID") for one in items(series, "ReferencedSOPSequence"))
