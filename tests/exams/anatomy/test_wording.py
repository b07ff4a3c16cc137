from dataclasses import replace
from types import SimpleNamespace

import pytest

from mammocast.exams.anatomy.places import Half, Place, Quadrant
from mammocast.exams.anatomy.wording import describe
from mammocast.exams.exam import Laterality, View
from mammocast.exams.results import Box, Finding

BARE = Finding(Box(0, 0, 9, 9), 1, 0.5, True)


@pytest.mark.parametrize(
    ("known", "words"),
    [
        ({}, "left"),
        ({"place": Place(half=Half.LOWER)}, "left, lower on MLO"),
        ({"place": Place(0.3, 0.2)}, "left, 1 mm, 0 mm from the nipple"),
        (
            {"place": Place(14.2, 51.8, Half.UPPER), "quadrant": Quadrant.UPPER_OUTER, "in_both_views": True},
            "left, upper outer, 14 mm, 52 mm from the nipple, in both views",
        ),
    ],
)
def test_a_finding_is_worded_with_only_what_is_known(known, words):
    assert (
        describe(replace(BARE, **known), SimpleNamespace(laterality=Laterality.LEFT, view=View.MLO)) == words
    )
