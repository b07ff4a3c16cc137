"""Fetching a study's mammograms, and nothing else of it."""

from collections.abc import Iterator
from pathlib import Path

from pydicom import Dataset, FileMetaDataset, uid

from mammocast.exams.dicom.kind import claims_mammography, may_be_mammogram
from mammocast.exams.dicom.tags import number, text
from mammocast.exams.source import Source
from mammocast.pacs.connection import Connection, RequestError, Series, instance_path

# They are most of a tomosynthesis study's bytes, and are never scored.
_RAW_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.BreastProjectionXRayImageStorageForProcessing,
    uid.BreastProjectionXRayImageStorageForPresentation,
)


def fetch_mammograms(connection: Connection, study_uid: str, folder: Path) -> list[Source]:
    """Raises `RequestError` unless every one arrives, since part of an exam would give another score."""
    sources = []
    for series in [*_wanted_series(connection, study_uid)]:
        connection.retrieve(series, folder)
        sources += [
            Source(f"{study_uid}/{one}", instance_path(folder, series, one)) for one in series.instances
        ]
    if missing := sum(not source.path.exists() for source in sources):
        raise RequestError(f"the PACS did not send {missing} of its {len(sources)} images")
    return sources


def _wanted_series(connection: Connection, study_uid: str) -> Iterator[Series]:
    asked = dict.fromkeys(
        ("SeriesInstanceUID", "Modality", "BodyPartExamined", "NumberOfSeriesRelatedInstances"), ""
    )
    for answer in _mammography_among(connection.find("SERIES", StudyInstanceUID=study_uid, **asked)):
        series_uid = text(answer, "SeriesInstanceUID")
        listed = connection.find(
            "IMAGE",
            StudyInstanceUID=study_uid,
            SeriesInstanceUID=series_uid,
            SOPInstanceUID="",
            SOPClassUID="",
        )
        if len(listed) < (count := number(answer, "NumberOfSeriesRelatedInstances") or 0):
            raise RequestError(f"the PACS listed only {len(listed)} of a series' {count:g} images")
        classes = {text(one, "SOPInstanceUID"): text(one, "SOPClassUID") for one in listed}
        if wanted := {instance: name for instance, name in classes.items() if _may_be_scored(uid.UID(name))}:
            yield Series(study_uid, series_uid, wanted, is_whole=len(wanted) == len(classes))


def _mammography_among(answers: list[Dataset]) -> Iterator[Dataset]:
    """The series whose files `predict` might score, as far as modality and body part tell."""
    for series in answers:
        series.file_meta = FileMetaDataset()
    has_mammograms = any(map(claims_mammography, answers))
    for series in answers:
        # Tomosynthesis slices may be stored as CT. A true CT study is too large to fetch on suspicion.
        is_doubtful = text(series, "Modality").upper() == "CT" and not text(series, "BodyPartExamined")
        if claims_mammography(series) or (may_be_mammogram(series) and (has_mammograms or not is_doubtful)):
            yield series


def _may_be_scored(sop_class: uid.UID) -> bool:
    return not sop_class or (sop_class not in _RAW_CLASSES and "Image" in sop_class.name)
