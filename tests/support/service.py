"""A service in a process of its own, and the peers that it talks to, all on loopback."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
from pynetdicom import AE, AllStoragePresentationContexts, evt

from tests.support.outside import program
from tests.support.running import free_port, wait_until


class Served:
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
