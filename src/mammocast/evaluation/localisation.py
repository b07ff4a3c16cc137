"""Which cancers a model or a reader marked on the right side, or in the right quadrant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mammocast.cohort.outcome_columns import Place, cancer_places
from mammocast.evaluation.models import Model
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.results import Metric, noted
from mammocast.evaluation.sample import Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Flags
from mammocast.stats.localisation import Level, Locations, correctly_located


@dataclass(frozen=True, eq=False)
class PlacedCancers:
    """The exams on which localisation is judged at one level, such as the breast or the quadrant.

    `sample` holds the controls, and the cancers whose place is known at this level.
    """

    level: Level
    sample: Sample
    lesions: Sequence[Place]
    unplaced: int

    def located(self, marks: Sequence[Place], scores: Sequence[float] | None = None) -> Flags | str:
        """Flag the cancers that a mark locates, or return the reason why that cannot be told.

        With `scores`, only an exam's highest mark counts.
        """
        exams = set(self.sample.rows.tolist())
        kept = [at for at, mark in enumerate(marks) if mark.exam in exams]
        return attempt(
            correctly_located,
            self.sample.rows,
            self.sample.cancer,
            _locations(self.lesions),
            _locations([marks[at] for at in kept]),
            self.level,
            mark_scores=None if scores is None else [scores[at] for at in kept],
        )

    def _marks_of(self, model: Model) -> list[Place]:
        sides, quadrants = model.marks()
        return [Place(at, sides[at], quadrants[at]) for at in self.sample.rows[self.sample.cancer].tolist()]

    def _count_unnamed(self, marks: Sequence[Place]) -> int:
        return sum(not (mark.quadrant if self.level == "quadrant" else mark.side) for mark in marks)

    def located_by(self, model: Model) -> Flags | str:
        if self._count_unnamed(marks := self._marks_of(model)) == len(marks):
            return f"{model.name} names no {self.level} for any cancer, in a column marked_{self.level}"
        return self.located(marks)

    def with_caution(self, metric: Metric, model: Model) -> Metric:
        """Say that a model's sensitivity is a lower bound, if it left the place of some cancers open."""
        unnamed = self._count_unnamed(self._marks_of(model))
        if metric.value is None or not unnamed:
            return metric
        return noted(
            metric,
            f"the findings of {model.name} have no {self.level} in {unnamed:,} of "
            f"{counted(self.sample.cancers, 'cancers')}, which count as missed, so this may be too low",
        )

    @property
    def heading(self) -> str:
        lacking = f"; {self.unplaced:,} more have none recorded" if self.unplaced else ""
        return f"With the correct {self.level} ({self.sample.cancers:,} cancers{lacking})"


def _locations(places: Sequence[Place]) -> Locations:
    exams = np.array([place.exam for place in places], np.intp)
    return Locations(
        exams,
        np.array([one.side for one in places], object),
        np.array([one.quadrant for one in places], object),
    )


def placed_cancers(study: Study) -> list[PlacedCancers]:
    """One for each level that the outcomes record."""
    everyone = study.everyone
    cancers = set(everyone.rows[everyone.cancer].tolist())
    by_side = [place for place in cancer_places(study.outcomes) if place.exam in cancers]
    levels: dict[Level, list[Place]] = {"side": by_side, "quadrant": [one for one in by_side if one.quadrant]}
    found = []
    for level, lesions in levels.items():
        if lesions:
            sample = everyone.where(~everyone.cancer | np.isin(everyone.rows, [one.exam for one in lesions]))
            found.append(PlacedCancers(level, sample, lesions, everyone.cancers - sample.cancers))
    return found
