"""Checks across an exam's decoded images: copies, one picture under several labels, and mixed-up sides."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

from mammocast.exams.codes import FileCode
from mammocast.exams.copies import copy_tolerance
from mammocast.exams.dicom.view import USUAL_ORIENTATIONS
from mammocast.exams.exam import Exam, Image, Kind, Laterality, View
from mammocast.exams.likeness import LOSSY_TOLERANCE, Sketch, show_one_picture, sketch
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.notes import Note


@dataclass(frozen=True, slots=True, eq=False)
class Likeness:
    """The 16 kB of a decoded image that the checks need.

    `hung_as` is the breast that is usually stored the way this image is. It is None if the header says
    that the image was turned or mirrored.
    """

    image: Image
    cells: Sketch
    hung_as: Laterality | None

    @classmethod
    def of(cls, mammogram: Mammogram) -> Self:
        image = mammogram.image
        hung_as: Laterality | None = Laterality.RIGHT if mammogram.orientation.mirror else Laterality.LEFT
        is_stated = any(direction.startswith(("A", "P")) for direction in image.patient_orientation)
        if is_stated and USUAL_ORIENTATIONS.get(image.patient_orientation) is None:
            hung_as = None
        return cls(image, sketch(mammogram.frame.stored), hung_as)


def originals_of_copies(likenesses: Sequence[Likeness]) -> dict[Image, Image]:
    """Map each image that passed for a repeat to the first image in the list with the same pixels."""
    originals: dict[Image, Image] = {}
    # Grouping has compared volumes already, in several of their frames.
    for first, second in combinations((one for one in likenesses if one.image.frames == 1), 2):
        original, other = first.image, second.image
        is_same_view = (original.label, original.kind) == (other.label, other.kind)
        if is_same_view and show_one_picture(first.cells, second.cells, copy_tolerance(original, other)):
            originals.setdefault(other, original)
    return originals


def contradiction(likenesses: Sequence[Likeness], exam: Exam | None = None) -> Note | None:
    """Why the sides and views of an exam's images cannot all be true, or None if they can.

    Nothing tells which of the labels is the wrong one, so no image of such an exam may be used.
    `exam` shows whether the other breast was imaged, if only some images were decoded.
    """
    for first, second in combinations(likenesses, 2):
        labels = sorted((first.image.label, second.image.label))
        if labels[0] != labels[1] and show_one_picture(first.cells, second.cells, LOSSY_TOLERANCE):
            reason = f"the exam's {labels[0]} and {labels[1]} are the same picture, so its labels are wrong"
            return Note(FileCode.SAME_PICTURE, reason)
    copies = originals_of_copies(likenesses)
    distinct = [likeness for likeness in likenesses if likeness.image not in copies]
    images = exam.images if exam else [likeness.image for likeness in likenesses]
    sides = {image.laterality for image in images} | {
        file.laterality for file in (exam.skipped if exam else ())
    }
    has_one_side = len(sides - {None}) == 1
    for kind in Kind:  # a unit may store its volumes the other way round than its 2D images
        of_kind = [likeness for likeness in distinct if likeness.image.kind == kind]
        if sign := next(_signs_of_mixed_sides(of_kind, has_one_side), None):
            remedy = "give each file's side in an image table"
            return Note(FileCode.MIXED_SIDES, f"both breasts seem to be labelled as one ({sign}); {remedy}")
    return None


def _signs_of_mixed_sides(likenesses: Sequence[Likeness], has_one_side: bool) -> Iterator[str]:
    """One mirrored image proves nothing, since films are scanned either way round."""
    hung = [likeness for likeness in likenesses if likeness.hung_as]
    as_usual = {one.image.label for one in hung if one.hung_as == one.image.laterality}
    as_other = {one.image.label for one in hung if one.hung_as != one.image.laterality}
    for label in sorted(as_usual & as_other):
        yield f"two {label} images face opposite ways"
    counts = Counter(likeness.image.view for likeness in likenesses)
    # So many repeats are believed only if a table or PatientOrientation confirms the side.
    is_vouched_for = all(
        image.identity.is_from_table or USUAL_ORIENTATIONS.get(image.patient_orientation) == image.laterality
        for image in (likeness.image for likeness in likenesses)
    )
    if has_one_side and all(counts[view] > 1 for view in View) and not is_vouched_for:
        yield f"the {likenesses[0].image.laterality.word} breast has both views twice, and the other has none"
    if all(one.image.is_dicom and one.image.kind != Kind.FILM for one in hung) and as_usual and as_other:
        if has_one_side:
            yield f"{min(as_usual)} and {min(as_other)} face opposite ways"
        for view in View:
            if as_other == {f"{side} {view}" for side in Laterality} and len(as_usual) == len(Laterality):
                yield f"each {view} image faces as the other breast does"
