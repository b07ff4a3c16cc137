"""What the service remembers of each image, and which earlier image a new one replaces."""

import hashlib
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from mammocast.exams.dicom.pixels import decode_dicom
from mammocast.exams.dicom.tags import read_header, transfer_syntax
from mammocast.exams.exam import Identity, Image, Skipped
from mammocast.files import short_hash
from mammocast.pacs.studies import birth_check

_IDENTITY = TypeAdapter(Identity)


def image_facts(file: Image | Skipped, instance_number: str = "") -> dict[str, Any]:
    """The columns of `images` that come from a header. The patient's name and birth date are left out."""
    assert file.identity
    facts = {
        "patient_id": file.identity.patient_id,
        "identity": _IDENTITY.dump_json(file.identity, exclude_defaults=True).decode(),
        "birth_check": birth_check(file.identity.patient_id, file.identity.birth_date),
        "laterality": file.laterality,
        "view": file.view,
    }
    if isinstance(file, Skipped):
        reason = {"reason": file.reason, "reason_code": file.reason.code}
        return facts | reason | {"kind": None, "slot": short_hash(instance_number)}
    slot = short_hash(file.label, file.exposed_at, file.kind.value, instance_number)
    return facts | {"kind": file.kind, "reason": None, "slot": slot}


def identity_of(image: sqlite3.Row) -> Identity:
    return _IDENTITY.validate_json(image["identity"])


def pixels_digest(path: Path) -> str | None:
    """A hash of the pixel data as it is stored, which is quick to make. None if it cannot be told apart."""
    with path.open("rb") as file:
        if transfer_syntax(read_header(file)).is_deflated or not file.peek(1):
            return None
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def picture_digest(path: Path) -> str:
    """A hash of the first frame that mirroring and lossless compression leave alone. Empty if undecodable."""
    try:
        with path.open("rb") as file:
            frame = next(decode_dicom(file, lambda number, _depth: number == 1))
    except Exception:  # codecs raise every kind of error, and scoring will report this one
        return ""
    return hashlib.sha256(np.sort(frame.stored, axis=None, kind="stable").astype(np.int32).data).hexdigest()


def replaced_among(same_uid: Sequence[sqlite3.Row], slot: str, picture: str | None) -> list[sqlite3.Row]:
    """Choose which of a study's images with the same SOPInstanceUID the new image replaces.

    In DICOM that is all of them. But some anonymisers give every image one UID, so an image stays if it is
    known to be another picture and also has another `slot`: its side, view, kind, time and number.
    """
    if len(same_uid) == 1 and not (picture and same_uid[0]["picture"]):
        return [*same_uid]
    return [image for image in same_uid if image["slot"] == slot or (picture and image["picture"] == picture)]
