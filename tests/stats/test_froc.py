import numpy as np
import pytest

from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.froc import (
    Boxes,
    duke_statistic,
    froc_curve,
    froc_statistic,
    match_by_centre,
    match_by_duke_rule,
)


def box(x, y, width=20, height=20):
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


@pytest.mark.parametrize(
    ("lesion_size", "offset", "frame", "hit"),
    [
        ((20, 20), (60, 80), 20, True),
        ((20, 20), (61, 80), 20, False),
        ((300, 400), (0, 250), 20, True),
        ((300, 400), (0, 251), 20, False),
        ((20, 20), (0, 0), 30, True),
        ((20, 20), (0, 0), 31, False),
        ((20, 20), (0, 0), 9, False),
    ],
    ids=["100 px", "past 100 px", "half diagonal", "past it", "quarter depth", "too deep", "too shallow"],
)
def test_duke_hit_rule(lesion_size, offset, frame, hit):
    lesions = Boxes(["b"], [box(500, 500, *lesion_size)], [20])
    findings = Boxes(["b"], [box(500 + offset[0], 500 + offset[1])], [frame])
    assert (match_by_duke_rule(["a", "b"], [400, 40], lesions, findings, [1]).lesion_hit[0] == 0) == hit


@pytest.fixture
def matched():
    lesions = Boxes(["a", "a", "b"], [box(100, 100), box(900, 900), box(100, 100)], [5, 5, 5])
    findings = [
        ("a", 100, 0.9),
        ("a", 105, 0.8),  # the same lesion again
        ("clear", 100, 0.7),
        ("b", 500, 0.6),
        *[("a", 500, 0.5)] * 4,
        ("b", 100, 0.5),
    ]
    images, places, scores = zip(*findings, strict=True)
    boxes = Boxes(images, [box(place, place) for place in places], [5] * len(places))
    return match_by_duke_rule(["a", "b", "clear", "empty"], [10] * 4, lesions, boxes, scores)


def test_curve_ignores_repeat_hits_and_counts_every_image(matched):
    curve = froc_curve(matched)
    assert curve.false_positives_per_image.tolist() == [0, 0, 0, 0.25, 0.5, 1.5]
    assert curve.sensitivity == pytest.approx(np.array([0, 1, 1, 1, 1, 2]) / 3)
    assert curve.sensitivity_at([0, 1, 9]) == pytest.approx([1 / 3, 1 / 2, 2 / 3])


def test_duke_score_interpolates_over_volumes_with_a_lesion(matched):
    # On those two volumes the curve climbs from 1/3 at 0.5 false positives to 2/3 at 2.5.
    score = duke_statistic(matched)
    assert (score.value(), score.n) == (pytest.approx(np.mean([1.25, 1.75, 2, 2]) / 3), 2)


def test_a_resample_weights_lesions_and_false_positives_by_image(matched):
    # Image b twice and the empty one twice: the curve climbs from 0 to 1 at 0.5 false positives.
    weights = np.array([0.0, 2, 0, 2])
    assert [froc_statistic(matched, [rate]).weighted(weights) for rate in (0.49, 0.5)] == [0, 1]


def test_a_finding_is_credited_to_the_nearest_lesion_only():
    lesions = Boxes(["a", "a"], [box(50, 50, 100, 100), box(70, 50, 100, 100)])
    findings = Boxes(["a"] * 4, [box(65, 50), box(55, 50), box(0, 100), box(50, 101)])
    assert match_by_centre(["a"], lesions, findings, [4, 3, 2, 1]).lesion_hit.tolist() == [1, 0, 0, -1]


def test_no_findings_give_zero_and_no_lesions_are_undefined():
    one, none = Boxes(["a"], [box(50, 50)]), Boxes([], [])
    assert froc_statistic(match_by_centre(["a"], one, none, []), [1]).value() == 0
    with pytest.raises(UndefinedStatisticError, match="no lesions"):
        froc_curve(match_by_centre(["a"], none, one, [1]))


@pytest.mark.parametrize(
    ("findings", "message"),
    [
        (Boxes(["z"], [box(50, 50)], [1]), "found 'z'"),
        (Boxes(["a"], [[50, 60, 20, 20]], [1]), "must not be less than x0 and y0; found 20"),
        (Boxes(["a"], [box(50, 50)], [11]), "inside their volume; found 11"),
        (Boxes(["a"], [box(50, 50)]), "needs the frame"),
    ],
)
def test_invalid_boxes_are_named(findings, message):
    with pytest.raises(InvalidInputError, match=message):
        match_by_duke_rule(["a"], [10], Boxes(["a"], [box(50, 50)], [1]), findings, [1])
