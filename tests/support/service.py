"""Services to test, in this process or in their own, and the peers that they talk to, all on loopback."""

import copy
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import httpx
import pydicom
from pynetdicom import AE, AllStoragePresentationContexts, evt

from mammocast import Box, Candidate, Detector, ModelCard
from mammocast.files import short_hash
from mammocast.models.card import SUSPICIOUS, OperatingPoint
from mammocast.scoring.scorer import Scorer
from mammocast.service import dimse
from mammocast.service.audit import Caller
from mammocast.service.core import Service
from mammocast.service.inbox import study_id
from mammocast.service.intake import take_in
from mammocast.service.results import table_columns
from mammocast.service.run import web_server, web_socket
from mammocast.service.settings import Sender, Settings
from mammocast.service.states import show_result
from tests.support.dicom import save
from tests.support.outside import program
from tests.support.running import free_port, wait_until

TOKEN = "a token of our own choice"


class Brightness(Detector):
    """A detector that takes no time, and gives each picture a score of its own."""

    def __init__(self, name="brightness", scale=1000):
        facts = dict.fromkeys(("loader", "description", "licence", "training_data"), "a test")
        points = {SUSPICIOUS: OperatingPoint(threshold=0.5, basis="a test")}
        kinds = {"image_kinds": ["digital", "tomosynthesis"], "architecture": {"scale": scale}}
        super().__init__(ModelCard(name=name, task="detection", operating_points=points, **kinds, **facts))

    def find(self, mammogram):
        score = float(mammogram.picture.mean()) * self.card.architecture["scale"] % 1
        return [Candidate(Box(10, 100, 30, 120), score)]


def with_priors(model):
    """The model, made to ask for priors. `shown` gets the days of each exam's earlier exams."""

    def finish(exam):
        asking.shown[exam.exam.identity.exam_id] = [who.exam_date for who, _ in exam.earlier]
        exam.earlier.append((exam.exam.identity, None))
        return model.finish(replace(exam, earlier=[]))

    asking = copy.copy(model)
    asking.uses_priors, asking.shown, asking.finish = True, {}, finish
    return asking


def changed(path, **tags):
    """A copy of a DICOM file with other values."""
    dataset = pydicom.dcmread(path)
    dataset.update(tags)
    return save(dataset, path.parent / "changed" / f"{short_hash(path, tags)}.dcm")


def traces(folder, *words):
    """The files and words for which the word is in the file. Another process reads them, since closing a
    database's file would take away this process's locks on it."""
    script = (
        "import pathlib, sys\n"
        "for path in filter(pathlib.Path.is_file, pathlib.Path(sys.argv[1]).rglob('*')):\n"
        "    content = path.read_bytes() + bytes(path)\n"
        "    [print(path.name, word) for word in sys.argv[2:] if word.encode() in content]"
    )
    return subprocess.check_output(
        [sys.executable, "-S", "-c", script, folder, *words], text=True
    ).splitlines()


def add_scored_studies(service, rows):
    """Studies 1.5.0, 1.5.1 and so on, without images, whose results have these cells of exam_scores.csv."""
    database, now = service.database, time.time()
    with database.change():
        for at, cells in enumerate(rows):
            uid = f"1.5.{at}"
            ids = {"patient_id": f"P{at}", "accession_number": "", "exam_date": None}
            row = ids | {"exam_id": uid, "notes": "", "note_codes": "", "models": "detection: a 1"} | cells
            shown = {column: row[column] for column in ids}
            database.insert(
                "studies", id=study_id(uid), uid=uid, state="scored", arrived=now + at / 1e4, **shown
            )
            stored = table_columns({"exam_scores.csv": [row]}) | {
                "made": now,
                "models": "{}",
                "delivery": "kept",
            }
            show_result(
                database, [study_id(uid)], database.insert("results", study=study_id(uid), **stored), row
            )


class LocalWorker:
    """Stands in for the scoring process. `meanwhile` is called once, in the middle of the next scoring."""

    capacity, meanwhile = 2, None

    def __init__(self, models, dicom):
        self.scorer = Scorer(tuple(models), report=True, dicom=dicom)
        self.cards, self.uses_priors = self.scorer.cards, self.scorer.uses_priors

    def run(self, function, *arguments, alone=False):
        answer = function(self.scorer, *arguments)
        meanwhile, self.meanwhile = self.meanwhile, None
        if meanwhile:
            meanwhile()
        return answer

    def stop(self):
        pass


