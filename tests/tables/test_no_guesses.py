from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from mammocast.errors import MammocastError
from mammocast.exams.image_table import read_image_table
from mammocast.tables.cells import choices, dates, numbers, with_decimal_points
from mammocast.tables.dialect import Dialect
from mammocast.tables.ids import identifiers
from mammocast.tables.table import TableError, read_table


@pytest.fixture
def read(tmp_path):
    def run(*lines):
        (tmp_path / "table.csv").write_text("\n".join(lines))
        return read_table(tmp_path / "table.csv", (), ("id", "x"))

    return run


def column(*cells, name="x"):
    return read_table(pl.DataFrame({name: cells}), [name])


@pytest.mark.parametrize("name", ["model_1", "Reader_1", "score_e", "risk_5"])
def test_a_columns_name_is_no_unit(name):
    assert numbers(column("91", "0.15", "1", name=name), name) == [91, 0.15, 1]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["a;12,5", "b;1,234"], [12.5, 1.234]),
        (["a;12.5", "b;1.234"], [12.5, 1.234]),
        (["a;1.234,5", "b;1.234"], [1234.5, 1234]),
        (["a;1,234.5", "b;1,234"], [1234.5, 1234]),
        (["a;1 234", "b;1'234.5", "c;\N{MINUS SIGN},5e1"], [1234, 1234.5, -5]),
        (["a;12,5 %", "b;0"], [0.125, 0]),
        (["a;1,234;0,5"], [1.234]),
    ],
)
def test_numbers_that_other_cells_settle(read, lines, expected):
    assert numbers(read("id;x;other", *lines), "x") == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["1.234", "365"],
        ["1,234"],
        ["12,5", "1.234"],
        ["5'6"],
        ["1 2"],
        ["1_0"],
        ["1.2,3"],
        ["5%", "7"],
        ["2 cm"],
        ["inf"],
    ],
)
def test_numbers_that_would_be_a_guess(read, cells):
    with pytest.raises(TableError, match=r"row \d: x is"):
        numbers(read("id;x", *(f"a;{cell}" for cell in cells)), "x", unit="mm")


@pytest.mark.parametrize(
    ("cells", "copied"),
    [
        (["1.250,5", "3,125", "NA"], ["1250.5", "3.125", "NA"]),
        (["1,250.5", "3.125"], ["1250.5", "3.125"]),
        (["1,2,3", "1,2"], ["1,2,3", "1,2"]),
        (["1,234", "007"], ["1,234", "007"]),
    ],
)
def test_a_copied_column_is_respelled_only_if_it_is_plainly_numbers(cells, copied):
    assert with_decimal_points(column(*cells), "x") == copied


def test_a_bare_decimal_comma_is_noticed_even_before_an_empty_cell(read):
    with pytest.raises(TableError, match="row 3: 4 cells"):
        read("id,x,note", "a,3,", "b,12,5,")


@pytest.mark.parametrize("cell", ["malignant?", "<1", ".1", "-1", "1/0", "1,000", "?benign"])
def test_a_sign_that_changes_a_choices_meaning_is_not_ignored(cell):
    with pytest.raises(TableError, match="expected one of"):
        choices(column(cell), "x", dict.fromkeys(("malignant", "benign", "1", "10"), True))


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param(["20089"], id="SAS day number"),
        pytest.param(["before 3 March 2020"], id="other words"),
        pytest.param(["3 marraskuuta 2020"], id="Finnish November"),
        pytest.param(["2015-02-01", "2015-04-03", "2015-06-05", "25/06/2015"], id="half converted"),
    ],
)
def test_dates_that_would_be_a_guess(cells):
    with pytest.raises(TableError, match="x is"):
        dates(column(*cells), "x")


def test_dates_in_other_spellings():
    cells = "42005", "01JAN2015:00:00:00", "Thursday, January 1st, 2015", "1 Jan. 15"
    assert dates(column(*cells), "x") == [date(2015, 1, 1)] * 4


@pytest.mark.parametrize(
    ("last", "is_kept"), [("Sum,e2,0.5", True), ("Total,2,1", True), ("Sum,e2,", True), ("Total,,0.7", False)]
)
def test_only_a_row_of_totals_is_dropped(read, last, is_kept):
    assert len(read("id,exam,x", "Kim,1,0.7", last)) == 1 + is_kept


