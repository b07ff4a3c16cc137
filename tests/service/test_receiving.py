import csv
import io
import json
import re
import socket
import subprocess
import zipfile
from pathlib import Path

import httpx
import numpy as np
import pydicom
import pytest

from mammocast import predict
from mammocast.service.web.guard import OPEN_PATHS
from tests.support.dicom import encoded, mammogram, save
from tests.support.outside import program
from tests.support.running import wait_until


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
    assert (float(row["risk_5y"]), row["models"].split()[0]) == (pytest.approx(expected), "small")
    assert not list(served.data.parent.rglob("b.dcm"))


def test_a_late_image_makes_a_new_result_that_cites_the_old_and_ours_are_not_input(
    served, new_study, tmp_path
):
    def report():
        return served.web.get(f"/api/studies/{uid}/dicom/measurements.dcm").content

    uid, files = new_study(views=[("L", "CC"), ("L", "MLO"), ("R", "CC"), ("R", "MLO")])
    served.stow(files[:3])
    assert (served.settled(uid)["state"], risk_of(served.settled(uid))) == ("not scorable", None)
    served.stow(files[3:])
    assert risk_of(served.settled(uid)) > 0
    first = report()

    (tmp_path / "ours.dcm").write_bytes(first)
    assert served.stow([*files, tmp_path / "ours.dcm"]).status_code == 200
    assert served.web.get(f"/api/studies/{uid}").json()["state"] == "scored"
    served.web.post(f"/api/studies/{uid}/score")
    assert ("same result" in served.settled(uid)["remark"], report()) == (True, first)

    _, (repeat,) = new_study(
        views=[("L", "CC")],
        seed=9,
        StudyInstanceUID=uid,
        PatientID=served.settled(uid)["patient_id"],
        AcquisitionTime="235900",
    )
    served.stow([repeat])
    assert served.settled(uid)["images_held"] == 5
    (cited,) = pydicom.dcmread(io.BytesIO(report())).PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert (
        cited.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        == pydicom.dcmread(io.BytesIO(first)).SOPInstanceUID
    )


def test_a_study_of_two_patients_fails_alone_and_is_mended_by_sending_it_again(served, new_study):
    (uid, files), (other, other_files) = new_study(), new_study()
    right = pydicom.dcmread(files[0])
    wrong = pydicom.dcmread(files[0])
    wrong.PatientID = "someone else"
    served.stow([save(wrong, files[0]), *files[1:], *other_files])
    failed = served.settled(uid)
    assert (failed["state"], "2 different patient ids" in failed["remark"], failed["result"]) == (
        "failed",
        True,
        None,
    )
    assert served.settled(other)["state"] == "scored"
    served.stow([save(right, files[0])])
    assert served.settled(uid)["state"] == "scored"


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
    assert "Invalid value" not in served.log.read_text()
    assert not re.search(f"Secret|Hidden|{served.token}", audit + served.log.read_text())
    assert all(
        not path.stat().st_mode & 0o077
        for path in (served.data, served.data / "token", served.data / "queue.sqlite")
    )


def test_every_route_with_patient_data_needs_the_token(served):
    with httpx.Client(base_url=served.web.base_url, trust_env=False) as stranger:
        paths = stranger.get("/openapi.json").json()["paths"]
        routes = [(method, path) for path in paths for method in paths[path] if path not in OPEN_PATHS]
        routes += [("get", path) for path in ("/", "/report.html", "/report_pages/a/b")]
        assert len(routes) > 15
        for headers in (
            {},
            {"Authorization": "Bearer "},
            {"Authorization": "Bearer x"},
            {"Cookie": "mammocast=x"},
        ):
            assert {
                stranger.request(
                    *route, headers=headers | {"Authorization": headers.get("Authorization", "").strip()}
                ).status_code
                for route in routes
            } == {401}
        assert stranger.get("/health").json() == {"status": "ok"}
        assert "mammocast_studies_waiting" in stranger.get("/metrics").text
        assert "/dicom-web/studies" in stranger.get("/docs").text

        assert stranger.post("/sign-in", data={"token": "x"}).status_code == 401
        stranger.post("/sign-in", data={"token": served.token})
        assert (stranger.get("/").status_code, stranger.post("/api/uploads").status_code) == (200, 401)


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
        archive.infolist()[0].file_size = 2**30
    assert served.web.post("/api/uploads", files={"files": ("a.zip", zipped.getvalue())}).status_code == 413
    assert served.web.post("/api/uploads", files={"files": ("a.zip", b"PK")}).status_code == 400
    assert not list((served.data / "incoming").iterdir())


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="it reads peak memory from /proc")
def test_an_object_of_500_mb_streams_to_disk(served, tmp_path):
    def peak_kib():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{served.process.pid}/status").read_text())[1])

    def body():
        yield b"--edge\r\nContent-Type: application/dicom\r\n\r\n"
        with large.open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")
        yield b"\r\n--edge--\r\n"

    large = save(
        mammogram(np.zeros((50, 2500, 2000), np.uint16), StudyInstanceUID="1.500"), tmp_path / "large.dcm"
    )
    before = peak_kib()
    kind = {"Content-Type": "multipart/related; boundary=edge"}
    assert served.web.post("/dicom-web/studies", content=body(), headers=kind).status_code == 200
    assert served.storescu([large]).returncode == 0
    assert peak_kib() - before < 100_000
    for path in (large, *(one for one in served.data.glob("images/*/*") if one.stat().st_size > 5e8)):
        assert path.stat().st_size > 5e8
        path.write_bytes(b"")


def test_the_page_signs_in_uploads_and_leads_to_the_report(served, new_study, browser):
    patient = "<img src=x onerror=alert(1)>"
    uid, files = new_study(PatientID=patient)
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.goto(str(served.web.base_url))
        page.get_by_label("Token").fill(served.token)
        page.keyboard.press("Enter")
        page.get_by_label("DICOM files or zips").set_input_files(files)
        page.get_by_role("button", name="Upload and score").click()
        page.get_by_text("Files queued: 4 of 4.").wait_for()
        page.get_by_role("row").filter(has_text=patient).get_by_role("link", name="Report").click()
        assert page.locator("h1").inner_text() == patient
        assert f"{risk_of(served.settled(uid)):.1%}" in page.locator("#risk .big").inner_text()
        page.get_by_role("link", name="All exams").click()
        page.get_by_role("link", name=patient).wait_for()
        assert faults == []
