"""Whether the breasts that a model scored may stand for the whole exam."""

from collections.abc import Collection
from typing import Any

from mammocast.exams.exam import Laterality
from mammocast.models.codes import ModelCode
from mammocast.models.interface import PreparedExam
from mammocast.notes import Note


def why_no_exam_score(exam: PreparedExam[Any], scored_sides: Collection[Laterality]) -> str | None:
    """Say why the exam must have no number, or return None. One breast must not stand for two."""
    unscored = [*exam.exam.skipped, *exam.refused_files]
    if not scored_sides:
        return f"no image could be scored ({min(file.reason for file in unscored)})"
    for side in set(Laterality) - set(scored_sides):
        if reasons := [file.reason for file in unscored if file.laterality == side]:
            return f"no image of the {side.word} breast could be scored ({min(reasons)})"
        if exam.exam.beside_unreadable_file or any(file.laterality is None for file in unscored):
            return f"a file that could not be read may show the {side.word} breast"
    return None


def one_breast_notes(scored_sides: Collection[Laterality]) -> list[Note]:
    """The note for an exam that only ever had one breast, or nothing."""
    if len(scored_sides) != 1:
        return []
    return [Note(ModelCode.ONE_BREAST, f"only the {min(scored_sides).word} breast was imaged")]
