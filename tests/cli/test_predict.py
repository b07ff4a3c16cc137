import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from pydicom.uid import CTImageStorage

from mammocast.files import locked
from tests.support.dicom import FOUR_VIEWS, mammogram, save, write_exam
from tests.support.running import mammocast, rows


@pytest.fixture
def exam(tmp_path):
    return write_exam(tmp_path / "exam", AccessionNumber="=1+1")


@pytest.fixture
def risk_only(risk_folder):
    return lambda *arguments: mammocast("predict", *arguments, "--tasks", "risk", "--risk-model", risk_folder)


def test_the_files_of_a_run(exam, risk_folder, tmp_path):
    save(mammogram(ViewPosition="ML"), exam / "ml.dcm")
    (exam / "notes.doc").write_text("not an image")
    out = tmp_path / "out"
    status, output = mammocast("predict", exam, "-o", out, "--risk-model", risk_folder, "--vectors")
    assert status == 0
    assert str(out / "report.html") in output

    (scores,), images, findings = (
        rows(out / f"{name}.csv") for name in ("exam_scores", "image_scores", "findings")
    )
    assert ",".join(scores) == (
        "patient_id,exam_id,accession_number,exam_date,views_scored,detection_score,left_score,right_score,"
        "risk_1y,risk_2y,risk_3y,risk_4y,risk_5y,notes,"
        "note_codes,flagged,high_risk,models,age_years,manufacturer,device,station,software_version,study_uids,"
        "marked_side,marked_quadrant"
    )
    assert list(scores.values())[:5] == ["007", "1.2.3", "'=1+1", "2020-01-02", "4"]
    assert len(scores["risk_5y"].lstrip("0.")) >= 6
    assert ",".join(images[0]) == "patient_id,exam_id,file_path,laterality,view,kind,score"
    assert ",".join(findings[0]) == (
        "patient_id,exam_id,file_path,frame,x0,y0,x1,y1,score,marked,"
        "lesion,in_both_views,quadrant,half,size_mm,nipple_distance_mm,description"
    )
    assert [(image["laterality"], image["view"]) for image in images] == list(FOUR_VIEWS)
    listed = [row["file_path"] for row in (*images, *rows(out / "skipped.csv"))]
    assert sorted(listed) == sorted(map(str, exam.iterdir()))

    record = json.loads((out / "run.json").read_text())
    threshold = record["models"]["detection"]["operating_points"]["suspicious"]["threshold"]
    assert all(row["marked"] == str(int(float(row["score"]) >= threshold)) for row in findings)
    for image in images:
        own = [float(row["score"]) for row in findings if row["file_path"] == image["file_path"]]
        assert max(own) == float(image["score"])
    assert [len(model["weights_sha256"]) for model in record["models"].values()] == [64, 64]
    assert np.load(out / "vectors.npz")["vectors"].shape == (1, 32)
    written = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert b"Secret" not in written + output.encode()


def test_without_mirai_risk_is_empty_unless_it_was_asked_for(tmp_path):
    image = save(mammogram(), tmp_path / "a.dcm")
    assert mammocast("predict", image, "-o", tmp_path / "out", "--no-report").status == 0
    (scores,) = rows(tmp_path / "out" / "exam_scores.csv")
    assert (scores["risk_5y"], "mammocast models get mirai" in scores["notes"]) == ("", True)
    assert not (tmp_path / "out" / "report.html").exists()
    for asking in (["--tasks", "detection,risk"], ["--vectors"]):
        status, output = mammocast("predict", image, "-o", tmp_path / "other", *asking)
        assert (status, "mammocast models get mirai" in output) == (1, True)


