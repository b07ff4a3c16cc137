import os
import random
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from mammocast import MammocastError
from mammocast.pacs.address import Tls
from mammocast.service.database import Database
from mammocast.service.intake import Status, take_in
from mammocast.service.settings import Limits, Settings
from mammocast.service.state import Service
from mammocast.service.worker import Worker, WorkerError
from mammocast.workflows.studies import ModelChoice, score_study
from tests.support.running import free_port, wait_until
from tests.support.service import Served, pacs

STUDIES, KILLS = (200, 10) if os.environ.get("SOAK") else (24, 3)


def test_four_senders_and_random_kills_lose_and_double_nothing(risk_only, new_study, tmp_path):
    studies, port, draw = dict(new_study() for _ in range(STUDIES)), free_port(), random.Random(0)
    served = Served(
        tmp_path / "data", *risk_only, "--quiet-seconds", 0.3, "--pacs", f"dicom://PACS@127.0.0.1:{port}"
    )

    def send(files):
        """Each file until it has been acknowledged, and never after."""
        deadline = time.monotonic() + 900
        while files := files[served.storescu(files).stderr.count("Store Response (Success)") :]:
            assert time.monotonic() < deadline
            time.sleep(0.5)
        time.sleep(0.4)

    with pacs(port) as stored, ThreadPoolExecutor(4) as senders:
        sending, unfinished = senders.map(send, studies.values()), []
        for _ in range(KILLS):
            with served:
                time.sleep(draw.uniform(0.3, 2.5))
            unfinished.append(STUDIES - len({one.StudyInstanceUID for one in stored}))
        with served:
            list(sending)
            wait_until(
                lambda: all(
                    (one["state"], one["delivery"]) == ("scored", "sent")
                    for one in served.web.get("/api/studies?limit=999").json()
                ),
                600,
            )
            assert {
                one["study_uid"]: one["images_held"]
                for one in served.web.get("/api/studies?limit=999").json()
            } == dict.fromkeys(studies, 4)
    assert min(unfinished) > 0
    # An object sent just before a kill comes again under its UID, which a PACS stores once.
    distinct = {one.SOPInstanceUID: one for one in stored}
    assert Counter(one.StudyInstanceUID for one in distinct.values()) == dict.fromkeys(studies, 2)
    assert all(one == distinct[one.SOPInstanceUID] for one in stored)


def test_a_full_queue_refuses_and_a_pacs_that_is_down_is_tried_until_it_is_up(risk_only, new_study, tmp_path):
    (uid, files), (_, others), port = new_study(), new_study(), free_port()
    options = "--max-waiting", 1, "--quiet-seconds", 3600, "--pacs", f"dicom://PACS@127.0.0.1:{port}"
    with Served(tmp_path / "data", *risk_only, *options) as served:
        assert served.stow(files).status_code == 200
        assert "Refused: OutOfResources" in served.storescu(others).stderr
        refusal = served.stow(others)
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "60")
        assert served.web.get("/health").json() == {"status": "the queue is full"}

        served.web.post(f"/api/studies/{uid}/score")
        wait_until(lambda: "could not be reached" in served.settled(uid)["remark"])
        with pacs(port) as stored:
            wait_until(lambda: served.settled(uid)["delivery"] == "sent")
            served.web.post(f"/api/studies/{uid}/send")
            wait_until(lambda: len(stored) == 4)
        assert stored[:2] == stored[2:]
        served.process.terminate()
        served.process.wait(30)
    assert "Traceback" not in served.log.read_text()


def crash(_scorer):
    os.abort()


def fault(_scorer):
    raise KeyError("Secret^Name")


@pytest.fixture(scope="module")
def worker(risk_folder):
    worker = Worker(ModelChoice("risk", None, str(risk_folder)))
    yield worker
    worker.stop()


@pytest.fixture
def service(worker, tmp_path, monkeypatch):
    """Without its threads: the test takes each step."""
    monkeypatch.setattr("tempfile.tempdir", None)
    (tmp_path / "data").mkdir()
    return Service(
        Settings(tmp_path / "data", "", 0, 0, "US", (), None, 0, 0, Limits(9, 0, 0), Tls(), ""), worker
    )


def arrive(service, files):
    copies = [service.inbox.incoming / path.name for path in files]
    for path, copy in zip(files, copies, strict=True):
        copy.write_bytes(path.read_bytes())
    return {take_in(copy, service.inbox, service.audit, "test").status for copy in copies}


def test_a_study_that_crashes_the_worker_waits_behind_the_others_and_then_fails(
    service, new_study, monkeypatch
):
    (bad, bad_files), (good, good_files), run = new_study(), new_study(), service.worker.run
    with pytest.raises(WorkerError, match=r"^KeyError in fault, line \d+$"):
        run(fault)
    arrive(service, [*bad_files])
    arrive(service, good_files)
    monkeypatch.setattr("mammocast.service.inbox._RETRY_SECONDS", 0)
    for function in (crash, score_study, fault, fault):
        arguments = slice(None) if function is score_study else slice(0)
        monkeypatch.setattr(
            service.worker, "run", lambda _, *given, f=function, a=arguments: run(f, *given[a])
        )
        service._score_one()
    assert [service.study(uid)["state"] for uid in (bad, good)] == ["failed", "scored"]
    assert service.inbox.delete_old_images() == [good]


def test_images_are_deleted_but_results_stay_and_are_not_replaced_from_fewer(service, new_study):
    uid, files = new_study()
    arrive(service, files)
    assert service.inbox.delete_old_images() == []
    service._score_one()
    before = list(service.results.table_rows("exam_scores.csv"))
    assert (
        replace(service.inbox, settings=replace(service.settings, keep_seconds=60)).delete_old_images() == []
    )
    assert (service.inbox.delete_old_images(), list(service.settings.data.glob("images/*"))) == ([uid], [])

    arrive(service, files[:1])
    service._score_one()
    assert "result from 4 images stays" in service.study(uid)["remark"]
    assert (list(service.results.table_rows("exam_scores.csv")), before[0]["risk_5y"] > 0) == (before, True)


def test_an_image_that_comes_during_scoring_is_not_forgotten(service, new_study):
    uid, files = new_study()
    arrive(service, files[:3])
    study = service.inbox.next_due()
    arrive(service, files[3:])
    service.inbox.settle(study)
    assert (service.study(uid)["state"], len(service.inbox.next_due().sources)) == ("waiting", 4)


def test_a_full_disk_refuses_and_loses_no_study(service, new_study, monkeypatch):
    def no_space(*_):
        raise OSError(28, "No space left on device")

    (uid, files), (_, others) = new_study(), new_study()
    arrive(service, files)
    with monkeypatch.context() as patch:
        patch.setattr("mammocast.service.inbox.Inbox.free_bytes", lambda _: -1)
        assert arrive(service, others) == {Status.OUT_OF_RESOURCES}
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", no_space)
        assert arrive(service, others) == {Status.OUT_OF_RESOURCES}
        with pytest.raises(OSError, match="No space"):
            service._score_one()
    service._score_one()
    assert [(one["study_uid"], one["state"]) for one in service.studies(9)] == [(uid, "scored")]
    assert len(list(service.settings.data.glob("results/*"))) == 1


def test_a_queue_of_a_later_format_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "queue.sqlite").execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(MammocastError, match="newer mammocast"):
        Database(tmp_path / "queue.sqlite")
