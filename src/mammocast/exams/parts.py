"""Files that are known to belong together, while grouping decides which exam they are part of."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from mammocast.exams.codes import FileCode
from mammocast.exams.copies import MAX_EXPOSURES, without_copies
from mammocast.exams.exam import STANDARD_LABELS, Identity, Image, Kind, Laterality, Skipped
from mammocast.exams.volumes import assemble_volumes, grouped
from mammocast.notes import Note

File = Image | Skipped
# A view's label, such as "L CC", and the kind of its image.
Slot = tuple[str, Kind]

# Eight volumes of the most slices that are read, with their 2D images.
MAX_EXAM_FILES = 10_000


@dataclass(frozen=True)
class Part:
    """Files of one woman and one visit.

    Attributes:
        files: They all have an identity.
        shared_ids: The exam ids among them that other women's or other visits' files carry too.
        refusal: Why its images must not be scored, if they must not.
    """

    files: tuple[File, ...]
    shared_ids: frozenset[str] = frozenset()
    refusal: Note | None = None

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            tuple(file for part in parts for file in part.files),
            frozenset().union(*(part.shared_ids for part in parts)),
            next((part.refusal for part in parts if part.refusal), None),
        )

    @cached_property
    def identities(self) -> list[Identity]:
        return [file.identity for file in self.files if file.identity]

    @cached_property
    def identity(self) -> Identity:
        """The first file's identity, with what it lacks filled in from the others."""
        known = {
            name: min(values)
            for name in ("accession_number", "exam_date", "age_years", "birth_date", "sex", "name_digest")
            if (values := [value for who in self.identities if (value := getattr(who, name))])
        }
        return replace(self.identities[0], **known)

    @property
    def slots(self) -> set[Slot]:
        return {(file.label, file.kind) for file in self.files if isinstance(file, Image)}

    @cached_property
    def sides(self) -> set[Laterality]:
        return {file.laterality for file in self.files if file.laterality}

    @property
    def has_all_views(self) -> bool:
        return {file.label for file in self.files} >= set(STANDARD_LABELS)

    @cached_property
    def contents(self) -> tuple[list[Image], list[Skipped]]:
        """Return the distinct images, with slices assembled into volumes, and the files that are left out."""
        files = [*assemble_volumes([file for file in self.files if isinstance(file, Image)])]
        left_out = [file for file in (*self.files, *files) if isinstance(file, Skipped)]
        images: list[Image] = []
        for alike in grouped((file for file in files if isinstance(file, Image)), _slot):
            kept, copies = without_copies(alike)
            images += kept
            left_out += copies
        images.sort(key=lambda image: (image.label, image.exposed_at, image.instance_uid, image.kind))
        if reason := self.refusal or _overcrowding(images):
            left_out += [file for image in images for file in Skipped.files_of(image, reason)]
            images = []
        return images, sorted(left_out, key=Skipped.sort_key)


def views_in_several(parts: Sequence[Part]) -> set[Slot]:
    """The views that more than one part has, going by headers."""
    counts = Counter(slot for part in parts for slot in part.slots)
    return {slot for slot, count in counts.items() if count > 1}


def repeated_views(parts: Sequence[Part]) -> set[Slot]:
    """The views of which several parts have different pictures. Copies are told by their pixels."""
    if not (doubtful := views_in_several(parts)):
        return set()
    images, _ = Part.merged(parts).contents
    if not images:
        return doubtful
    alone = [Counter(map(_slot, part.contents[0])) for part in parts]
    together = Counter(map(_slot, images))
    return {slot for slot, count in together.items() if count > max(1, *(own[slot] for own in alone))}


def repeat_a_whole_exam(parts: Sequence[Part]) -> bool:
    """Whether all four views come twice, as they do in two exams and hardly ever in one."""
    return _cover_all_views(views_in_several(parts)) and _cover_all_views(repeated_views(parts))


def _cover_all_views(slots: Iterable[Slot]) -> bool:
    return len(STANDARD_LABELS) in Counter(kind for _, kind in slots).values()


def _slot(image: Image) -> Slot:
    return image.label, image.kind


def _overcrowding(images: Sequence[Image]) -> Note | None:
    for (label, _), count in Counter(map(_slot, images)).items():
        if count > MAX_EXPOSURES:
            return too_many(f"{MAX_EXPOSURES} different pictures of the {label} view")
    return None


def too_many(what: str) -> Note:
    return Note(
        FileCode.MIXED_EXAMS,
        f"its exam has more than {what}, so it must be several exams or slices of unknown order; "
        "name each file's exam in an image table",
    )
