import csv
import io
import json
import re
import socket
import subprocess
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import pytest

from mammocast import predict
from tests.support.dicom import encoded, mammogram, save
from tests.support.outside import program
from tests.support.running import wait_until
from tests.support.service import Listening


def risk_of(study):
    return study["result"]["exam_scores"][0]["risk_5y"]


def test_c_store_stow_and_upload_give_the_risk_of_predict(served, new_study, risk_model):
    studies = [new_study(seed=1) for _ in range(3)]
    (_, by_dicom), (_, by_stow), (_, by_upload) = studies
    expected = predict(by_dicom, tasks="risk", risk_model=risk_model).exams[0].risk.by_year[-1]
    subprocess.run([program("echoscu"), "127.0.0.1", str(served.dicom_port)], check=True)
    for path in by_dicom:
        save(encoded(pydicom.dcmread(path), pydicom.uid.JPEGLosslessSV1), path)
    assert served.storescu(by_dicom, "-xs").returncode == 0

    answer = served.stow(by_stow)
    assert (answer.status_code, answer.headers["Content-Type"]) == (200, "application/dicom+json")
    confirmed = pydicom.Dataset.from_json(answer.json()).ReferencedSOPSequence
    assert [one.ReferencedSOPInstanceUID for one in confirmed] == [
        pydicom.dcmread(one).SOPInstanceUID for one in by_stow
    ]

    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        for path in by_upload[:3]:
            archive.writestr(f"../../{path.name}", path.read_bytes())
        archive.writestr("notes.doc", "no image")
    files = [("files", ("a.ZIP", zipped.getvalue())), ("files", ("../../b.dcm", by_upload[3].read_bytes()))]
    assert [one["queued"] for one in served.web.post("/api/uploads", files=files).json()] == [1, 1, 1, 0, 1]

    assert [risk_of(served.settled(uid)) for uid, _ in studies] == pytest.approx([expected] * 3, abs=1e-7)
    table = csv.DictReader(io.StringIO(served.web.get("/api/tables/exam_scores.csv").text))
    row = next(row for row in table if row["exam_id"] == studies[0][0])
    assert (float(row["risk_5y"]), "risk: small" in row["models"]) == (pytest.approx(expected), True)
    assert not list(served.data.parent.rglob("b.dcm"))


def test_c_store_moves_no_file_that_is_open_as_windows_would_refuse(served, new_study, monkeypatch):
    def opened(path, *arguments, **options):
        files.append(file := plainly_open(path, *arguments, **options))
        return file

    def moved(path, target):
        was_open.append(any(file.name == str(path) and not file.closed for file in files))
        return plainly_move(path, target)

    files, was_open, plainly_open, plainly_move = [], [], Path.open, Path.replace
    _, sent = new_study(views=[("L", "CC")])
    monkeypatch.setattr(Path, "open", opened)
    monkeypatch.setattr(Path, "replace", moved)
    assert (served.storescu(sent).returncode, was_open) == (0, [False])
    assert any(file.mode == "wb" and "incoming" in file.name for file in files)


def test_stow_says_what_it_did_not_store(served, new_study, tmp_path):
    uid, files = new_study()
    (junk := tmp_path / "junk").write_bytes(b"not DICOM")
    for sent, path, status, reason in (
        ([files[0], junk], "", 202, 0xC000),
        ([junk], "", 409, 0xC000),
        (files[1:2], "/9.9", 409, 0x0110),
    ):
        answer = served.stow(sent, f"/dicom-web/studies{path}")
        (failure,) = pydicom.Dataset.from_json(answer.json()).FailedSOPSequence
        assert (answer.status_code, failure.FailureReason) == (status, reason)
    with_preamble = (
        b"Some text\r\n--not it\r\n--edge\r\n\r\n" + files[0].read_bytes() + b"\r\n--edge--\r\nThe end"
    )
    headers = {"Content-Type": "multipart/related; boundary=edge"}
    assert served.web.post("/dicom-web/studies", content=with_preamble, headers=headers).status_code == 200
    cut = b"--edge\r\n\r\n" + files[2].read_bytes()
    for kind, status in (("multipart/related; boundary=edge", 400), ("application/dicom", 415)):
        assert (
            served.web.post("/dicom-web/studies", content=cut, headers={"Content-Type": kind}).status_code
            == status
        )
    assert served.settled(uid)["images_held"] == 1


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_no_uid_or_name_chooses_a_path_and_logs_hold_no_patient(served, new_study):
    _, files = new_study(
        StudyInstanceUID="../../escaped", SOPInstanceUID="../../../escaped", PatientID="Hidden"
    )
    assert served.stow(files).status_code == 200
    study = wait_until(
        lambda: next(
            (
                one
                for one in served.web.get("/api/studies").json()
                if one["patient_id"] == "Hidden" and one["has_report"]
            ),
            None,
        )
    )
    assert not list(served.data.parents[1].rglob("escaped*"))
    assert served.web.get(f"/report_pages/{study['id']}/index.html").status_code == 200
    for name in ("..%2F..%2F..%2Ftoken", "%2E%2E", "%00"):
        assert served.web.get(f"/report_pages/{study['id']}/{name}").status_code == 404
    audit = (served.data / "audit.jsonl").read_text()
    assert {"received", "scored", "report opened"} <= {
        json.loads(line)["event"] for line in audit.splitlines()
    }
    assert not re.search(f"Secret|Hidden|{served.token}", audit)


def test_what_is_too_large_is_refused_before_it_is_read_or_unpacked(served):
    head = (
        "POST /dicom-web/studies HTTP/1.1\r\nHost: x\r\nContent-Type: multipart/related; boundary=e\r\n"
        f"Content-Length: {2**40}\r\n"
    )
    for authorization, status in (("", b" 401 "), (f"Authorization: Bearer {served.token}\r\n", b" 413 ")):
        with socket.create_connection(("127.0.0.1", served.port), 20) as connection:
            connection.sendall(f"{head}{authorization}\r\n".encode())
            assert status in connection.recv(100)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("large", b"")
        archive.infolist()[0].file_size = 2**35
    assert served.web.post("/api/uploads", files={"files": ("a.zip", zipped.getvalue())}).status_code == 413
    assert served.web.post("/api/uploads", files={"files": ("a.zip", b"PK")}).status_code == 400
    assert not list((served.data / "incoming").iterdir())


def test_a_large_object_streams_to_disk(service, tmp_path):
    def body():
        yield b"--edge\r\nContent-Type: application/dicom\r\n\r\n"
        with large.open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")
        yield b"\r\n--edge--\r\n"

    large = save(mammogram(np.zeros((10, 2500, 2000), np.uint16)), tmp_path / "large.dcm")
    with Listening(service) as served:
        tracemalloc.start()
        try:
            kind = {"Content-Type": "multipart/related; boundary=edge"}
            assert served.web.post("/dicom-web/studies", content=body(), headers=kind).status_code == 200
            assert served.storescu([large]).returncode == 0
            peak_bytes = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    for path in (large, *service.settings.images_folder.glob("*/*")):
        assert path.stat().st_size > 1e8 > 4 * peak_bytes
        path.unlink()
