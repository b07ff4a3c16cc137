"""Deciding from two positions whether they are one lesion's.

`recipes/measure_links.py --fit` gives the constants, from the true boxes of CBIS-DDSM's training patients.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mammocast.exams.anatomy.places import Position
from mammocast.exams.anatomy.quadrants import height

# The difference between the inverse covariances of `differences` for one lesion and for two unrelated ones.
MISMATCH = np.array(
    [[62.1, 10.7, -0.6, -0.2], [10.7, 28.2, -4.6, -1.5], [-0.6, -4.6, 20.2, 1.3], [-0.2, -1.5, 1.3, 5.2]]
)
# Three quarters of true pairs have a mismatch below this.
USUAL_MISMATCH = 2.99

# A pair is linked if it is this many times as likely as all else: no partner, or any of the rivals.
_MIN_ODDS = 3
# A detector's best box in an image is often no lesion at all, unless it is marked.
_ODDS_IF_MARKED = 3
# Above this, under 90% of links are right among rivals in training patients (`measure_links.py --crowded`).
_ODDS_OF_SECOND_LESION = 0.5
_MIN_OVERLAP = 0.25
_USUAL_OBLIQUITY = math.radians(50)


def differences(cc: Position, mlo: Position) -> tuple[float, float, float, float]:
    """How the views differ in what both should keep: depth behind the nipple, distance from it, and size.

    The fourth number is the height above the nipple at which the pair would lie, which is seldom great.
    """
    mlo = mlo.in_units_of(cc)
    distances = math.hypot(mlo.behind, mlo.across) - math.hypot(cc.behind, cc.across)
    return mlo.behind - cc.behind, distances, math.log(mlo.size / cc.size), height(cc, mlo, _USUAL_OBLIQUITY)


def pairs_across_views(
    cc: Sequence[tuple[Position, float, bool]], mlo: Sequence[tuple[Position, float, bool]]
) -> Iterator[tuple[int, int]]:
    """The indices of the pairs to link, given each finding's position, score and whether it is marked."""
    if not cc or not mlo:
        return
    apart = np.array([[differences(one, other) for other, *_ in mlo] for one, *_ in cc])
    mismatches = np.einsum("ijk,kl,ijl->ij", apart, MISMATCH, apart)
    odds = _MIN_ODDS * np.exp((USUAL_MISMATCH - mismatches) / 2)
    odds *= [[_ODDS_IF_MARKED if one or other else 1 for *_, other in mlo] for *_, one in cc]
    # Most breasts have one lesion at most, and among many boxes some pair will fit by chance.
    odds *= np.outer(*(_shares([score for _, score, _ in view]) for view in (cc, mlo)))
    # Weigh every account of the breast with no pair, one pair, or two that have no finding in common.
    seconds = _ODDS_OF_SECOND_LESION * (
        odds.sum() - odds.sum(axis=0) - odds.sum(axis=1, keepdims=True) + odds
    )
    with_pair, in_all = odds * (1 + seconds), 1 + (odds * (1 + seconds / 2)).sum()
    is_linked = with_pair >= _MIN_ODDS * (in_all - with_pair)
    yield from ((row, column) for row, column in np.argwhere(is_linked).tolist())


def _shares(scores: Sequence[float]) -> NDArray[np.float64]:
    """Scores as shares of their sum, which puts all detectors on one scale."""
    positive = np.array(scores) + 1e-9
    return positive / positive.sum()


def pairs_within_view(
    first: Sequence[Position | None], second: Sequence[Position | None]
) -> Iterator[tuple[int, int]]:
    """The indices of the boxes in two images of one view that overlap each other, and no third box."""
    if not first or not second:
        return
    meet = np.array([[_overlap(one, other) >= _MIN_OVERLAP for other in second] for one in first])
    alone = (meet.sum(axis=0) == 1) & (meet.sum(axis=1, keepdims=True) == 1)
    yield from ((row, column) for row, column in np.argwhere(meet & alone).tolist())


def _overlap(one: Position | None, other: Position | None) -> float:
    """The area that two boxes share, as a share of the area that they cover."""
    if not (one and other):
        return 0
    corners = np.reshape([one.edges, other.edges], (2, 2, 2))
    shared = (corners[:, 1].min(axis=0) - corners[:, 0].max(axis=0)).clip(0).prod()
    return float(shared / max((corners[:, 1] - corners[:, 0]).prod(axis=1).sum() - shared, 1e-9))
