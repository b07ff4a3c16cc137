from datetime import date

import pandas as pd
import polars as pl
import pydicom
import pytest

from mammocast import MammocastError, calibrate, inspect, predict
from tests.support.dicom import write_exam
from tests.support.running import mammocast, rows


@pytest.fixture(scope="module")
def scored(tmp_path_factory, detector, risk_model):
    folder = tmp_path_factory.mktemp("predictions")
    write_exam(folder / "in", PatientID="<b>007")
    (folder / "in" / "notes.doc").write_text("no image")
    out = folder / "out"
    return predict(folder / "in", out, detector=detector, risk_model=risk_model, report=False), out


@pytest.mark.parametrize("table", ["exam_scores", "image_scores", "findings", "skipped"])
def test_each_frame_holds_what_its_file_does(scored, table):
    predictions, out = scored
    written, frame = rows(out / f"{table}.csv"), predictions.to_polars(table)
    assert frame.columns == [*written[0]] == [*predictions.to_pandas(table).columns]
    for cells, row in zip(written, frame.rows(named=True), strict=True):
        for column, value in row.items():
            if isinstance(value, float | int):
                assert value == pytest.approx(float(cells[column]))
            else:
                assert str(value or "") == cells[column]


def test_the_columns_are_typed(scored):
    schema = scored[0].to_polars().schema
    names = "patient_id", "exam_date", "views_scored", "risk_5y", "flagged", "accession_number"
    assert [schema[name].to_python() for name in names] == [str, date, int, float, bool, str]
    assert scored[0].to_polars("findings").select("x0", "marked").dtypes == [pl.Float64, pl.Boolean]
    with pytest.raises(MammocastError, match="Choose among exam_scores"):
        scored[0].to_polars("scores")


def test_jupyter_shows_a_table_in_which_ids_stay_text(scored):
    shown = scored[0]._repr_html_()
    assert "&lt;b&gt;007" in shown
    assert f"{scored[0].exams[0].detection_score:.3g}" in shown


def test_frames_and_data_sets_score_as_their_files_do(scored, detector, risk_model):
    predictions, out = scored
    paths = sorted((out.parent / "in").glob("*.dcm"))
    sides, views = zip(*(path.stem.split("_") for path in paths), strict=True)
    table = pd.DataFrame({"laterality": sides, "view": views, "file_path": paths}).assign(
        patient_id="7", exam_id="a"
    )
    for inputs in (table, [*map(pydicom.dcmread, paths)]):
        (exam,) = predict(inputs, detector=detector, risk_model=risk_model).exams
        assert exam.detection_score == predictions.exams[0].detection_score
    factors = pl.DataFrame({"patient_id": ["7"], "density": ["d"]})
    (exam,) = predict(table, tasks="risk", risk_model=risk_model, risk_factors=factors).exams
    assert exam.risk.risk_factors_given == ("density",)


def test_an_error_names_the_keyword_in_python_and_the_flag_in_a_shell(tmp_path):
    with pytest.raises(MammocastError, match="`tasks` has no choice"):
        predict(tmp_path, tasks="density")
    assert (
        "--tasks has no choice"
        in mammocast("predict", tmp_path, "-o", tmp_path / "out", "--tasks", "x").output
    )


def test_the_text_that_jupyter_also_asks_for_is_a_summary(scored):
    assert repr(scored[0]) == "<Predictions by starter, small: 1 exams, 1 skipped files>"


def test_what_inspect_found_is_a_frame_too(scored):
    predictions, out = scored
    found = inspect(out.parent / "in")
    shared = ["patient_id", "exam_id", "file_path", "laterality", "view", "kind"]
    assert found.to_polars()[shared].equals(predictions.to_polars("image_scores")[shared])
    assert found.to_pandas("skipped").equals(predictions.to_pandas("skipped"))
    with pytest.raises(MammocastError, match="Give the inputs"):
        predict(found)


def test_calibrate_asks_for_the_folder_of_a_loaded_model(scored, detector, tmp_path):
    with pytest.raises(MammocastError, match="name or folder"):
        calibrate(detector, scored[0], "outcomes.csv", tmp_path / "new")
