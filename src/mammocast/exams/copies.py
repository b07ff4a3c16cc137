"""Telling copies of a picture from repeated exposures. Pixels are read only where headers leave a doubt."""

from collections.abc import Iterable
from functools import cached_property

from mammocast.exams.codes import FileCode
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image, Skipped
from mammocast.exams.likeness import LOSSLESS_TOLERANCE, LOSSY_TOLERANCE, Sketch, show_one_picture, sketch
from mammocast.exams.reading import pixel_digest, read_frames
from mammocast.notes import Note

# Of one view and kind. A large breast takes up to four exposures, and each may be repeated.
MAX_EXPOSURES = 8
_FRAMES_COMPARED = 5


class _Content:
    """An image's pixels, read only as far as a comparison needs them."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.failure: Note | None = None

    @cached_property
    def digest(self) -> str:
        try:
            return pixel_digest(self.image)
        except UnusableImageError as error:
            self.failure = error.reason
            return ""

    @cached_property
    def sketches(self) -> list[Sketch]:
        step = -(-self.image.frames // _FRAMES_COMPARED)
        try:
            frames = read_frames(self.image, lambda _number, depth: depth % step == 0)
            by_depth = {frame.depth: sketch(frame.stored) for frame in frames}
        except UnusableImageError as error:
            self.failure = error.reason
            return []
        return [by_depth[depth] for depth in sorted(by_depth)]

    def equals(self, other: _Content) -> bool:
        if self.digest and self.digest == other.digest:
            return True
        ours, theirs = self.sketches, other.sketches
        limit = copy_tolerance(self.image, other.image)
        return bool(ours and theirs) and all(
            show_one_picture(*pair, limit) for pair in zip(ours, theirs, strict=True)
        )


def copy_tolerance(first: Image, second: Image) -> float:
    return LOSSY_TOLERANCE if first.is_lossy or second.is_lossy else LOSSLESS_TOLERANCE


def copy_of(original: Image) -> Note:
    return Note(FileCode.COPY, f"a copy of {original.source.name}")


def without_copies(images: Iterable[Image]) -> tuple[list[Image], list[Skipped]]:
    """Keep one file of each picture, a lossless one if there is one.

    `images` are of one view and kind. They are returned in order of exposure time, then of UID, then of
    content. Past `MAX_EXPOSURES` different pictures, the rest are returned without being compared.
    """
    kept: list[_Content] = []
    left_out: list[Skipped] = []
    for content in map(_Content, sorted(images, key=lambda image: (image.is_lossy, image.source))):
        rivals = kept if len(kept) <= MAX_EXPOSURES else []
        doubtful = (rival for rival in rivals if _may_be_copies(rival.image, content.image))
        if original := next((rival for rival in doubtful if content.equals(rival)), None):
            left_out += Skipped.files_of(content.image, copy_of(original.image))
        else:
            kept.append(content)

    def order(content: _Content) -> tuple[str, str, str]:
        # Files that tie have been compared, so their digests are known, and their names decide nothing.
        return content.image.exposed_at, content.image.instance_uid, vars(content).get("digest", "")

    left_out += [file for one in kept if one.failure for file in Skipped.files_of(one.image, one.failure)]
    return [content.image for content in sorted(kept, key=order) if not content.failure], left_out


def _may_be_copies(first: Image, second: Image) -> bool:
    """Two instances of one study with different times are taken for repeats until scoring decodes them."""
    if (sorted((first.rows, first.columns)), first.frames) != (
        sorted((second.rows, second.columns)),
        second.frames,
    ):
        return False
    times = {first.exposed_at.strip("0"), second.exposed_at.strip("0")}
    return (
        first.instance_uid == second.instance_uid
        or first.identity.exam_id != second.identity.exam_id
        or len(times - {""}) < 2
        or first.is_lossy != second.is_lossy
        or first.frames > 1
    )
