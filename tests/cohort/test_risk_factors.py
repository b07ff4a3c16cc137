from datetime import date

import polars as pl
import pytest

from mammocast import Dialect, MammocastError
from mammocast.cohort.risk_factors import RiskFactorTable
from mammocast.exams.exam import Identity

EXAM = Identity("007", "1.2.3", "A1", date(2020, 6, 1))


@pytest.fixture
def table(tmp_path):
    def read(text, **dialect):
        (tmp_path / "factors.csv").write_text(text)
        return RiskFactorTable(tmp_path / "factors.csv", Dialect(**dialect))

    return read


@pytest.mark.parametrize(
    "naming",
    ["patient_id\n007", "exam_id\n1.2.3", "Accession Number\nA1", "patient_id,exam_date\n007,1 Jun 2020"],
)
def test_ways_to_name_an_exam(table, naming):
    header, row = naming.split("\n")
    assert table(f"{header},density\n{row},C").for_exam(EXAM).density == 3


@pytest.mark.parametrize("row", ["7,,", "008,1.2.3,", "007,9.9,", "007,,2019-06-01", "007,9.9,2020-06-01"])
def test_rows_of_other_patients_and_exams_do_not_match(table, row):
    assert table(f"patient_id,exam_id,exam_date,density\n{row},C").for_exam(EXAM) is None


def test_metric_units_and_mapped_columns(table):
    factors = table("MRN;Weight (kg);height_cm\n007;70,5;152,4", columns={"patient_id": "MRN"}).for_exam(EXAM)
    assert (factors.weight_lb, factors.height_in) == (pytest.approx(155.43, abs=0.01), 60)


def test_an_exams_row_is_laid_over_its_patients(table):
    factors = table("patient_id,exam_id,density,ashkenazi\n007,,a,no\n007,1.2.3,d,").for_exam(EXAM)
    assert (factors.density, factors.history) == (4, {"ashkenazi": False})


def test_age_at_the_exam_comes_from_the_birth_date(table):
    assert table("patient_id,birth_date,age\n007,1960-06-02,70").for_exam(EXAM).age_years == 59


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient_id,weight\n007,70", "Did you mean weight_"),
        ("patient_id,menarch_age\n007,12", "Did you mean menarche_age"),
        ("patient_id,height_cm\n007,1.65", "row 2: height_cm"),
        ("patient_id,ashkenazi\n007,maybe", "row 2: ashkenazi"),
        ("patient_id,shoe\n007,38", "no risk-factor column"),
        ("name,density\nx,a", "names no patient"),
        ("patient_id,density\n007,a\n007,b", "row 3: density differs"),
    ],
)
def test_mistakes_are_named(table, text, message):
    with pytest.raises(MammocastError, match=message):
        table(text).for_exam(EXAM)


def test_codes_saved_in_exponent_form(table):
    factors = table("patient_id,density,ashkenazi\n007,3.0e+00,1.000E+00").for_exam(EXAM)
    assert (factors.density, factors.history) == (3, {"ashkenazi": True})


def test_an_impossible_age_affects_only_its_exam():
    table = RiskFactorTable(pl.DataFrame({"patient_id": ["A"], "birth_date": [date(1960, 5, 1)]}))
    exams = [Identity("A", str(year), exam_date=date(year, 1, 1)) for year in (1900, 2020)]
    assert [table.for_exam(exam).age_years for exam in exams] == [None, 59]
    (warning,) = table.check_matches(0, 2)
    assert "impossible age for 1 exams" in warning
