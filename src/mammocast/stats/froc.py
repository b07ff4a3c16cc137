"""Free-response ROC: the share of lesions found against false positives per image.

A higher score means a lesion. A finding is credited to at most one lesion, the nearest that it hits. Further
hits on a lesion are neither true nor false positives. Findings with tied scores enter the curve together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    Flags,
    Floats,
    Integers,
    as_non_negative,
    as_numbers,
    as_weights,
    common_length,
    optional_flags,
    positions_in,
    require,
    totals,
)
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError

FALSE_POSITIVE = -1
DUKE_SMALLEST_RADIUS_PIXELS = 100
DUKE_FALSE_POSITIVE_RATES = (1.0, 2.0, 3.0, 4.0)


@dataclass(frozen=True, eq=False)
class Boxes:
    """Each box's image, its corners as (x0, y0, x1, y1) in pixels and, in a volume, its central frame."""

    images: ArrayLike
    corners: ArrayLike
    frames: ArrayLike | None = None


@dataclass(frozen=True, eq=False)
class MatchedFindings:
    """Findings and lesions by the position of their image, and the lesion that each finding hits."""

    image_count: int
    lesion_images: Integers
    finding_images: Integers
    scores: Floats
    lesion_hit: Integers

    @property
    def has_lesion(self) -> Flags:
        return np.bincount(self.lesion_images, minlength=self.image_count) > 0


@dataclass(frozen=True, eq=False)
class FrocCurve:
    """One point for each distinct score, after the origin, whose threshold is infinite."""

    thresholds: Floats
    false_positives_per_image: Floats
    sensitivity: Floats

    def sensitivity_at(self, false_positives_per_image: ArrayLike) -> Floats:
        """Interpolated linearly, and level beyond the end of the curve."""
        rates = as_non_negative("false positives per image", false_positives_per_image, ndim=None)
        return np.asarray(np.interp(rates, self.false_positives_per_image, self.sensitivity))


class _PlacedBoxes:
    def __init__(self, boxes: Boxes, images: ArrayLike) -> None:
        self.images = positions_in("images", boxes.images, images)
        corners = as_numbers("corners", boxes.corners, ndim=2) if np.size(boxes.corners) else np.empty((0, 4))
        require(corners.shape[1] == 4, corners.shape[1], "corners must have 4 columns")
        common_length(images=self.images, corners=corners)
        self.centres, self.sizes = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
        require(self.sizes >= 0, corners[:, 2:], "x1 and y1 must not be less than x0 and y0")


def _match(
    image_count: int,
    lesions: _PlacedBoxes,
    findings: _PlacedBoxes,
    scores: ArrayLike,
    hits: Callable[[int, Integers, Floats], Flags],
) -> MatchedFindings:
    """Match findings to the lesions that they hit.

    `hits` takes a lesion, the findings on its image, and their centres' offsets from its centre.
    """
    values = as_numbers("scores", scores)
    count = common_length(findings=findings.images, scores=values)
    lesion_hit, nearest = np.full(count, FALSE_POSITIVE), np.full(count, np.inf)
    by_image = np.argsort(findings.images)
    starts = np.searchsorted(findings.images[by_image], np.arange(image_count + 1))
    for lesion, image in enumerate(lesions.images):
        rows = by_image[starts[image] : starts[image + 1]]
        offsets = findings.centres[rows] - lesions.centres[lesion]
        distances = np.hypot(*offsets.T)
        taken = hits(lesion, rows, offsets) & (distances < nearest[rows])
        lesion_hit[rows[taken]], nearest[rows[taken]] = lesion, distances[taken]
    return MatchedFindings(image_count, lesions.images, findings.images, values, lesion_hit)


def match_by_centre(images: ArrayLike, lesions: Boxes, findings: Boxes, scores: ArrayLike) -> MatchedFindings:
    """A finding hits a lesion whose box holds its centre, edge included. Frames are ignored.

    `images` lists every image, also those with neither a lesion nor a finding.
    """
    true, found = _PlacedBoxes(lesions, images), _PlacedBoxes(findings, images)

    def hits(lesion: int, _: Integers, offsets: Floats) -> Flags:
        return np.asarray((np.abs(offsets) <= true.sizes[lesion] / 2).all(axis=1))

    return _match(np.size(images), true, found, scores, hits)