def test_nothing_scored_is_status_1_with_the_reasons_saved(risk_only, tmp_path):
    image = save(
        mammogram(Modality="CT", SOPClassUID=CTImageStorage, BodyPartExamined="HEAD"), tmp_path / "a.dcm"
    )
    assert risk_only(image, "-o", tmp_path / "out").status == 1
    assert "modality CT" in rows(tmp_path / "out" / "skipped.csv")[0]["reason"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["--tasks", "density"], "Choose among detection, risk"),
        (["--tasks", "detection", "--vectors"], "leaves it out"),
        (["--risk-model", "starter"], "is a detection model"),
        (["--tasks", "detection", "--device", "tpu"], "no device"),
        (["--column", "patient_id"], "patient_id=MRN"),
    ],
)
def test_a_wrong_call_is_status_2_with_one_message(exam, tmp_path, arguments, message):
    status, output = mammocast("predict", exam, "-o", tmp_path / "out", *arguments)
    assert (status, message in output) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_rerun_may_add_exams_and_never_reads_its_own_output(risk_only, exam):
    assert risk_only(exam, "-o", exam / "out").status == 0
    write_exam(exam / "next", seed=4, StudyInstanceUID="1.2.4", StudyDate="20220102")
    assert risk_only(exam, "-o", exam / "out", "--no-report").status == 0
    assert (len(rows(exam / "out" / "exam_scores.csv")), rows(exam / "out" / "skipped.csv")) == (2, [])
    assert not (exam / "out" / "report.html").exists()


def test_other_results_and_other_files_are_never_overwritten(risk_only, exam, tmp_path):
    out = tmp_path / "out"
    risk_only(exam, "-o", out)
    before = (out / "exam_scores.csv").read_bytes()
    same_ids_elsewhere = write_exam(tmp_path / "elsewhere", seed=5)
    shutil.rmtree(exam)
    other_ids_in_the_same_place = write_exam(exam, StudyInstanceUID="1.2.4")
    for inputs in (same_ids_elsewhere, other_ids_in_the_same_place):
        status, output = risk_only(inputs, "-o", out)
        assert (status, "another cohort" in output) == (2, True)
    shutil.rmtree(out / ".progress")
    (out / "run.json").unlink()
    assert risk_only(exam, "-o", out).status == 2
    assert (out / "exam_scores.csv").read_bytes() == before


def test_a_run_that_fails_leaves_the_earlier_results(risk_only, exam, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    def contents():
        return {path: path.read_bytes() for path in results if path.is_file()}

    risk_only(exam, "-o", tmp_path / "out")
    results = [path for path in (tmp_path / "out").rglob("*") if path.suffix != ".sqlite"]
    before = contents()
    write_exam(exam, seed=3)
    monkeypatch.setattr("mammocast.reports.tables.write_skipped", full_disk)
    status, output = risk_only(exam, "-o", tmp_path / "out")
    assert (status, "No space left" in output) == (1, True)
    assert contents() == before


def test_the_output_folder_is_locked(risk_only, exam, tmp_path):
    with locked(tmp_path / "out"):
        assert "Another run" in risk_only(exam, "-o", tmp_path / "out").output


def modules_after(*arguments):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules));"
        "from mammocast.cli.main import main; main()"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return run.stdout, set(run.stdout.splitlines()[-1].split())


def test_inspect_shows_exams_and_reasons_without_torch(exam):
    save(mammogram(ViewPosition="XCCL"), exam / "x.dcm")
    output, modules = modules_after("inspect", exam)
    assert "Patient 007, exam 1.2.3, 2020-01-02" in output
    assert "x.dcm: view XCCL" in output
    assert "pydicom" in modules
    assert "torch" not in modules


def test_risk_imports_neither_torchvision_nor_timm(exam, risk_folder, tmp_path):
    _, modules = modules_after(
        "predict", exam, "-o", tmp_path / "out", "--tasks", "risk", "--risk-model", risk_folder
    )
    assert "torch" in modules
    assert not {"torchvision", "timm"} & modules


def test_models_list_and_import(mirai_files, tmp_path):
    assert (
        "unverified weights"
        in mammocast("models", "import-mirai", *mirai_files, "-o", tmp_path / "model").output
    )
    assert (
        "already exists" in mammocast("models", "import-mirai", *mirai_files, "-o", tmp_path / "model").output
    )
    listing = mammocast("models", "list").output
    assert "starter (detection)" in listing
    assert "models get mirai" in listing
