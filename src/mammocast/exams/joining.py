"""Joining the studies that are one exam, as when each breast was stored under a study UID of its own."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain, filterfalse, groupby, islice

from mammocast.exams.codes import FileCode
from mammocast.exams.evidence import differ_in, is_placeholder, may_be_one_woman
from mammocast.exams.exam import Identity
from mammocast.exams.parts import Part, repeat_a_whole_exam, repeated_views
from mammocast.exams.volumes import grouped
from mammocast.notes import Note

_MAX_STUDIES_A_DAY = 32
# An anonymiser may have made a study of every slice.
_MAX_STUDIES_A_VISIT = 1000
_HALF_AN_EXAM = Note(
    FileCode.MIXED_EXAMS,
    "its study shows one breast, and another study of that day may show the other; "
    "name each file's exam in an image table",
)


def visit_of(who: Identity, reused_accessions: Container[str] = ()) -> tuple[date, str]:
    """The day, and the accession number if it can be trusted to name one visit."""
    number = who.accession_number
    is_trusted = not is_placeholder(number.strip("0")) and number not in reused_accessions
    return who.exam_date or date.min, number if is_trusted else ""


def join_studies(
    parts: Iterable[Part], reused_accessions: Container[str], *, is_one_woman: bool
) -> Iterator[Part]:
    """Join the parts of one patient id, which are sorted by `visit_of`.

    Studies with one accession number and day are one exam. Without an accession number, a woman's studies
    of one day are one exam if no view is in two of them.
    """

    def accession(part: Part) -> str:
        return visit_of(part.identity, reused_accessions)[1]

    for _, of_the_day in groupby(parts, lambda part: part.identity.exam_date):
        joined = chain.from_iterable(
            _joined_by_accession(same) if number else same for number, same in groupby(of_the_day, accession)
        )
        few = list(islice(joined, _MAX_STUDIES_A_DAY + 1))
        if 1 < len(few) <= _MAX_STUDIES_A_DAY:
            few = _joined_by_day(few, is_one_woman)
        yield from chain(few, joined)


def _joined_by_accession(same: Iterator[Part]) -> Iterable[Part]:
    parts = list(islice(same, _MAX_STUDIES_A_VISIT + 1))
    if len(parts) > _MAX_STUDIES_A_VISIT:
        return (_refused(part) if _is_half(part) else part for part in chain(parts, same))
    if len(parts) == 1 or _are_one_visit(parts):
        return [Part.merged(parts)]
    women = grouped(parts, lambda part: _woman(part.identity))
    return _without_lone_halves([part for hers in women for part in _merged_if(_are_one_visit, hers)])


def _joined_by_day(parts: list[Part], is_one_woman: bool) -> list[Part]:
    """Where the patient id is not one woman's, only a birth date says that two studies are hers."""
    joined = []
    for hers in [parts] if is_one_woman else grouped(parts, lambda part: _woman(part.identity)):
        who = hers[0].identity
        if not (who.exam_date and (is_one_woman or who.birth_date)):
            joined += hers
        elif _complete_each_other(hers):
            joined.append(Part.merged(hers))
        else:
            joined += _merged_if(_complete_each_other, [*filter(_is_half, hers)])
            joined += filterfalse(_is_half, hers)
    # Without any patient id, nothing suggests that two images of one day belong together.
    return _without_lone_halves(joined) if parts[0].identity.patient_id else joined


def _merged_if(belong_together: Callable[[Sequence[Part]], bool], parts: list[Part]) -> list[Part]:
    return [Part.merged(parts)] if len(parts) > 1 and belong_together(parts) else parts


def _woman(who: Identity) -> object:
    return who.birth_date, who.age_years, who.sex, who.name_digest


def _are_one_visit(parts: Sequence[Part]) -> bool:
    return _are_one_womans(parts) and not repeat_a_whole_exam(parts)


def _are_one_womans(parts: Sequence[Part]) -> bool:
    """Ids may be constant in a whole export, so here a difference of name or of a year in age counts too."""
    identities = [part.identity for part in parts]
    return may_be_one_woman(identities) and not differ_in(identities, "age_years", "name_digest")


def _may_be_one_visit(parts: Sequence[Part]) -> bool:
    identities = [part.identity for part in parts]
    return _are_one_womans(parts) and not differ_in(identities, "accession_number")


def _complete_each_other(parts: Sequence[Part]) -> bool:
    if not _may_be_one_visit(parts) or any(part.identity.is_from_table or part.refusal for part in parts):
        return False
    # A volume of a view that another study has in 2D may be a later work-up, and no part of the screen.
    slots = set().union(*(part.slots for part in parts))
    is_in_one_study = (
        any(part.slots >= {slot for slot in slots if slot[0] == label} for part in parts)
        for label, _ in slots
    )
    return all(is_in_one_study) and not repeated_views(parts)


def _is_half(part: Part) -> bool:
    return len(part.sides) == 1


def _refused(half: Part) -> Part:
    return replace(half, refusal=_HALF_AN_EXAM)


def _without_lone_halves(parts: list[Part]) -> list[Part]:
    """Refuse studies of one breast that could not be joined, since one breast must not stand for two.

    An image table that lists the breasts as two exams is taken at its word.
    """
    halves = [part for part in parts if _is_half(part) and not part.identity.is_from_table]

    def has_other_half(part: Part) -> bool:
        return any(other.sides != part.sides and _may_be_one_visit([part, other]) for other in halves)

    return [
        _refused(part)
        if _is_half(part) and not part.identity.is_from_table and has_other_half(part)
        else part
        for part in parts
    ]
