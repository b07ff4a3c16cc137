"""Taking in one received file, whichever way it came."""

from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from mammocast.exams.dicom.tags import text
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image, Skipped
from mammocast.exams.reading import describe, read_dicom_header
from mammocast.exams.source import Source
from mammocast.files import short_hash
from mammocast.service.audit import Audit
from mammocast.service.inbox import Inbox, NoRoomError


class Status(IntEnum):
    """Of C-STORE, and STOW-RS's reasons for failure (PS3.4 B.2.3, PS3.18 I.2.2)."""

    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700
    OTHER_STUDY = 0x0110  # "processing failure"
    CANNOT_UNDERSTAND = 0xC000


class Uids(NamedTuple):
    sop_class: str = ""
    instance: str = ""
    study: str = ""


class Receipt(NamedTuple):
    """A success with a remark is an object that is not scored."""

    status: Status
    uids: Uids
    remark: str = ""
    is_queued: bool = False


def uids_of(path: Path) -> Uids:
    try:
        header = read_dicom_header(Source.of(path))
        return Uids(*(text(header, f"{part}UID") for part in ("SOPClass", "SOPInstance", "StudyInstance")))
    except (UnusableImageError, ValueError):
        return Uids()


def take_in(path: Path, inbox: Inbox, audit: Audit, sender: str, only_study: str | None = None) -> Receipt:
    """What is no mammogram is acknowledged and dropped, so that a PACS can forward whole studies."""
    file, uids = describe(Source.of(path)), uids_of(path)
    remark = "" if isinstance(file, Image) else file.reason
    if not all(uids) or (isinstance(file, Skipped) and file.is_damaged and not file.identity):
        receipt = Receipt(Status.CANNOT_UNDERSTAND, uids, remark or "it lacks a class, instance or study UID")
    elif only_study not in (None, uids.study):
        receipt = Receipt(Status.OTHER_STUDY, uids, "it is not of the study in the address")
    elif not file.identity:
        receipt = Receipt(Status.SUCCESS, uids, remark)
    else:
        # As among files, some anonymisers give every image one UID.
        name = short_hash(
            uids.instance, isinstance(file, Image) and (file.label, file.exposed_at, file.kind.value)
        )
        try:
            inbox.add(path, file.identity, uids.instance, f"{name}.dcm")
            receipt = Receipt(Status.SUCCESS, uids, remark, is_queued=True)
        except (NoRoomError, OSError) as error:
            receipt = Receipt(Status.OUT_OF_RESOURCES, uids, str(error))
    event = "refused" if receipt.status else "received" if receipt.is_queued else "ignored"
    audit.record(event, by=sender, study=uids.study, instance=uids.instance, remark=receipt.remark)
    return receipt
