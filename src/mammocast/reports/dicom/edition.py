"""Versions of an exam's DICOM results. An unchanged result keeps its UIDs; a new one names the last."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel
from pydicom.uid import UID

from mammocast.exams.anatomy.wording import describe
from mammocast.exams.results import ExamResult
from mammocast.files import short_hash
from mammocast.models.card import ModelCard


class Edition(BaseModel, frozen=True):
    """One version of an exam's DICOM results.

    `digest` hashes what the objects say. `serial` also hashes every earlier edition, and seeds UIDs.
    """

    digest: str
    serial: str
    number: int
    created: datetime
    study_uid: str
    has_detection: bool
    replaces: Edition | None = None

    def uid_for(self, *parts: str) -> UID:
        # Under 2.25 a UID needs no registered root.
        return UID(f"2.25.{int(short_hash(self.serial, parts), 16)}")


def edition_of(
    result: ExamResult,
    cards: Sequence[ModelCard],
    study_uid: str,
    copied_values: Sequence[str],
    earlier: Edition | None,
) -> Edition:
    """Return `earlier` if the objects would say the same again, and otherwise the edition that follows it.

    `copied_values` are the patient's and study's values that the objects repeat. Numbers are rounded, so that
    another processor's last digits make no new edition.
    """

    def rounded(*values: float | None) -> list[float | None]:
        return [value and round(value, 4) for value in values]

    images = [(one.image.instance_uid, one.image.label, rounded(one.score)) for one in result.images]
    boxes = [
        (*map(round, mark.box), mark.frame, rounded(mark.score), mark.lesion, describe(mark, one.image))
        for one in result.images
        for mark in one.findings
        if mark.marked
    ]
    risks = rounded(*result.risk.by_year) if result.risk else None
    models = [card.model_dump_json(exclude_defaults=True, exclude={"patients"}) for card in cards]
    scores = [rounded(*one.values.values()) for one in result.assessments]
    digest = short_hash(
        study_uid, copied_values, result.identity, scores, images, boxes, risks, result.notes, models
    )
    if earlier and earlier.digest == digest:
        return earlier
    return Edition(
        digest=digest,
        serial=short_hash(digest, earlier and earlier.serial),
        number=earlier.number + 1 if earlier else 1,
        created=datetime.now().replace(microsecond=0),
        study_uid=study_uid,
        has_detection=any(card.task == "detection" for card in cards),
        replaces=earlier and earlier.model_copy(update={"replaces": None}),
    )
