"""An Orthanc server on loopback, which can be stopped and started again with the same studies."""

import json
import os
import subprocess
from contextlib import suppress

import httpx

from tests.support.outside import program
from tests.support.running import free_port, wait_until

AUTHORIZATION = "Basic YTpi"


class Orthanc:
    """It knows mammocast's default AE title at `move_port`."""

    def __init__(self, folder):
        port, self.dicom_port, self.move_port = free_port(), free_port(), free_port()
        self.dicom_url = f"dicom://ORTHANC@127.0.0.1:{self.dicom_port}"
        self.web_url = f"http://127.0.0.1:{port}/dicom-web"
        settings = {
            **{"HttpPort": port, "DicomPort": self.dicom_port, "DicomAet": "ORTHANC"},
            **{"StorageDirectory": str(folder / "orthanc"), "IndexDirectory": str(folder / "orthanc")},
            **{"RemoteAccessAllowed": False, "AuthenticationEnabled": True, "RegisteredUsers": {"a": "b"}},
            "DicomModalities": {"us": ["MAMMOCAST", "127.0.0.1", self.move_port]},
            "Plugins": ["/usr/share/orthanc/plugins/libOrthancDicomWeb.so"],
        }
        self._settings = folder / "orthanc.json"
        self._settings.write_text(json.dumps(settings))
        self.client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", auth=("a", "b"), timeout=60, trust_env=False
        )

    def start(self):
        def answers():
            with suppress(httpx.TransportError):
                return self.client.get("/plugins/dicom-web").is_success

        # Without TCP_NODELAY, DCMTK waits 40 ms for every message.
        command = [program("Orthanc"), self._settings]
        self._process = subprocess.Popen(command, env=os.environ | {"TCP_NODELAY": "1"})
        wait_until(answers)
        return self

    def stop(self, *_):
        self._process.kill()
        self._process.wait()

    __enter__, __exit__ = start, stop

    def store(self, paths):
        for path in paths:
            self.client.post("/instances", content=path.read_bytes()).raise_for_status()
