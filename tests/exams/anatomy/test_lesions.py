"""Linking and quadrants, from positions that are given exactly."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammocast.exams.anatomy.lesions import linked
from mammocast.exams.anatomy.places import Half, Landmarks, Place, Position
from mammocast.exams.anatomy.quadrants import quadrant
from mammocast.exams.exam import Kind, Laterality, View
from mammocast.exams.results import Box, Finding, ImageResult
from mammocast.phantom.lesions import Site


def finding(behind, across=0.0, score=0.9, size=0.1, **position):
    edges = (behind - size / 2, across - size / 2, behind + size / 2, across + size / 2)
    at = Position(behind, across, size, 0.05, edges=edges, **position)
    return Finding(Box(0, 0, 9, 9), 1, score, score > 0.5, position=at)


def image(label, *findings, kind=Kind.SYNTHETIC, is_upside_down=False):
    side, view = label.split()
    header = SimpleNamespace(laterality=Laterality(side), view=View(view), kind=kind)
    return ImageResult(header, findings=findings, landmarks=Landmarks(is_upside_down=is_upside_down))


def numbers(*images):
    return [[one.lesion for one in result.findings] for result in linked(images)]


def test_two_lesions_are_paired_by_depth_and_numbered_by_score():
    cc, mlo = (finding(0.2), finding(0.7, score=0.8)), (finding(0.7, score=0.95), finding(0.2))
    assert numbers(image("L CC", *cc), image("L MLO", *mlo)) == [[2, 1], [1, 2]]


@pytest.mark.parametrize(
    "other",
    [
        image("L MLO", finding(0.8)),
        image("L MLO", finding(0.4, size=0.25)),
        image("R MLO", finding(0.4)),
        image("L MLO", finding(0.4, 0.1), finding(0.42, -0.1)),
        image("L MLO", finding(0.4, nipple_is_sure=False)),
        image("L MLO", finding(0.4, unit_mm=200)),
        image("L MLO", Finding(Box(0, 0, 9, 9), 1, 0.9, True)),
    ],
    ids=["deeper", "larger", "other breast", "a rival", "doubtful nipple", "in millimetres", "no nipple"],
)
def test_what_does_not_fit_or_is_unsure_is_not_linked(other):
    cc = image("L CC", finding(0.4, unit_mm=100))
    assert numbers(cc, image("L MLO", finding(0.4))) == [[1], [1]]
    own, others = numbers(cc, other)
    assert not set(own) & set(others)
    assert not any(
        one.in_both_views or one.quadrant for result in linked([cc, other]) for one in result.findings
    )


def test_a_volume_and_its_synthetic_image_are_no_rivals_and_share_the_quadrant():
    volume = image("R CC", finding(0.4, 0.2, top_is_known=False), finding(0.9, score=0.6))
    results = linked([volume, image("R CC", finding(0.41, 0.21)), image("R MLO", finding(0.4, 0.3))])
    found = [[(one.lesion, one.quadrant) for one in result.findings] for result in results]
    assert found == [[(1, "upper_outer"), (2, None)], [(1, "upper_outer")], [(1, "upper_outer")]]


def test_volumes_that_are_stored_upside_down_cast_no_doubt_on_their_synthetic_images():
    results = linked(
        [
            image("L CC", finding(0.4, -0.2, top_is_known=False), kind=Kind.TOMOSYNTHESIS),
            image("L MLO", finding(0.4, 0.3), kind=Kind.TOMOSYNTHESIS, is_upside_down=True),
            image("L CC", finding(0.4, 0.2)),
            image("L MLO", finding(0.4, 0.3)),
        ]
    )
    assert {(one.lesion, one.quadrant) for result in results for one in result.findings} == {
        (1, "upper_outer")
    }


def test_an_upside_down_view_of_the_other_breast_costs_the_quadrant_but_not_the_link():
    other = image("R MLO", is_upside_down=True)
    cc, *_ = linked([image("L CC", finding(0.4, 0.5)), image("L MLO", finding(0.4, 0.5)), other])
    assert (cc.findings[0].in_both_views, cc.findings[0].quadrant) == (True, None)


def test_among_many_boxes_one_pair_that_fits_is_taken_for_chance_unless_its_scores_stand_out():
    def is_linked(score):
        cc = image(
            "L CC", finding(0.2), *(finding(depth, score=score, size=0.02) for depth in (0.5, 0.7, 0.9))
        )
        mlo = image(
            "L MLO", finding(0.2), *(finding(depth, score=score, size=0.3) for depth in (0.5, 0.7, 0.9))
        )
        return linked([cc, mlo])[0].findings[0].in_both_views

    assert (is_linked(0.9), is_linked(0.2)) == (False, True)


def test_a_finding_without_a_position_does_not_shift_the_links_of_the_others():
    whole = Finding(Box(0, 0, 9, 9), 1, 0.99, True)
    assert numbers(image("L CC", whole, finding(0.4)), image("L CC", finding(0.4))) == [[1, 2], [2]]


def test_a_box_over_two_findings_at_different_depths_is_linked_to_neither():
    assert numbers(image("L CC", finding(0.4), finding(0.41)), image("L CC", finding(0.4))) == [[1, 2], [3]]


def test_a_lower_outer_lesion_is_lower_although_the_mlo_view_shows_it_above_the_nipple():
    seen = finding(0.4, 0.1)
    seen = Finding(seen.box, 1, 0.9, True, Place(half=Half.UPPER), position=seen.position)
    (mlo,) = linked([image("L CC", finding(0.4, 0.35)), image("L MLO", seen)])[1].findings
    assert (mlo.quadrant, mlo.place.half) == ("lower_outer", "lower")


@given(st.floats(-60, 60), st.floats(-60, 60), st.floats(40, 60))
def test_a_quadrant_is_right_at_any_obliquity_and_missing_only_near_a_border(outwards, upwards, obliquity):
    site = Site(outwards, upwards, obliquity)
    named = quadrant(*(finding(0.4, site.across_mm(view) / 120).position for view in View))
    if site.quadrant != "central":
        assert named in (site.quadrant, None)
    if abs(outwards) > 13 and abs(upwards) > 10 + 0.45 * abs(outwards):
        assert named == site.quadrant


def test_a_lesion_behind_the_nipple_is_central():
    assert quadrant(finding(0.1, 0.03).position, finding(0.1, -0.02).position) == "central"
