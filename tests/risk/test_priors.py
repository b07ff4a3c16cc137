from dataclasses import replace
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammocast.exams.exam import Identity
from mammocast.risk.priors import History, priors_among

TODAY = date(2020, 6, 1)


def exam(days_ago, patient="P"):
    day = None if days_ago is None else TODAY - timedelta(days=days_ago)
    return Identity(patient, f"E{days_ago}", exam_date=day)


def chosen(current, others, limit=9):
    return [(one.content, one.years_ago) for one in priors_among(current, others, limit)]


def test_priors_are_the_latest_of_each_age_from_half_a_year_to_nine():
    others = [(exam(days), days) for days in (3700, 800, -400, 0, 100, 400, 300, 3400, None)]
    assert chosen(exam(0), others) == [(300, 1), (800, 2), (3400, 9)]
    assert chosen(exam(0), others, limit=1) == [(300, 1)]


def test_exams_without_a_date_or_a_patient_have_no_priors():
    assert chosen(exam(None), [(exam(400), 0)]) == []
    assert chosen(exam(0, patient=""), [(exam(400, patient=""), 0)]) == []


@given(st.lists(st.tuples(st.integers(-4000, 4000), st.sampled_from("PQ")), max_size=12))
def test_in_any_order_a_prior_is_earlier_and_the_same_patients(visits):
    history = History(3)
    for days, patient in visits:
        current = exam(days, patient)
        for prior in history.add(current, None):
            assert prior.identity.patient_id == patient
            assert prior.identity.exam_date < current.exam_date


@pytest.mark.parametrize(
    ("hers", "earlier", "is_prior"),
    [
        ({"age_years": 40}, {"age_years": 39}, True),
        ({"age_years": 90}, {"age_years": 90}, True),
        ({"age_years": 40}, {"age_years": 67}, False),
        ({"birth_date": date(1980, 1, 5)}, {"birth_date": date(1980, 1, 6)}, False),
        ({"birth_date": date(1980, 1, 5)}, {"age_years": 39}, True),
        ({"birth_date": date(1980, 1, 5)}, {"age_years": 67}, False),
        ({"has_shared_patient_id": True}, {}, False),
    ],
)
def test_another_womans_exam_is_no_prior(hers, earlier, is_prior):
    assert bool(chosen(replace(exam(0), **hers), [(replace(exam(400), **earlier), 0)])) == is_prior
