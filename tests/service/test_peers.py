import re
import socket
import ssl
import subprocess
from datetime import date

import pydicom
import pytest

from mammocast.pacs.address import Pacs, Tls
from mammocast.pacs.sending import DeliveryError, deliver
from mammocast.phantom.cohort import write_cohort
from mammocast.service.inbox import study_id
from tests.support.orthanc import AUTHORIZATION, Orthanc
from tests.support.outside import program
from tests.support.running import free_port, mammocast, wait_until
from tests.support.service import Brightness, Listening, Served, Stepped, changed, pacs, with_priors


@pytest.fixture
def orthanc(shared_orthanc):
    for patient in shared_orthanc.client.get("/patients").json():
        shared_orthanc.client.delete(f"/patients/{patient}")
    return shared_orthanc


@pytest.fixture(scope="module")
def shared_orthanc(tmp_path_factory):
    with Orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        yield server


@pytest.mark.parametrize("protocol", ["C-STORE", "STOW-RS"])
def test_an_exam_sent_from_orthanc_comes_back_into_the_same_study(orthanc, protocol, tmp_path):
    client = orthanc.client
    write_cohort(tmp_path / "exam", 1, seed=1, rows=400, cancer_fraction=1)
    (study,) = {
        client.post("/instances", content=path.read_bytes()).json()["ParentStudy"]
        for path in tmp_path.glob("exam/**/*.dcm")
    }
    address = orthanc.dicom_url if protocol == "C-STORE" else orthanc.web_url
    with Listening(Stepped(tmp_path / "data", pacs=Pacs.parse(address, AUTHORIZATION))) as served:
        client.put(
            "/modalities/ai", json={"AET": "MAMMOCAST", "Host": "127.0.0.1", "Port": served.dicom_port}
        )
        web = {
            "Url": f"{served.web.base_url}/dicom-web/",
            "HttpHeaders": {"Authorization": f"Bearer {served.token}"},
        }
        client.put("/dicom-web/servers/ai", json=web)
        sending = "/modalities/ai/store" if protocol == "C-STORE" else "/dicom-web/servers/ai/stow"
        client.post(sending, json={"Resources": [study]}).raise_for_status()
        served.service.score()
        served.service.outbox.send_next()
        (sent,) = served.web.get("/api/studies").json()

        assert (client.get("/studies").json(), len(client.get("/patients").json())) == ([study], 1)
        modalities = [
            one["MainDicomTags"]["Modality"] for one in client.get(f"/studies/{study}/series").json()
        ]
        assert sorted(modalities) == ["MG"] * 4 + ["OT", "PR", "SR", "SR"]
        # As a routing rule would, Orthanc forwards the study again, now with our results in it.
        client.post(sending, json={"Resources": [study]}).raise_for_status()
        assert served.web.get("/api/studies").json()[0]["images_held"] == 4
        assert served.settled(sent["study_uid"])["delivery"] == "sent"
        assert (served.data / "audit.jsonl").read_text().count('"delivered"') == 1


