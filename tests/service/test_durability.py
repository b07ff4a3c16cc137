import os
import random
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from mammocast import MammocastError
from mammocast.service.inbox import study_id
from mammocast.service.intake import Status
from mammocast.service.settings import Limits
from mammocast.service.worker import NoModelsError, Worker, WorkerError
from mammocast.workflows.studies import ModelChoice
from tests.support.running import free_port, wait_until
from tests.support.service import Brightness, Listening, Served, Stepped, crash, fault, meet, pacs

STUDIES_A_LIFE, KILLS = (18, 10) if os.environ.get("SOAK") else (4, 2)


def test_four_senders_and_random_kills_lose_and_double_nothing(risk_only, new_study, tmp_path):
    """Each kill comes after a random number of lines in the audit log, and so at work on any machine."""
    port, draw, studies, unsent = free_port(), random.Random(0), [], []
    options = "--quiet-seconds", 0.3, "--pacs", f"dicom://PACS@127.0.0.1:{port}"
    served = Served(tmp_path / "data", *risk_only, *options, environment={"MAMMOCAST_TOKEN": "our own"})

    def send(files):
        """Returns the files that were not acknowledged."""
        return files[served.storescu(files).stderr.count("Store Response (Success)") :]

    def events():
        return (served.data / "audit.jsonl").read_text().count("\n")

    with pacs(port) as stored, ThreadPoolExecutor(4) as senders:
        for _ in range(KILLS):
            uids, files = zip(*(new_study() for _ in range(STUDIES_A_LIFE)), strict=True)
            studies += uids
            with served:
                # A study makes six lines: four images received, one result scored and delivered.
                moment = events() + draw.randrange(1, 6 * STUDIES_A_LIFE)
                sending = senders.map(send, [*unsent, *files])
                wait_until(lambda moment=moment: events() >= moment)
            unsent = [*filter(None, sending)]
        with served:
            assert not any(map(send, unsent))
            wait_until(
                lambda: {(one["state"], one["delivery"]) for one in listed(served)} == {("scored", "sent")},
                600,
            )
            assert {study["study_uid"]: study["images_held"] for study in listed(served)} == dict.fromkeys(
                studies, 4
            )
    # An object sent just before a kill comes again under its UID, which a PACS stores once.
    distinct = {dataset.SOPInstanceUID: dataset for dataset in stored}
    assert Counter(dataset.StudyInstanceUID for dataset in distinct.values()) == dict.fromkeys(studies, 2)
    assert all(dataset == distinct[dataset.SOPInstanceUID] for dataset in stored)


def listed(served):
    return served.web.get("/api/studies?limit=999").json()


def test_a_full_queue_refuses_new_studies_only(new_study, tmp_path):
    (_, files), (_, others) = new_study(), new_study()
    with Listening(Stepped(tmp_path / "data", limits=Limits(waiting_studies=1))) as served:
        assert served.stow(files).status_code == 200
        assert "Refused: OutOfResources" in served.storescu(others).stderr
        refusal = served.stow(others)
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "60")
        assert served.web.get("/health").json() == {"status": "the queue is full"}


def test_the_scoring_process_takes_calls_at_once_and_comes_back_after_a_crash(tmp_path):
    worker = Worker(ModelChoice({"detection": [Brightness()]}, "detection"), tmp_path)
    try:
        with ThreadPoolExecutor(2) as threads:
            assert sorted(threads.map(worker.run, [meet, meet])) == [0, 1]
        with pytest.raises(WorkerError, match=r"^KeyError in fault, line \d+$"):
            worker.run(fault, alone=True)
        with pytest.raises(WorkerError, match="ended with status"):
            worker.run(crash)
        with pytest.raises(WorkerError, match="KeyError"):
            worker.run(fault)
    finally:
        worker.stop()


def test_a_study_that_crashes_waits_behind_the_others_is_tried_alone_and_then_fails(
    service, new_study, monkeypatch
):
    (bad, bad_files), (good, good_files), run, calls = new_study(), new_study(), service.worker.run, []

    def crash_on_the_bad(function, question, alone):
        calls.append((question.studies == [study_id(bad)], alone))
        if calls[-1][0]:
            raise WorkerError("a crash")
        return run(function, question)

    monkeypatch.setattr("mammocast.service.scoring.RETRY_SECONDS", 0)
    service.worker.run = crash_on_the_bad
    service.score([*bad_files, *good_files])
    service.expire()
    assert calls == [(True, False), (False, False), (True, True), (True, True)]
    studies = map(service.worklist.study, (bad, good))
    assert [(study["state"], study["images_held"]) for study in studies] == [("failed", 4), ("scored", 0)]


def test_no_study_fails_because_the_models_cannot_be_loaded(service, new_study, monkeypatch):
    def no_models(*_, **__):
        raise NoModelsError("the models could not be loaded again")

    uid, files = new_study()
    service.receive(files)
    with monkeypatch.context() as patch:
        patch.setattr(service.worker, "run", no_models)
        for _ in range(4):
            with pytest.raises(NoModelsError):
                service.score()
    service.score()
    assert service.worklist.study(uid)["state"] == "scored"


def test_a_full_disk_refuses_and_loses_no_study(service, new_study, monkeypatch):
    def no_space(*_):
        raise OSError(28, "No space left on device")

    (uid, files), (_, others) = new_study(), new_study()
    service.receive(files)
    with monkeypatch.context() as patch:
        patch.setattr("mammocast.service.inbox.Inbox.free_bytes", lambda _: -1)
        assert (service.receive(others), service.faults()) == (
            {Status.OUT_OF_RESOURCES},
            ["the disk is full"],
        )
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", no_space)
        assert service.receive(others) == {Status.OUT_OF_RESOURCES}
        with pytest.raises(OSError, match="No space"):
            service.score()
    service.score()
    assert [row["exam_id"] for row in service.rows()] == [uid]
    assert len([*service.settings.results_folder.iterdir()]) == 1


def test_a_queue_of_a_later_format_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "queue.sqlite").execute("PRAGMA user_version = 3").connection.close()
    with pytest.raises(MammocastError, match="newer mammocast"):
        Stepped(tmp_path)
