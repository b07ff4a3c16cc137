import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from mammocast import MammocastError, inspect, predict
from mammocast.exams.results_json import packed, unpacked
from tests.support.dicom import mammogram, save, write_exam
from tests.support.running import rows, tables_in

EXAMS = 12


@pytest.fixture
def cohort(tmp_path):
    for number in range(EXAMS):
        write_exam(
            tmp_path / "cohort" / str(number),
            seed=number % 5,
            PatientID=str(number),
            StudyInstanceUID=f"1.{number}",
        )
    return tmp_path / "cohort"


@pytest.fixture
def run(cohort, risk_model, tmp_path):
    return lambda out="out", **options: predict(
        cohort, tmp_path / out, **{"tasks": "risk", "risk_model": risk_model} | options
    )


def test_after_kill_9_nothing_is_lost_doubled_or_scored_again(cohort, run, risk_folder, tmp_path):
    command = ["predict", cohort, "-o", tmp_path / "out", "--tasks", "risk", "--risk-model", risk_folder]
    process = subprocess.Popen([sys.executable, "-m", "mammocast", *command])
    so_far = tmp_path / "out" / "exam_scores_so_far.csv"
    while process.poll() is None and not (so_far.exists() and len(rows(so_far)) >= 2):
        time.sleep(0.01)
    process.kill()
    process.wait()
    finished = len(rows(so_far))
    assert not (tmp_path / "out" / "exam_scores.csv").exists()
    with pytest.raises(MammocastError, match="another cohort"):
        predict(cohort / "0", tmp_path / "out", tasks="detection")

    assert finished <= run().reused < EXAMS
    run("whole")
    assert tables_in(tmp_path / "out") == tables_in(tmp_path / "whole")
    assert len(list((tmp_path / "out" / "report_pages").iterdir())) == EXAMS
    assert not so_far.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limit on the size of files")
def test_a_disk_that_fills_gives_a_message_and_the_run_resumes(cohort, run, risk_folder, tmp_path):
    limited = "import resource, runpy; resource.setrlimit(1, (150_000,) * 2); runpy.run_module('mammocast')"
    command = ["predict", cohort, "-o", tmp_path / "out", "--tasks", "risk", "--risk-model", risk_folder]
    failed = subprocess.run([sys.executable, "-B", "-c", limited, *command], capture_output=True, text=True)
    assert (failed.returncode, "free disk space" in failed.stderr, "Traceback" in failed.stderr) == (
        1,
        True,
        False,
    )
    assert 0 < run().reused < EXAMS
    run("whole")
    assert tables_in(tmp_path / "out") == tables_in(tmp_path / "whole")


def test_only_what_changed_is_scored_again(cohort, run, risk_folder, tmp_path):
    first = run()
    again = run(vectors=True)
    assert (first.reused, again.reused, again.exams) == (0, EXAMS, first.exams)

    changed, before = cohort / "0" / "L_CC.dcm", (cohort / "0" / "L_CC.dcm").stat()
    changed.write_bytes(changed.read_bytes()[:-40_000] + changed.read_bytes()[-20_000:] * 2)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    shutil.rmtree(
        next(
            path
            for path in (tmp_path / "out" / "report_pages").iterdir()
            if b"<h1>1</h1>" in (path / "index.html").read_bytes()
        )
    )
    after = run()
    assert (after.reused, after.exams[1:]) == (EXAMS - 2, first.exams[1:])
    assert after.exams[0].risk.by_year != first.exams[0].risk.by_year
    assert len(list((tmp_path / "out" / "report_pages").iterdir())) == EXAMS

    table = tmp_path / "factors.csv"
    table.write_text("patient_id,density\n3,a\n4,a\n")
    assert run(risk_factors=table).reused == 0
    table.write_text("patient_id,density\n3,a\n4,d\n")
    assert run(risk_factors=table).reused == EXAMS - 1

    other = shutil.copytree(risk_folder, tmp_path / "recalibrated")
    card = json.loads((other / "model.json").read_text())
    card["calibration"]["intercepts"][-1] += 0.1
    (other / "model.json").write_text(json.dumps(card))
    assert run(risk_factors=table, risk_model=other).reused == 0


def test_pixels_that_could_not_be_read_are_tried_again(run, monkeypatch):
    def network_fault(*_):
        raise OSError(5, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr("mammocast.exams.reading.decode_dicom", network_fault)
        assert not any(exam.risk for exam in run().exams)
    assert all(exam.risk for exam in run().exams)


def test_results_of_format_1_are_replaced_and_a_users_own_files_stay(cohort, run, tmp_path):
    (pages := tmp_path / "out" / "report_pages").mkdir(parents=True)
    old = [pages / name for name in (f"{'a' * 20}.html", f"{'a' * 20}-0-1.jpg", "my notes.txt")]
    for path in old:
        path.touch()
    (tmp_path / "out" / "run.json").write_text(json.dumps({"format_version": 1, "inputs": [str(cohort)]}))
    run()
    assert [path.exists() for path in old] == [False, False, True]


def test_a_result_survives_its_stored_form_whatever_its_files_are_called(risk_model, detector, tmp_path):
    folder = write_exam(tmp_path / os.fsdecode(b"caf\xe9"), PatientID="'=\u00e9")
    save(mammogram(ViewPosition="ML", PatientID="'=\u00e9"), folder / "ml.dcm")
    (exam,) = predict(folder, tmp_path / "out", detector=detector, risk_model=risk_model).exams
    stored = unpacked(packed(exam))
    assert (stored, len(exam.skipped)) == (exam, 1)
    assert exam.images[0].image.source.path.exists()
    assert (stored.risk.views[0].heat == exam.risk.views[0].heat).all()


def test_headers_read_in_several_processes_give_the_same_exams(cohort, monkeypatch):
    monkeypatch.chdir(cohort)
    alone = inspect(".")
    monkeypatch.setattr("mammocast.exams.archive._FILES_FOR_PROCESSES", 2)
    monkeypatch.setattr("mammocast.exams.archive._FILES_A_TASK", 7)
    assert (inspect("."), len(alone.exams)) == (alone, EXAMS)
