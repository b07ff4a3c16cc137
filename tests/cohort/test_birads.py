from pathlib import Path

import pytest

from mammocast.cohort.birads import birads_categories, most_suspicious
from mammocast.tables.table import Table, TableError


def read(cell):
    return birads_categories(Table(Path("exams.csv"), {"birads": [cell]}, [2]))[0]


@pytest.mark.parametrize(
    ("cell", "category"),
    {
        "0": 0,
        "2.0": 2,
        "4a": 4,
        "4 C": 4,
        "BI-RADS 5": 5,
        "1 - Negative": 1,
        "Category 3": 3,
        "NA": None,
        "\uff12": 2,
    }.items(),
)
def test_spellings(cell, category):
    assert read(cell) == category


@pytest.mark.parametrize("cell", ["7", "-1", "1-2", "1/4", "2.5", "10", "B", "1 left, 4 right"])
def test_what_is_not_one_category_is_refused(cell):
    with pytest.raises(TableError, match="row 2"):
        read(cell)


def test_a_recall_outranks_a_benign_breast():
    assert most_suspicious([2, 0, None]) == 0
    assert most_suspicious([0, 4]) == 4
    assert most_suspicious([None]) is None
