"""What the service asks the scoring process about a group of related studies, and what it answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mammocast.exams.exam import Identity, Laterality, View
from mammocast.exams.source import Source
from mammocast.notes import Note
from mammocast.service.states import Event

# A result's rows of `predict`'s tables, by the table's file name.
Tables = dict[str, list[dict[str, Any]]]


class StoredImage(NamedTuple):
    """An image that the service has received.

    `source.name` is its SOPInstanceUID. A file that cannot be scored has a `reason`.
    """

    study: str
    source: Source
    is_held: bool
    is_repeat: bool
    identity: Identity
    laterality: Laterality | None
    view: View | None
    reason: Note | None
    pixels: str | None
    birth_check: str


class StoredResult(NamedTuple):
    """A result without DICOM objects has the `edition` of the last one that had any."""

    number: int
    study: str
    edition: str | None
    has_objects: bool
    tables: Tables


class NewResult(NamedTuple):
    tables: Tables
    models: dict[str, str]
    files: dict[str, dict[str, bytes]]
    edition: str | None

    def repeats(self, earlier: StoredResult) -> bool:
        return earlier.has_objects and self.edition == earlier.edition


@dataclass(frozen=True)
class Question:
    """Studies that may be one exam, with all that is needed to score them.

    Attributes:
        studies: Their ids.
        images: Their images, expired ones too.
        results: Each one's last result.
        risk_factors: The rows that were sent for their patients, by patient id.
        shared_ids: Those of their patient ids that several women have.
        priors: The files of the patient's other exams.
        notes: Notes to put on the result.
    """

    studies: Sequence[str]
    images: Sequence[StoredImage]
    results: Sequence[StoredResult]
    risk_factors: Mapping[str, Sequence[Mapping[str, Any]]]
    shared_ids: Collection[str] = ()
    priors: Sequence[Source] = ()
    notes: Sequence[Note] = ()


@dataclass(frozen=True)
class Verdict:
    """What is to become of the studies that make one exam.

    Attributes:
        studies: Their ids.
        event: The transition that they take.
        remark: Why, where that is not plain from the state.
        result: Their new result.
        earlier: The result that the new one follows. Without a new one, the result that still holds.
        groups: For a conflict, the images of each of its sides.
    """

    studies: Sequence[str]
    event: Event
    remark: str = ""
    result: NewResult | None = None
    earlier: StoredResult | None = None
    groups: Sequence[Sequence[StoredImage]] = field(default=())
