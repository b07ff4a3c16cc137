"""Bringing a card of format 1 to today's format. That format had sentences without codes, and no loader."""

import re
from typing import Any

from mammocast.models.codes import LimitationCode, ModelCode
from mammocast.notes import Note

_LOADERS = {"detection": "lotter", "risk": "mirai"}
# The sentences that format 1 held. The first pattern that is found gives the code.
_LIMITATIONS = {
    "^Of .*, from which it was fine-tuned": LimitationCode.STATED,
    "for want of training data": LimitationCode.SHARED_ROLES,
    "^No adversary": LimitationCode.NO_ADVERSARY,
    "^(The|In the|The released) calibration": LimitationCode.CALIBRATION,
    "so the operating point is": LimitationCode.THRESHOLD,
    "": LimitationCode.STATED,
}
_EXAM_NOTES = {
    "^not checked": ModelCode.UNCHECKED_INSTALL,
    "could not rank": ModelCode.UNINFORMATIVE,
    "": ModelCode.UNVERIFIED_WEIGHTS,
}


def upgraded_card(content: Any) -> Any:
    """Anything but the fields of a format 1 card is returned as it is."""
    if not isinstance(content, dict) or content.get("format_version") != 1:
        return content
    fields = dict(content)
    exam_notes = filter(None, str(fields.pop("exam_note", "")).split("; "))
    return fields | {
        "format_version": 2,
        "loader": _LOADERS.get(str(fields.get("task"))),
        "limitations": [_coded(str(text), _LIMITATIONS) for text in fields.get("limitations") or ()],
        "exam_notes": [_coded(text, _EXAM_NOTES) for text in exam_notes],
    }


def _coded(text: str, codes: dict[str, Any]) -> Note:
    return Note(next(code for pattern, code in codes.items() if re.search(pattern, text)), text)