class Stepped(Service):
    """A service in this process. Unless it is started, the test takes each step.

    DICOM objects take half of a study's time, so they are made only with `dicom` or a PACS.
    """

    def __init__(self, data, models=None, dicom=False, **settings):
        data.mkdir(exist_ok=True)
        settings = Settings(data, senders=(Sender.parse("127.0.0.1"),), **{"token": TOKEN} | settings)
        super().__init__(settings, LocalWorker(models or [Brightness()], dicom or bool(settings.pacs)))

    def receive(self, files):
        statuses = set()
        for path in files:
            (arrived := self.settings.incoming_folder / path.name).write_bytes(path.read_bytes())
            statuses.add(take_in(arrived, self.inbox, self.audit, Caller("test")).status)
            arrived.unlink(missing_ok=True)
        return statuses

    def score(self, files=()):
        self.receive(files)
        while self.scoring.score_next():
            pass

    def expire(self):
        inbox = replace(self.inbox, settings=replace(self.settings, keep_seconds=0))
        replace(self.retention, inbox=inbox).delete_expired()

    def rows(self, table="exam_scores.csv"):
        return [*self.results.table_rows(table)]


class Client:
    def settled(self, uid):
        def study():
            found = self.web.get(f"/api/studies/{uid}").json()
            return found if found.get("state", "waiting") != "waiting" else None

        return wait_until(study)

    def stow(self, files, path="/dicom-web/studies"):
        head = b"--edge\r\nContent-Type: application/dicom\r\n\r\n"
        body = b"".join(head + file.read_bytes() + b"\r\n" for file in files) + b"--edge--\r\n"
        kind = 'multipart/related; type="application/dicom"; boundary=edge'
        return self.web.post(path, content=body, headers={"Content-Type": kind})

    def storescu(self, files, *options):
        command = [program("storescu"), "-v", "-R", *options, "127.0.0.1", self.dicom_port, *files]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120)


class Listening(Client):
    """The HTTP and DICOM ports of a service in this process."""

    def __init__(self, service, port=0):
        self.service, self.data, self.token = service, service.settings.data, service.settings.token
        self._socket = web_socket(replace(service.settings, port=port))
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {self.token}"}
        self.web = httpx.Client(
            base_url=self.url, timeout=120, verify=False, trust_env=False, headers=headers
        )

    def __enter__(self):
        self._dicom, self._server = dimse.listen(self.service), web_server(self.service)
        self.dicom, self.dicom_port = self._dicom.ae, self._dicom.server_address[1]
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],))
        self._thread.start()
        wait_until(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self.service.stop()
        self._server.should_exit = True
        threading.Thread(target=self._dicom.ae.shutdown).start()  # it takes half a second
        self._thread.join()


class Served(Client):
    """`mammocast serve` in a process of its own."""

    def __init__(self, data, *options, verify=None, environment=None):
        self.data, self.port, self.dicom_port = data, free_port(), free_port()
        self.options, self.environment, self.log = options, environment or {}, data.with_suffix(".log")
        address = f"{'https' if verify else 'http'}://127.0.0.1:{self.port}"
        self.web = httpx.Client(base_url=address, timeout=120, verify=verify or True, trust_env=False)

    def __enter__(self):
        where = "--data", self.data, "--port", self.port, "--dicom-port", self.dicom_port
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "mammocast", "serve", *map(str, (*where, *self.options))],
                stdout=log,
                stderr=log,
                start_new_session=True,
                env=os.environ | self.environment,
            )
        wait_until(self._answers)
        self.token = self.environment.get("MAMMOCAST_TOKEN") or (self.data / "token").read_text().strip()
        self.web.headers["Authorization"] = f"Bearer {self.token}"
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.web.get("/health")


@contextmanager
def pacs(port, answer=lambda dataset: 0, tls=None):
    """Yields the list of objects that it has accepted."""
    stored, server = [], AE("PACS")

    def store(event):
        if not (status := answer(event.dataset)):
            stored.append(event.dataset)
        return status

    server.supported_contexts = AllStoragePresentationContexts
    server.start_server(("127.0.0.1", port), False, tls, [(evt.EVT_C_STORE, store)])
    try:
        yield stored
    finally:
        server.shutdown()


# For the scoring process, which must be able to import them.
_meeting = threading.Barrier(2, timeout=60)


def meet(_scorer):
    return _meeting.wait()


def crash(_scorer):
    os.abort()


def fault(_scorer):
    raise KeyError("Secret^Name")
