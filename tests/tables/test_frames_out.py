from datetime import date

import polars as pl

from mammocast.tables.frames_out import as_pandas, typed_frame

COLUMNS = {"id": str, "day": date, "count": int, "score": float, "flag": bool}


def test_columns_keep_their_types_where_cells_are_missing():
    frame = typed_frame(COLUMNS, [("007", date(2020, 1, 2), 3, 0.5, 1), ("", None, None, None, None)])
    assert frame.dtypes == [pl.String, pl.Date, pl.Int64, pl.Float64, pl.Boolean]
    assert frame.rows() == [("007", date(2020, 1, 2), 3, 0.5, True), (None,) * 5]
    converted = as_pandas(frame)
    assert [*map(str, converted.dtypes)] == ["string", "datetime64[s]", "Int64", "float64", "boolean"]
    assert converted["id"][0] == "007"
    assert converted.iloc[1].isna().all()


def test_a_frame_without_rows_has_the_same_types():
    assert typed_frame(COLUMNS, []).dtypes == [pl.String, pl.Date, pl.Int64, pl.Float64, pl.Boolean]