@pytest.mark.parametrize("protocol", ["C-GET", "WADO-RS"])
def test_priors_are_fetched_from_the_pacs_and_not_kept(orthanc, new_study, protocol, tmp_path, monkeypatch):
    model = with_priors(Brightness())
    (_, earlier), (uid, files) = new_study(PatientID="H", StudyDate="20180102"), new_study(PatientID="H")
    orthanc.store([*earlier, *files])
    archive = Pacs.parse(orthanc.dicom_url if protocol == "C-GET" else orthanc.web_url, AUTHORIZATION)
    service = Stepped(tmp_path / "data", [model], priors_from=archive)
    monkeypatch.setattr("tempfile.tempdir", str(service.settings.incoming_folder))  # as `serve` sets it
    with Listening(service):
        service.score(files)
    assert (model.shown[uid], len(service.rows())) == ([date(2018, 1, 2)], 1)
    assert not [*service.settings.incoming_folder.iterdir()]


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_tls_on_both_ports_and_to_the_pacs_and_only_listed_senders(risk_only, new_study, tmp_path):
    pem, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    names = "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [
            program("openssl"),
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            *names,
            "-out",
            pem,
            "-keyout",
            key,
        ],
        check=True,
    )
    tls, port, (uid, files) = Tls(pem, key, pem), free_port(), new_study()
    options = [
        *("--tls-cert", pem, "--tls-key", key, "--tls-ca", pem, "--dicom-tls", "--quiet-seconds", 0.5),
        *("--allow-sender", "MODALITY@127.0.0.0/8", "--allow-sender", "ELSEWHERE@192.0.2.1"),
        *("--pacs", f"dicoms://PACS@127.0.0.1:{port}"),
    ]
    trusting = ssl.create_default_context(cafile=pem)
    with (
        Served(tmp_path / "data", *risk_only, *options, verify=trusting) as served,
        pacs(port, tls=tls.for_listening()) as stored,
    ):
        secure = "+tls", key, pem, "+cf", pem
        for refused in (
            [*secure, "-aet", "OTHER"],
            [*secure, "-aet", "ELSEWHERE"],
            ["-aet", "MODALITY"],
            ["+tla", "+cf", pem, "-aet", "MODALITY"],
        ):
            assert served.storescu(files, *refused).returncode != 0
        assert served.web.get("/api/studies").json() == []
        with socket.create_connection(("127.0.0.1", served.dicom_port)):  # and then says nothing
            assert served.storescu(files, *secure, "-aet", "MODALITY").returncode == 0
        wait_until(lambda: served.settled(uid)["delivery"] == "sent")
        assert {one.StudyInstanceUID for one in stored} == {uid}

        with pytest.raises(DeliveryError):
            deliver(files, Pacs.parse(f"dicoms://PACS@127.0.0.1:{port}", tls=Tls(pem, key)))
        assert len(stored) == 2

        assert served.stow([changed(files[0], StudyInstanceUID="../x")]).status_code == 200
        served.web.close()
        served.process.terminate()
        served.process.wait(60)
    assert not re.search("Traceback|Invalid value|Secret", served.log.read_text())
    assert not [path for path in (served.data, *served.data.rglob("*")) if path.stat().st_mode & 0o077]


def test_objects_that_the_pacs_has_taken_are_not_sent_again_while_it_refuses_another(new_study, tmp_path):
    port, (uid, files), refused = free_port(), new_study(), {pydicom.uid.MammographyCADSRStorage}
    service = Stepped(tmp_path / "data", pacs=Pacs.parse(f"dicom://PACS@127.0.0.1:{port}"))
    service.score(files)
    with pacs(port, lambda one: 0xA900 * (one.SOPClassUID in refused)) as stored:
        for state in ("waiting", "waiting", "sent"):
            if state == "sent":
                refused.clear()
            service.database.run("UPDATE results SET due = 0")
            assert (service.outbox.send_next(), service.worklist.study(uid)["delivery"]) == (True, state)
    objects = service.results.files(service.results.current(study_id(uid)), "dicom_results")
    assert len({one.SOPInstanceUID for one in stored}) == len(stored) == len(objects)


def test_an_answer_that_confirms_nothing_is_no_delivery(served, new_study, tmp_path):
    _, files = new_study()
    with pytest.raises(DeliveryError, match="answered 401"):
        deliver(files, Pacs.parse(f"{served.web.base_url}/dicom-web"))
    refused = pydicom.dcmread(files[0]).SOPInstanceUID
    with pacs(port := free_port(), lambda one: 0xA700 * (one.SOPInstanceUID == refused)) as stored:
        with pytest.raises(DeliveryError, match="A700"):
            deliver(files, Pacs.parse(f"dicom://PACS@127.0.0.1:{port}"))
        assert len(stored) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--pacs", "pacs:104"], "dicom://AE@HOST:PORT"),
        (["--pacs", "https://me:secret@127.0.0.1/"], "MAMMOCAST_PACS_AUTHORIZATION"),
        (["--allow-sender", "PACS"], "no IP address"),
        (["--dicom-tls"], "--tls-cert"),
        (["--tls-cert", "nowhere.pem"], "TLS files"),
        (["--user-header", "X-User"], "--trusted-proxy"),
        (["--keep-report-days", "-1"], "--keep-report-days is -1"),
        (["--baseline", "spring"], "such as 2026-01:2026-03"),
        (["--ae-title", "seventeen letters"], "1 to 16"),
    ],
)
def test_a_wrong_call_is_one_message(options, message, tmp_path):
    status, output = mammocast("serve", "--data", tmp_path, *options)
    assert (status, message in output, "secret" in output) == (2, True, False)
