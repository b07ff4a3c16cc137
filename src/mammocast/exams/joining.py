"""Joining the studies that are one exam, as when each breast was stored under a study UID of its own."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain, groupby, islice

from mammocast.exams.codes import FileCode
from mammocast.exams.evidence import differ_in, is_placeholder, may_be_one_woman
from mammocast.exams.exam import Identity
from mammocast.exams.parts import MAX_EXAM_FILES, Part, repeat_a_whole_exam, repeated_views
from mammocast.exams.volumes import grouped
from mammocast.notes import Note

_MAX_STUDIES_A_DAY = 32
_HALF_AN_EXAM = Note(
    FileCode.MIXED_EXAMS,
    "its study shows one breast, and another study of that day may show the other; "
    "name each file's exam in an image table",
)


def visit_of(who: Identity, reused_accessions: Container[str] = ()) -> tuple[date, str]:
    """The day, and the accession number if it can be trusted to name one visit."""
    is_trusted = not is_placeholder(who.accession_number) and who.accession_number not in reused_accessions
    return who.exam_date or date.min, who.accession_number if is_trusted else ""


def join_studies(
    parts: Iterable[Part], reused_accessions: Container[str], *, is_one_woman: bool
) -> Iterator[Part]:
    """Join the parts of one patient id, which are sorted by `visit_of`.

    Studies with one accession number and day are one exam. Without an accession number, a woman's studies
    of one day are one exam if no view is in two of them.
    """

    def accession(part: Part) -> str:
        return visit_of(part.identity, reused_accessions)[1]

    for day, of_the_day in groupby(parts, lambda part: part.identity.exam_date):
        joined = chain.from_iterable(
            _joined_by_accession(same) if number else same for number, same in groupby(of_the_day, accession)
        )
        few = list(islice(joined, _MAX_STUDIES_A_DAY + 1))
        if day and is_one_woman and 1 < len(few) <= _MAX_STUDIES_A_DAY:
            few = [Part.merged(few)] if _complete_each_other(few) else _without_lone_halves(few)
        yield from chain(few, joined)


def _joined_by_accession(same: Iterator[Part]) -> Iterator[Part]:
    parts = list(islice(same, MAX_EXAM_FILES // 4))
    if len(parts) > 1 and not _are_one_visit(parts):
        women = grouped(parts, lambda part: _woman(part.identity))
        parts = [part for hers in women for part in ([Part.merged(hers)] if _are_one_visit(hers) else hers)]
        yield from chain(_without_lone_halves(parts), same)
    else:
        yield from chain([Part.merged(parts)], same)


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


def _without_lone_halves(parts: list[Part]) -> list[Part]:
    """Refuse studies of one breast that could not be joined, since one breast must not stand for two."""
    halves = [part for part in parts if len(part.sides) == 1 and not part.identity.is_from_table]

    def has_other_half(part: Part) -> bool:
        return any(other.sides != part.sides and _may_be_one_visit([part, other]) for other in halves)

    return [
        replace(part, refusal=_HALF_AN_EXAM) if part in halves and has_other_half(part) else part
        for part in parts
    ]
