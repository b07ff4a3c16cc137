"""Callers that fall silent, and a disk that fills, must shut nobody out."""

import socket
from contextlib import ExitStack
from pathlib import Path

import pydicom
import pytest
from pynetdicom import AE
from pynetdicom.dimse_messages import C_STORE_RQ

from mammocast.service.settings import Limits
from tests.support.running import wait_until
from tests.support.service import Listening, Stepped


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with Listening(Stepped(tmp_path_factory.mktemp("stalls") / "data", limits=Limits(stall_seconds=1))) as it:
        yield it


def answer_before_closing(connection):
    try:
        return b"".join(iter(lambda: connection.recv(4096), b""))
    except ConnectionResetError:
        return b""


def test_requests_that_stall_in_their_headers_or_bodies_are_cut_off(impatient):
    head = (
        f"POST {{}} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {impatient.token}\r\nContent-Length: 999\r\n"
        "Content-Type: multipart/form-data; boundary=e\r\n\r\n--e\r\n\r\nhalf"
    )
    paths = ["/api/uploads", "/sign-in", *["/ark/dicom/files"] * 16]
    with ExitStack() as stack:
        connections = []
        for start in ("", "GET / HT", *map(head.format, paths)):
            connections.append(
                stack.enter_context(socket.create_connection(("127.0.0.1", impatient.port), 60))
            )
            connections[-1].sendall(start.encode())
        statuses = [answer_before_closing(connection)[9:12] for connection in connections]
    assert statuses == [b"", b"", b"408", b"408", *[b"503"] * 16]
    assert impatient.web.get("/health").status_code == 200
    assert not [*impatient.service.settings.incoming_folder.iterdir()]


@pytest.mark.parametrize("within_a_pdu", [b"\x04\x00\x00\x00\x10\x00half", b""])
def test_an_association_that_stalls_mid_message_is_ended_and_leaves_no_file(
    impatient, new_study, monkeypatch, within_a_pdu
):
    def only_the_start(message, *arguments):
        yield from [*encode(message, *arguments)][:1]
        association.dimse_timeout = 0.01
        wait_until(
            lambda: [*impatient.service.settings.incoming_folder.iterdir()] or not association.is_established
        )
        association.dul.socket.socket.sendall(within_a_pdu)
        wait_until(lambda: not impatient.dicom.active_associations)

    dataset, sender, encode = pydicom.dcmread(new_study()[1][0]), AE(), C_STORE_RQ.encode_msg
    sender.network_timeout = None
    sender.add_requested_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
    association = sender.associate("127.0.0.1", impatient.dicom_port)
    monkeypatch.setattr(C_STORE_RQ, "encode_msg", only_the_start)
    assert "Status" not in association.send_c_store(dataset)
    wait_until(lambda: not [*impatient.service.settings.incoming_folder.iterdir()])


def test_health_says_when_every_association_is_taken(served, monkeypatch):
    monkeypatch.setattr("mammocast.service.dimse.MAX_ASSOCIATIONS", 1)
    with socket.create_connection(("127.0.0.1", served.dicom_port)):
        wait_until(lambda: served.web.get("/health").json()["status"] == "every DICOM association is in use")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
def test_a_disk_that_fills_while_an_object_arrives_gives_the_status_a700(served, new_study, monkeypatch):
    def full_when_writing(path, mode="r", *arguments, **options):
        is_incoming = mode == "wb" and path.is_relative_to(served.service.settings.incoming_folder)
        return opened(Path("/dev/full") if is_incoming else path, mode, *arguments, **options)

    (uid, files), opened = new_study(), Path.open
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full_when_writing)
        assert served.storescu(files, "--no-halt").stderr.count("Refused: OutOfResources") == 4
        assert served.stow(files).status_code == 503
    assert (served.storescu(files).returncode, served.settled(uid)["images_held"]) == (0, 4)
