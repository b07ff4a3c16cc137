"""Taking in one received file, whichever way it came."""

from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset

from mammocast.exams.dicom.tags import text
from mammocast.exams.exam import Image, Skipped
from mammocast.exams.reading import describe_with_header
from mammocast.exams.source import Source
from mammocast.service.audit import Audit, Caller
from mammocast.service.inbox import Inbox, NoRoomError, study_id
from mammocast.service.rejections import rejected_images


class Status(IntEnum):
    """C-STORE's statuses, which are also STOW-RS's reasons for failure (PS3.4 B.2.3, PS3.18 I.2.2)."""

    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700
    OTHER_STUDY = 0x0110  # "processing failure"
    CANNOT_UNDERSTAND = 0xC000


class Uids(NamedTuple):
    sop_class: str = ""
    instance: str = ""
    study: str = ""

    @classmethod
    def of(cls, header: Dataset | None) -> Uids:
        parts = ("SOPClass", "SOPInstance", "StudyInstance")
        return cls(*(_tag(header, f"{part}UID") for part in parts))


class Receipt(NamedTuple):
    """What became of a file. A success with a remark is an object that will not be scored.

    A mammogram that cannot be scored is stored all the same, so that its study can say what it lacks.
    """

    status: Status
    uids: Uids
    remark: str = ""
    is_stored: bool = False


def take_in(path: Path, inbox: Inbox, audit: Audit, sender: Caller, only_study: str | None = None) -> Receipt:
    """What is no mammogram is acknowledged and dropped, so that a PACS can forward whole studies."""
    file, header = describe_with_header(Source.of(path))
    uids, remark = Uids.of(header), "" if isinstance(file, Image) else file.reason
    if not all(uids) or (isinstance(file, Skipped) and file.is_damaged and not file.identity):
        receipt = Receipt(Status.CANNOT_UNDERSTAND, uids, remark or "it lacks a class, instance or study UID")
    elif only_study not in (None, uids.study):
        receipt = Receipt(Status.OTHER_STUDY, uids, "it is not of the study in the address")
    elif not file.identity:
        receipt = _without_storing(path, Receipt(Status.SUCCESS, uids, remark), inbox, audit, sender)
    else:
        try:
            if left := inbox.add(path, file, uids.instance, instance_number(header)):
                audit.record("image moved away", sender, study=left, instance=uids.instance)
            receipt = Receipt(Status.SUCCESS, uids, remark, is_stored=True)
        except (NoRoomError, OSError) as error:
            receipt = Receipt(Status.OUT_OF_RESOURCES, uids, str(error))
    event = "refused" if receipt.status else "received" if receipt.is_stored else "ignored"
    audit.record(event, sender, study=uids.study, instance=uids.instance, remark=receipt.remark)
    return receipt


def _without_storing(path: Path, receipt: Receipt, inbox: Inbox, audit: Audit, sender: Caller) -> Receipt:
    """If the file is a rejection note, remove the images that it names."""
    try:
        rejected = rejected_images(path, receipt.uids.sop_class)
    except Exception:  # the parser raises every kind of error on a damaged file
        return Receipt(Status.CANNOT_UNDERSTAND, receipt.uids, "the key object selection cannot be read")
    try:
        with inbox.database.exclusive():
            for study, instances in rejected.items():
                images = [row for row in inbox.images_of(study_id(study)) if row["instance_uid"] in instances]
                inbox.remove(images)
                for image in images:
                    audit.record("image rejected", sender, study=study, instance=image["instance_uid"])
    except OSError as error:
        return Receipt(Status.OUT_OF_RESOURCES, receipt.uids, str(error))
    return (
        receipt._replace(remark="a rejection note; the images that it names are removed")
        if rejected
        else receipt
    )


def instance_number(header: Dataset | None) -> str:
    return _tag(header, "InstanceNumber")


def _tag(header: Dataset | None, keyword: str) -> str:
    try:
        return "" if header is None else text(header, keyword)
    except ValueError:
        return ""
