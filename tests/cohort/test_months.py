from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammocast.cohort.months import months_after, whole_years

DAYS = st.dates(date(1990, 1, 1), date(2040, 1, 1))


@pytest.mark.parametrize(
    ("day", "months", "expected"),
    [
        pytest.param(date(2014, 11, 30), 3, date(2015, 2, 28), id="short month"),
        pytest.param(date(2015, 11, 30), 3, date(2016, 2, 29), id="leap year"),
        pytest.param(date(2016, 2, 29), 12, date(2017, 2, 28), id="from a leap day"),
        pytest.param(date(2015, 9, 15), 39, date(2018, 12, 15), id="into December"),
    ],
)
def test_months_after(day, months, expected):
    assert months_after(day, months) == expected


@given(DAYS, st.integers(1, 30))
def test_a_year_is_complete_on_the_anniversary_and_not_before(day, years):
    anniversary = months_after(day, 12 * years)
    assert whole_years(day, anniversary) == years
    assert whole_years(day, anniversary - timedelta(days=1)) == years - 1
