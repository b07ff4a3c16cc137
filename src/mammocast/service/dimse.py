"""The DICOM port: C-ECHO and C-STORE, for the senders that are allowed."""

import socket
import ssl
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from pydicom import Dataset
from pynetdicom import AE, AllStoragePresentationContexts, _config, dimse_messages, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import AssociationServer

from mammocast.pacs.associations import SYNTAXES, stall_handlers
from mammocast.service.audit import Caller
from mammocast.service.core import Service
from mammocast.service.intake import Receipt, Status, Uids, take_in

MAX_ASSOCIATIONS = 32
_PDU_BYTES = 2**20
# Rejected for good, by the service user: the calling title is not recognised (PS3.8 9.3.4).
_UNKNOWN_CALLER = 0x01, 0x01, 0x03


def listen(service: Service) -> AssociationServer:
    settings = service.settings
    _config.STORE_RECV_CHUNKED_DATASET = True  # objects go to disk as they come
    _config.LOG_HANDLER_LEVEL = "none"
    dimse_messages.NamedTemporaryFile = _new_file  # type: ignore[attr-defined,assignment]

    receiver = _Receiver(service)
    for context in AllStoragePresentationContexts:
        receiver.add_supported_context(str(context.abstract_syntax), [*SYNTAXES])
    receiver.add_supported_context(Verification)
    server = receiver.start_server(
        (settings.host, settings.dicom_port),
        block=False,
        ssl_context=_LateHandshake(settings.tls.for_listening()) if settings.dicom_tls else None,  # type: ignore[arg-type]
        evt_handlers=[
            *stall_handlers(settings.limits.stall_seconds),
            (evt.EVT_REQUESTED, receiver.admit),
            (evt.EVT_C_STORE, receiver.store),
        ],
    )
    assert server
    service.checks.append(receiver.fault)
    return server


class _Receiver(AE):
    def __init__(self, service: Service) -> None:
        super().__init__(service.settings.ae_title)
        self.service = service
        self.maximum_associations, self.maximum_pdu_size = MAX_ASSOCIATIONS, _PDU_BYTES
        self.acse_timeout = service.settings.limits.stall_seconds
        self.network_timeout = 2 * service.settings.limits.stall_seconds  # between messages

    def fault(self) -> str:
        return "every DICOM association is in use" * (len(self.active_associations) >= MAX_ASSOCIATIONS)

    def admit(self, event: evt.Event) -> None:
        title, address = event.assoc.requestor.primitive.calling_ae_title, event.assoc.requestor.address  # type: ignore[union-attr]
        is_allowed = False
        try:
            is_allowed = any(sender.admits(title, address) for sender in self.service.settings.senders)
        finally:  # pynetdicom only logs a handler's error, and then accepts
            if not is_allowed:
                event.assoc.acse.send_reject(*_UNKNOWN_CALLER)
                self.service.audit.record("sender rejected", Caller(f"{title}@{address}"))
                event.assoc.kill()

    def store(self, event: evt.Event) -> Dataset:
        sender = Caller(f"{event.assoc.requestor.ae_title}@{event.assoc.requestor.address}")
        file = event.request._dataset_file
        assert isinstance(file, _ArrivingFile)
        file.close()  # Windows cannot move a file that is open
        if file.error:
            receipt = Receipt(
                Status.OUT_OF_RESOURCES, Uids(), f"it could not be written: {file.error.strerror}"
            )
            self.service.audit.record("refused", sender, remark=receipt.remark)
        else:
            receipt = take_in(Path(file.name), self.service.inbox, self.service.audit, sender)
        answer = Dataset()
        answer.Status = int(receipt.status)
        if receipt.status:
            answer.ErrorComment = receipt.remark.encode("ascii", "replace").decode().replace("\\", "/")[:64]
        return answer


class _ArrivingFile:
    """Takes the place of pynetdicom's temporary file, whose errors would end the association unanswered.

    It keeps the first error and drops what follows, so that the sender can be told of a full disk.
    """

    def __init__(self, folder: Path) -> None:
        self.name, self.file = str(folder / f"{uuid.uuid4().hex}.dcm"), self
        self.error: OSError | None = None
        self._target: Any = None

    def write(self, data: bytes) -> int:
        try:
            if not self.error:
                self._target = self._target or Path(self.name).open("wb")  # noqa: SIM115
                self._target.write(data)
        except OSError as error:
            self.error = error
        return len(data)

    def flush(self) -> None:
        """Do nothing, since `close` flushes the file."""

    def close(self) -> None:
        try:
            if self._target:
                self._target.close()
        except OSError as error:
            self.error = self.error or error


def _new_file(**options: Any) -> Any:
    """pynetdicom calls this in an association's own thread. Associations of others get the usual file."""
    with suppress(AttributeError):
        receiver = threading.current_thread().assoc.ae  # type: ignore[attr-defined]
        return _ArrivingFile(receiver.service.settings.incoming_folder)
    return NamedTemporaryFile(**options)


class _LateHandshake:
    """pynetdicom shakes hands in the thread that accepts, so a silent caller would keep all others out.

    With this in place of its TLS context, the handshake happens at the association's own first read.
    """

    def __init__(self, context: ssl.SSLContext) -> None:
        self._context = context

    def wrap_socket(self, caller: socket.socket, server_side: bool) -> ssl.SSLSocket:
        return self._context.wrap_socket(caller, server_side, do_handshake_on_connect=False)
