"""Retention and erasure."""

import json
import sqlite3
from contextlib import closing

import pydicom
import pytest

from mammocast.pacs.address import Pacs
from mammocast.service.inbox import study_id
from tests.support.running import free_port
from tests.support.service import Listening, Stepped, changed, pacs, traces


def test_images_expire_but_scores_reports_and_unfinished_studies_stay(service, new_study):
    (uid, files), (waiting, others) = new_study(), new_study()
    service.score(files)
    service.receive(others)
    before = service.rows()
    assert not service.retention.delete_expired()
    service.expire()
    assert [path.name for path in service.settings.images_folder.iterdir()] == [study_id(waiting)]
    assert (service.rows(), service.worklist.study(uid)["has_report"]) == (before, True)
    assert not service.inbox.score_again(study_id(uid))


@pytest.mark.parametrize("seconds", [0, 1e-9])
def test_reports_expire_or_are_never_kept_but_only_once_they_have_been_sent(tmp_path, new_study, seconds):
    port, (uid, files) = free_port(), new_study(PatientBirthDate="19570304")
    address = Pacs.parse(f"dicom://PACS@127.0.0.1:{port}")
    service = Stepped(tmp_path / "data", pacs=address, keep_seconds=0, keep_report_seconds=seconds)
    service.score(files)
    service.retention.delete_expired()
    assert bool([*service.settings.results_folder.rglob("*.jpg")]) == bool(seconds)
    with pacs(port) as stored:
        assert (service.outbox.send_next(), len(stored) >= 3) == (True, True)
    service.retention.delete_expired()
    assert not [*service.settings.results_folder.iterdir()]
    assert not traces(service.settings.data, "Secret", "19570304", "1957-03-04")
    study = service.worklist.study(uid)
    assert (study["has_report"], study["detection_score"]) == (False, service.rows()[0]["detection_score"])


def test_erasing_a_patient_leaves_nothing_of_her_and_all_of_the_others(tmp_path, new_study):
    service = Stepped(tmp_path / "data", dicom=True)
    hers = {"PatientID": "GONE/77", "PatientName": "Vanished^Lady", "AccessionNumber": "ACC-GONE"}
    first, files = new_study(StudyInstanceUID="1.2.999.1", **hers)
    second, later = new_study(StudyInstanceUID="1.2.999.2", StudyDate="20230102", **hers)
    other, others = new_study(StudyInstanceUID="1.2.999.10")
    instances = [pydicom.dcmread(path).SOPInstanceUID for path in files]
    with Listening(service) as listening:
        service.score([*files[:2], *others])
        before = service.worklist.study(other)["detection_score"]
        service.score(files[2:])
        service.expire()
        service.score([*later, *others, changed(others[0], SOPInstanceUID="1.8", **hers)])
        service.database.insert(
            "ark_scores", line=json.dumps({"PatientID": "GONE/77", "StudyInstanceUID": "1.555"})
        )
        service.audit.record("scored for Ark", study="1.555")
        listening.web.put("/api/patients/GONE%2F77/risk-factors", json={"weight_kg": 61}).raise_for_status()
        for path in (f"/api/studies/{first}", f"/studies/{study_id(second)}", "/?q=GONE/77"):
            assert listening.web.get(path).status_code == 200
        (service.settings.data / "audit.jsonl").rename(service.settings.data / "audit.jsonl.1")

        answer = listening.web.delete("/api/patients/GONE%2F77").json()
        assert answer == {"studies": 2, "images": 9, "results": 3, "other_records": 2, "is_complete": True}
        for path in (f"/api/studies/{first}", f"/studies/{study_id(second)}"):
            assert listening.web.get(path).status_code == 404
        assert listening.web.delete("/api/patients/GONE%2F77").status_code == 404
        ids = f'"{first}"', f"{first}/", second, study_id(first), study_id(second), "1.555", *instances
        assert not traces(service.settings.data, "GONE", "Vanished", *ids)

    service.score()
    assert [(row["exam_id"], row["detection_score"]) for row in service.rows()] == [(other, before)]
    lines = [json.loads(line) for path in service.settings.data.glob("audit*") for line in path.open()]
    assert {line["study"] for line in lines if "study" in line} == {other}
    assert [line["user"] for line in lines if line["event"] == "patient erased"] == ["owner"]


def test_an_erasure_that_a_long_read_or_a_restart_interrupts_is_finished_later(service, new_study):
    service.score(new_study(PatientID="GONE")[1])
    service.database.run("PRAGMA busy_timeout = 1")
    with closing(sqlite3.connect(service.settings.queue_path)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM current_exams").fetchall()
        assert not service.erasure.erase_patient("GONE").is_complete
        assert traces(service.settings.data, "GONE")
    Stepped(service.settings.data).erasure.finish()
    assert not traces(service.settings.data, "GONE")


def test_a_patient_who_is_erased_while_she_is_scored_does_not_come_back(service, new_study):
    uid, files = new_study(PatientID="GONE", StudyInstanceUID="1.2.999.1")
    service.worker.meanwhile = lambda: service.erasure.erase_patient("GONE")
    service.score(files)
    assert not traces(service.settings.data, "GONE", uid)
