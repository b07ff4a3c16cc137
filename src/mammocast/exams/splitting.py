"""Keeping apart the women and visits whose files carry one patient id and one exam id."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, groupby, islice
from operator import itemgetter

from mammocast.exams.evidence import differ_in, may_be_one_woman
from mammocast.exams.exam import STANDARD_LABELS, Identity
from mammocast.exams.parts import MAX_EXAM_FILES, File, Part, repeat_a_whole_exam, repeated_views, too_many

Evidence = tuple[str, ...]

# A study whose files disagree in more ways than this is a whole export, and none of its parts are merged.
_MAX_PARTS_COMPARED = 32
# These may differ within an exam by a slip, but they differ too where two exams were mixed.
_WEAK_EVIDENCE = ("accession_number", "exam_date", "age_years", "name_digest")


def evidence_of(who: Identity) -> Evidence:
    """Everything in a header, besides the exam's id, that could set two exams apart."""
    facts = (*(getattr(who, name) for name in _WEAK_EVIDENCE), who.birth_date, who.sex, who.visit_marks)
    return who.patient_id, *(str(fact or "") for fact in facts)


def split_study(files: Iterable[tuple[Evidence, File]]) -> Iterator[Part]:
    """Divide one study's files, sorted by their evidence, into parts that are each one woman's visit."""
    parts = (part for _, alike in groupby(files, itemgetter(0)) for part in _bounded(alike))
    first = list(islice(parts, _MAX_PARTS_COMPARED + 1))
    if len(first) <= _MAX_PARTS_COMPARED:
        first = _reunited(first)
    if len(first) == 1:
        yield first[0]
    else:
        for part in chain(first, parts):
            yield replace(part, shared_ids=frozenset([part.identity.exam_id]))


def _bounded(alike: Iterable[tuple[Evidence, File]]) -> Iterator[Part]:
    """One part, unless there are more files than an exam can have. Those are refused a batch at a time."""
    files = (file for _, file in alike)
    refusal = None
    while batch := tuple(islice(files, MAX_EXAM_FILES + 1)):
        if len(batch) > MAX_EXAM_FILES:
            refusal = too_many(f"{MAX_EXAM_FILES:,} files")
        yield Part(batch, refusal=refusal)


def _reunited(parts: list[Part]) -> list[Part]:
    """Merge the parts that only lack each other's values, and then all of them if they make one exam."""
    if len(parts) == 1:
        return parts
    merged: list[Part] = []
    for part in sorted(parts, key=lambda part: -sum(map(bool, evidence_of(part.identity)))):
        homes = [at for at, home in enumerate(merged) if _agree(home, part)]
        if len(homes) == 1:
            merged[homes[0]] = Part.merged([merged[homes[0]], part])
        else:
            merged.append(part)
    return [Part.merged(merged)] if len(merged) == 1 or _are_one_exam(merged) else merged


def _agree(*pair: Part) -> bool:
    identities = [who for part in pair for who in part.identities]
    return (
        may_be_one_woman(identities)
        and not differ_in(identities, *_WEAK_EVIDENCE)
        and not repeat_a_whole_exam(pair)
    )


def _are_one_exam(parts: Sequence[Part]) -> bool:
    """Whether parts that disagree in weak evidence complete each other, rather than repeat each other."""
    identities = [part.identity for part in parts]
    if not may_be_one_woman(identities):
        return False
    if all(who.is_from_table for who in identities):
        return not repeat_a_whole_exam(parts)
    days = [who.exam_date for who in identities if who.exam_date]
    spans_one_night = all(abs((first - second).days) <= 1 for first, second in combinations(days, 2))
    # Values that an anonymiser drew afresh for every file say nothing against a repeated view.
    are_arbitrary = len(parts) > len(STANDARD_LABELS) and all(len(part.files) == 1 for part in parts)
    return spans_one_night and not (repeat_a_whole_exam(parts) if are_arbitrary else repeated_views(parts))
