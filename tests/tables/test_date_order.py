from datetime import date
from pathlib import Path

import pytest

from mammocast.tables.cells import dates
from mammocast.tables.dialect import DateOrder
from mammocast.tables.table import Table, TableError


def first_date(cell, *other_columns, order=None):
    columns = {"day": [cell], **{str(number): [other] for number, other in enumerate(other_columns)}}
    return dates(Table(Path("registry.csv"), columns, [2]), "day", order)[0]


def test_another_column_settles_the_order():
    assert first_date("01/02/2015", "25/12/2019") == date(2015, 2, 1)
    assert first_date("01/02/2015", "12/25/2019 08:30") == date(2015, 1, 2)


@pytest.mark.parametrize(
    "others",
    [
        pytest.param((), id="no other date"),
        pytest.param(("25/12/2019", "12/25/2019"), id="columns disagree"),
        pytest.param(("45-03-2019", "13-01-20190"), id="identifiers"),
    ],
)
def test_an_unsettled_order_is_asked_about(others):
    with pytest.raises(TableError, match="date_order"):
        first_date("01/02/2015", *others)


def test_two_digit_years():
    assert first_date("31-Jan-15") == first_date("1/31/15") == date(2015, 1, 31)
    assert first_date("15/03/98", order=DateOrder.DAY_FIRST) == date(1998, 3, 15)
    with pytest.raises(TableError, match="date_order"):
        first_date("15/03/12")  # the year could be first


@pytest.mark.parametrize("cell", ["1900-01-01", "9999-12-31", "1899-12-30"])
def test_a_placeholder_is_no_diagnosis_date(cell):
    with pytest.raises(TableError, match="placeholder"):
        first_date(cell)
