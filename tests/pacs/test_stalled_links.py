"""A link to the PACS that stalls within a message must not hold a thread, or the process, for ever."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from pynetdicom.dul import DULServiceProvider

from mammocast.pacs.address import Pacs
from mammocast.pacs.connection import OutageError
from mammocast.pacs.fetcher import Fetcher
from mammocast.pacs.sending import DeliveryError, deliver
from tests.support.dicom import mammogram, save
from tests.support.running import wait_until


@contextmanager
def stalling(start):
    """A peer that answers with these bytes and then falls silent. Yields its port, and an event for that."""
    has_stalled = threading.Event()

    def answer():
        with suppress(OSError), listener.accept()[0] as caller:
            caller.recv(2**16)
            caller.sendall(start)
            has_stalled.set()
            caller.settimeout(90)  # if it comes to this, the test has failed
            while caller.recv(2**16):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield listener.getsockname()[1], has_stalled


HALF_A_PDU = b"\x02\x00\x00\x00\x10\x00half"


def no_association_is_left():
    return not any(isinstance(thread, DULServiceProvider) for thread in threading.enumerate())


def test_a_delivery_that_stalls_within_a_pdu_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("mammocast.pacs.associations.TIMEOUT_SECONDS", 0.2)
    files = [save(mammogram(), tmp_path / "a.dcm")]
    with ThreadPoolExecutor() as threads, stalling(HALF_A_PDU) as (port, _), pytest.raises(DeliveryError):
        threads.submit(deliver, files, Pacs.parse(f"dicom://PACS@127.0.0.1:{port}")).result(30)
    wait_until(no_association_is_left, 30)


@pytest.mark.parametrize(("scheme", "start"), [("dicom://PACS@", HALF_A_PDU), ("http://", b"HTTP/1.1 2")])
def test_closing_a_fetcher_ends_a_request_that_waits(scheme, start):
    with ThreadPoolExecutor() as threads, stalling(start) as (port, has_stalled):
        fetcher = Fetcher(Pacs.parse(f"{scheme}127.0.0.1:{port}"), patience_seconds=600)
        request = threads.submit(fetcher.studies_of, "007")
        assert has_stalled.wait(30)
        threads.submit(fetcher.close).result(30)
        with pytest.raises(OutageError):
            request.result(30)
    wait_until(no_association_is_left, 30)
