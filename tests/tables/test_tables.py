from datetime import date

import polars as pl
import pytest
import xlsxwriter

from mammocast.tables.cells import dates, numbers
from mammocast.tables.table import TableError, read_table

COLUMNS = ("patient_id", "exam_date", "size_mm")
CLEAN = (["007", "Zoë"], [date(2020, 1, 31), date(2021, 2, 3)], [12.5, None])

SAVED_AS = {
    "clean": ("patient_id,exam_date,size_mm\n007,2020-01-31,12.5\nZoë,2021-02-03,\n", "utf-8"),
    "European": ("Patient ID;Exam Date;SIZE_MM\r\n007;31.01.2020;12,5\r\nZoë;03.02.2021;NA\r\n", "cp1252"),
    "Unicode text": (
        "patient_id\texam_date\tsize_mm\n007\t1/31/2020 9:15 AM\t12.5\nZoë\t2/3/2021\n",
        "utf-16",
    ),
    "title and gaps": (
        "Export, 2021\n\nPatientID, ExamDate, size (mm)\n007 ,31 Jan 2020,12.5\n,,\nZoë,20210203,",
        "utf-8-sig",
    ),
}


def values(path):
    table = read_table(path, COLUMNS)
    return table.text("patient_id"), dates(table, "exam_date"), numbers(table, "size_mm")


@pytest.mark.parametrize(("text", "encoding"), SAVED_AS.values(), ids=SAVED_AS)
def test_text_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    assert values(tmp_path / "table.csv") == CLEAN


def test_parquet(tmp_path):
    pl.DataFrame(dict(zip(COLUMNS, CLEAN, strict=True))).write_parquet(tmp_path / "table.parquet")
    assert values(tmp_path / "table.parquet") == CLEAN


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "table.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet().write(0, 0, "Read me")
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Registry")
        for column, (name, cells) in enumerate(zip(COLUMNS, CLEAN, strict=True)):
            sheet.write_column(2, column, [name, *cells])
    assert values(tmp_path / "table.xlsx") == CLEAN


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,01/02/2020,1", "row 2: .*either way round"),
        ('1,2020-01-01,"1,234"', "decimals or thousands"),
        ("1,2020-01-01,12,5", "row 2: 4 cells under a header of 3"),
        ('"1,2020-01-01,1\n2,2020-01-01,1', "never closed"),
        ("", "no rows"),
    ],
)
def test_what_would_be_a_guess_is_an_error(tmp_path, rows, message):
    (tmp_path / "table.csv").write_text(f"{','.join(COLUMNS)}\n{rows}")
    with pytest.raises(TableError, match=message):
        values(tmp_path / "table.csv")


def test_a_missing_column_names_the_option_that_maps_it(tmp_path):
    (tmp_path / "table.csv").write_text("patient,exam_date,size_mm\n1,,")
    with pytest.raises(TableError, match='"patient_id": "patient"'):
        values(tmp_path / "table.csv")
