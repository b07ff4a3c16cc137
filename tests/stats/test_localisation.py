import pytest

from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.localisation import Locations, correctly_located

EXAMS, LABELS = ["two lesions", "other side", "second mark", "unmarked", "healthy"], [1, 1, 1, 1, 0]
LESIONS = Locations(
    ["two lesions", "two lesions", "other side", "second mark", "unmarked"],
    ["L", "R", "L", "L", "R"],
    ["central", "upper_outer", "upper_outer", "lower_inner", "central"],
)
MARKS = Locations(
    ["two lesions", "other side", "second mark", "second mark", "healthy"],
    ["R", "R", "L", "L", "L"],
    ["upper_outer", "upper_outer", "upper_inner", "lower_inner", None],
)


@pytest.mark.parametrize(
    ("level", "mark_scores", "expected"),
    [
        ("side", [1, 1, 9, 5, 1], [1, 0, 1, 0, 0]),
        ("quadrant", [1, 1, 9, 5, 1], [1, 0, 0, 0, 0]),
        ("quadrant", [1, 1, 5, 9, 1], [1, 0, 1, 0, 0]),
        ("quadrant", [1, 1, 5, 5, 1], [1, 0, 0, 0, 0]),
        ("quadrant", None, [1, 0, 1, 0, 0]),
    ],
    ids=["side", "top mark wrong", "top mark right", "tie takes the first", "any mark"],
)
def test_which_marks_count(level, mark_scores, expected):
    assert (
        correctly_located(EXAMS, LABELS, LESIONS, MARKS, level, mark_scores=mark_scores).tolist() == expected
    )


def test_no_marks_locate_nothing():
    assert not correctly_located(EXAMS, LABELS, LESIONS, Locations([], []), "side").any()


def test_unrecorded_places_are_not_taken_for_misses():
    with pytest.raises(UndefinedStatisticError, match="4 of 4 cancers have no recorded quadrant"):
        correctly_located(EXAMS, LABELS, Locations(LESIONS.exams, LESIONS.sides), MARKS, "quadrant")
    with pytest.raises(UndefinedStatisticError, match="no mark has a recorded quadrant"):
        correctly_located(EXAMS, LABELS, LESIONS, Locations(MARKS.exams, MARKS.sides), "quadrant")


def test_another_spelling_is_refused():
    with pytest.raises(InvalidInputError, match="found 'left'"):
        correctly_located(EXAMS, LABELS, LESIONS, Locations(["unmarked"], ["left"]), "side")
