"""What `predict` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from mammocast.exams.exam import Skipped
from mammocast.exams.results import ExamResult
from mammocast.models.card import ModelCard


@dataclass(frozen=True)
class Predictions:
    """The results of scoring a cohort. Every input file is in one exam's `images`, or in `skipped`.

    Attributes:
        exams: A result for each exam, ordered by patient and exam id.
        skipped: The files that no model used, each with its reason.
        cards: The cards of the models that were run.
        warnings: What the user should know of the run as a whole.
        reused: How many exams kept the result that an earlier run had left in the output folder.
    """

    exams: Sequence[ExamResult]
    skipped: Sequence[Skipped]
    cards: tuple[ModelCard, ...]
    warnings: tuple[str, ...]
    reused: int = 0
