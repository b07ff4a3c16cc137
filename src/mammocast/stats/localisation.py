"""Whether a reader or a model marked a cancer on the right side, or in the right quadrant (Lotter 2021)."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Flags, as_flags, as_numbers, common_length, positions_in, require
from mammocast.stats.estimate import UndefinedStatisticError

Level = Literal["side", "quadrant"]
SIDES = ("L", "R")
QUADRANTS = ("upper_outer", "upper_inner", "lower_outer", "lower_inner", "central")


@dataclass(frozen=True, eq=False)
class Locations:
    """One row for each lesion or mark. A side or quadrant that was not recorded is None."""

    exams: ArrayLike
    sides: ArrayLike
    quadrants: ArrayLike | None = None


def _as_words(name: str, values: ArrayLike, allowed: tuple[str, ...]) -> list[str | None]:
    # A fixed vocabulary: two spellings of one place would silently count as a miss.
    words = np.asarray(values, dtype=object)
    require([word is None or word in allowed for word in words], words, f"{name} must be in {allowed}")
    return list(words)


def _places(locations: Locations, exams: ArrayLike, level: Level) -> list[tuple[int, tuple[str | None, ...]]]:
    rows = positions_in("exams", locations.exams, exams)
    columns = {"sides": _as_words("sides", locations.sides, SIDES)}
    if level == "quadrant":
        quadrants = np.full(len(rows), None) if locations.quadrants is None else locations.quadrants
        columns["quadrants"] = _as_words("quadrants", quadrants, QUADRANTS)
    common_length(exams=rows, **columns)
    return list(zip(rows.tolist(), zip(*columns.values(), strict=True), strict=True))


def correctly_located(
    exams: ArrayLike,
    labels: ArrayLike,
    lesions: Locations,
    marks: Locations,
    level: Level,
    *,
    mark_scores: ArrayLike | None = None,
) -> Flags:
    """For each exam, whether a mark lies on any of its malignant lesions. Pass the result on as `located`.

    With `mark_scores`, only an exam's highest-scoring mark counts, as in the paper's main analysis; of tied
    marks, the first listed. Without, any mark counts. A mark whose place was not recorded is a miss. A
    quadrant is right only on the right side.
    """
    require(level in ("side", "quadrant"), level, "level must be 'side' or 'quadrant'")
    cancer = as_flags("labels", labels)
    common_length(labels=cancer, exams=np.asarray(exams))
    true_places = defaultdict(set)
    for row, place in _places(lesions, exams, level):
        if None not in place:
            true_places[row].add(place)
    if unplaced := sum(row not in true_places for row in np.flatnonzero(cancer).tolist()):
        raise UndefinedStatisticError(f"{unplaced} of {cancer.sum()} cancers have no recorded {level}")

    marked = _places(marks, exams, level)
    if marked and all(None in place for _, place in marked):
        raise UndefinedStatisticError(f"no mark has a recorded {level}")
    if mark_scores is not None:
        scores = as_numbers("mark_scores", mark_scores)
        common_length(marks=marked, mark_scores=scores)
        best_last = np.argsort(-scores, kind="stable")[::-1]
        marked = list(dict(marked[index] for index in best_last).items())
    located = np.zeros_like(cancer)
    located[[row for row, place in marked if place in true_places[row]]] = True
    return located & cancer