def match_by_duke_rule(
    images: ArrayLike, frame_counts: ArrayLike, lesions: Boxes, findings: Boxes, scores: ArrayLike
) -> MatchedFindings:
    """The rule of the Duke BCS-DBT challenge (Konz 2023).

    A finding hits a lesion when their centres are within the larger of half the lesion's diagonal and 100
    pixels, and their frames are within a quarter of the volume's frames. Both limits are included.
    """
    true, found = _PlacedBoxes(lesions, images), _PlacedBoxes(findings, images)
    depths = as_numbers("frame_counts", frame_counts)
    require(depths >= 1, depths, "frame_counts must be at least 1")
    common_length(images=np.asarray(images), frame_counts=depths)

    def frames_of(boxes: Boxes, placed: _PlacedBoxes) -> Floats:
        if boxes.frames is None:
            raise InvalidInputError("the Duke rule needs the frame of every box; found None")
        frames = as_non_negative("frames", boxes.frames)
        common_length(boxes=placed.images, frames=frames)
        require(frames <= depths[placed.images], frames, "frames must lie inside their volume")
        return frames

    true_frames, found_frames = frames_of(lesions, true), frames_of(findings, found)
    radii = np.maximum(np.hypot(*true.sizes.T) / 2, DUKE_SMALLEST_RADIUS_PIXELS)

    def hits(lesion: int, rows: Integers, offsets: Floats) -> Flags:
        near_frame = np.abs(found_frames[rows] - true_frames[lesion]) <= depths[true.images[lesion]] / 4
        return np.asarray(near_frame & (np.hypot(*offsets.T) <= radii[lesion]))

    return _match(len(depths), true, found, scores, hits)


def _curve_of_weights(matched: MatchedFindings) -> Callable[[Floats], FrocCurve]:
    levels, level_of_finding = np.unique(matched.scores, return_inverse=True)
    thresholds, steps = np.append(np.inf, levels[::-1]), len(levels) - level_of_finding
    false = matched.lesion_hit == FALSE_POSITIVE
    never = len(thresholds)
    step_of_lesion = np.full(len(matched.lesion_images), never)
    np.minimum.at(step_of_lesion, matched.lesion_hit[~false], steps[~false])
    false_steps, false_images = steps[false], matched.finding_images[false]

    def curve(weights: Floats) -> FrocCurve:
        found = totals(step_of_lesion, weights[matched.lesion_images], never + 1).cumsum()
        if found[-1] == 0:
            raise UndefinedStatisticError("there are no lesions")
        false_positives = totals(false_steps, weights[false_images], never).cumsum()
        return FrocCurve(thresholds, false_positives / weights.sum(), found[:-1] / found[-1])

    return curve


def froc_curve(
    matched: MatchedFindings, *, among: ArrayLike | None = None, weights: ArrayLike | None = None
) -> FrocCurve:
    """The curve over every image, or over those flagged in `among`. `weights` has one for each image."""
    used = optional_flags("among", among, matched.image_count)
    return _curve_of_weights(matched)(used * as_weights(weights, matched.image_count))


def froc_statistic(
    matched: MatchedFindings, false_positives_per_image: Sequence[float], *, among: ArrayLike | None = None
) -> Statistic:
    """The mean sensitivity at these rates of false positives. Its rows are the images."""
    rates = as_non_negative("false_positives_per_image", false_positives_per_image)
    require(len(rates) > 0, len(rates), "there must be at least one rate of false positives")
    curve, used = _curve_of_weights(matched), optional_flags("among", among, matched.image_count)
    return Statistic(
        lambda weights: float(curve(weights * used).sensitivity_at(rates).mean()), len(used), int(used.sum())
    )


def duke_statistic(matched: MatchedFindings) -> Statistic:
    """The Duke score: mean sensitivity at 1, 2, 3 and 4 false positives per volume with a lesion."""
    return froc_statistic(matched, DUKE_FALSE_POSITIVE_RATES, among=matched.has_lesion)