@pytest.mark.parametrize("name", ["patient_id", "exam_id"])
@pytest.mark.parametrize(
    "cell", ["1.23E+11", "1,23e+11", "NA", "NaN", "null", "None", "#REF!", 1.2345678901234567e17]
)
def test_an_image_table_refuses_ids_that_would_merge_patients(name, cell):
    row = {"patient_id": "A", "exam_id": "a", "laterality": "L", "view": "CC", "file_path": "a.png"}
    with pytest.raises(TableError, match=f"{name} is"):
        read_image_table(pl.DataFrame([row | {name: cell}]))


@pytest.mark.parametrize(
    "fields", [{"date_order": "month_first"}, {"columns": {"patient_id": ""}}, {"columns": "MRN"}]
)
def test_a_dialect_is_checked(fields):
    with pytest.raises(MammocastError, match=next(iter(fields))):
        Dialect(**fields)


def test_a_workbooks_small_numbers_keep_their_digits(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "scores.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["x", 1.5e-12, 0.999999999987, 0.1 + 0.2, "007"])
    assert read_table(tmp_path / "scores.xlsx", ["x"]).text("x") == [
        "1.5e-12",
        "0.999999999987",
        "0.3",
        "007",
    ]


def test_a_pandas_frames_typed_cells():
    frame = pd.DataFrame(
        {
            "Patient ID": [7.0, 123456789012.0],
            "day": pd.to_datetime(["2020-01-31 23:30", None]).tz_localize("America/New_York"),
            "density": pd.Categorical(["b", None]),
            "count": pd.array([None, 2**60], "Int64"),
            "score": np.array([0.1, np.nan], np.float32),
            "risk": pd.array([0.25, None], "Float64"),
            "flag": [True, False],
            "wait": pd.to_timedelta([30, None], "D"),
        }
    ).set_index("Patient ID")
    table = read_table(frame, ["patient_id"])
    assert identifiers(table, "patient_id") == ["7", "123456789012"]
    assert dates(table, "day") == [date(2020, 1, 31), None]
    assert numbers(table, "wait", unit="days") == [30, None]
    assert [table.text(name) for name in ("density", "count", "score", "risk", "flag")] == [
        *(["b", ""], ["", str(2**60)], ["0.1", ""], ["0.25", ""], ["1", "0"])
    ]


def test_a_polars_frames_typed_cells(tmp_path):
    cells = {
        "id": 7.0,
        "day": datetime(2020, 1, 31),
        "wait": timedelta(3),
        "size": Decimal("1.50"),
        "x": np.nan,
    }
    frame = pl.DataFrame([cells]).with_columns(pl.lit("b").cast(pl.Categorical).alias("density"))
    frame.write_parquet(tmp_path / "table.parquet")
    for source in (frame, frame.lazy(), tmp_path / "table.parquet"):
        columns = read_table(source, ["id"]).columns
        assert [cell for (cell,) in columns.values()] == ["7", "2020-01-31", "3 days", "1.50", "", "b"]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_a_frames_numbers_are_read_exactly(values):
    assert numbers(column(*values), "x") == values


def test_what_is_no_table_is_named():
    with pytest.raises(TableError, match="but got dict"):
        read_table({"x": [1]}, ["x"])


def registry_workbook(path, fill):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:D2", "Registry")
        sheet.write_row("B3", ["patient_id", "diagnosis_date", "laterality"])
        sheet.write_column("D4", ["L", "R", "L"])
        sheet.write_row("B6", ["8", date(2021, 2, 3)])
        fill(sheet, book.add_format({"num_format": "dd/mm/yy"}))
    return read_table(path, ["patient_id", "diagnosis_date"])


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    def fill(sheet, as_date):
        sheet.merge_range("B4:B5", "007")
        sheet.merge_range("C4:C5", date(2020, 1, 31), as_date)

    table = registry_workbook(tmp_path / "a.xlsx", fill)
    assert table.text("patient_id") == ["007", "007", "8"]
    assert dates(table, "diagnosis_date") == [date(2020, 1, 31)] * 2 + [date(2021, 2, 3)]


@pytest.mark.parametrize(("value", "shown"), [("#REF!", "#REF!"), ("#VALUE!", "#VALUE!"), ("", "#UNCALC")])
def test_a_failed_formula_is_not_an_empty_cell(tmp_path, value, shown):
    table = registry_workbook(
        tmp_path / "a.xlsx", lambda sheet, _: sheet.write_formula("C5", "=Z1", None, value)
    )
    with pytest.raises(TableError, match=f"row 5: diagnosis_date is '{shown}"):
        dates(table, "diagnosis_date")
