"""Data frames and predictions in, and frames and figures out."""

from datetime import date

import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

from mammocast import MammocastError, calibrate, evaluate_detection, predict
from mammocast.models.folder import save_model
from mammocast.phantom.cohort import write_cohort
from tests.support.running import rows
from tests.support.simulated import IDS, card, detection_cohort, frame, quick, save, take

CASES = detection_cohort(120)
SCORES, OUTCOMES = (*IDS, "detection_score"), (*IDS, "cancer")


def test_frames_give_what_files_give(tmp_path):
    files = save(tmp_path / "ours.csv", CASES, SCORES), save(tmp_path / "outcomes.csv", CASES, OUTCOMES)
    from_files = evaluate_detection(*files, options=quick()).metric("auc")
    scores, outcomes = pd.DataFrame(CASES)[[*SCORES]], frame(CASES, OUTCOMES)
    assert evaluate_detection({"ours": scores}, outcomes, options=quick()).metric("auc") == from_files
    save_model(tmp_path / "model", card("detection"), b"weights")
    fits = [
        calibrate(tmp_path / "model", *tables, tmp_path / name, options=quick()).card.calibration.slopes
        for name, tables in (("a", files), ("b", (scores, outcomes)))
    ]
    assert fits[0] == pytest.approx(fits[1])


def test_an_evaluation_gives_typed_frames_tables_and_figures(tmp_path):
    scores, outcomes = frame(take(CASES, slice(1, None)), SCORES), frame(CASES, OUTCOMES)
    result = evaluate_detection({"<b>ours": scores}, outcomes, tmp_path, options=quick())
    metrics = result.to_polars()
    assert metrics["metric"].to_list() == [row["metric"] for row in rows(tmp_path / "metrics.csv")]
    assert (metrics.schema["value"], metrics.schema["n"]) == (pl.Float64, pl.Int64)
    assert result.to_polars("left_out")["exam_date"].to_list() == [date(2012, 1, 13)]
    assert result.to_pandas("calibration_bins")["n"].sum() == 119
    shown = result._repr_html_()
    assert result.metric("auc").text_parts[1] in shown
    assert "<b>ours" not in shown
    assert isinstance(figure := result.figure("roc"), Figure)
    assert figure.axes[0].get_ylabel() == "Sensitivity"
    with pytest.raises(MammocastError, match="Choose from: flow_chart, roc"):
        result.figure("ROC curve")
    with pytest.raises(MammocastError, match="Choose a new folder"):
        evaluate_detection(scores.head(100), outcomes, tmp_path, options=quick())


def test_predictions_give_what_their_folder_gives(detector, tmp_path):
    write_cohort(tmp_path / "exams", 2, rows=256)
    predictions = predict(
        tmp_path / "exams", tmp_path / "results", tasks="detection", detector=detector, report=False
    )
    tables = {"outcomes": tmp_path / "exams" / "outcomes.csv", "boxes": tmp_path / "exams" / "boxes.csv"}
    in_memory, on_disk = (
        evaluate_detection(scores, **tables, options=quick())
        for scores in (predictions, tmp_path / "results")
    )
    for name in ("auc", "sensitivity", "froc_sensitivity_at_1"):
        assert in_memory.metric(name, "starter") == on_disk.metric(name, "starter")
    assert evaluate_detection(predictions.to_pandas(), tables["outcomes"], options=quick()).cards == [
        detector.card
    ]
