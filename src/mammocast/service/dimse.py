"""The DICOM port: C-ECHO and C-STORE, for the senders that are allowed."""

import socket
import ssl
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, AllStoragePresentationContexts, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import AssociationServer

from mammocast.exams.dicom.pixels import DECODABLE_SYNTAXES
from mammocast.service.intake import take_in
from mammocast.service.state import Service

_MAX_ASSOCIATIONS = 32
_PDU_BYTES = 2**20
_HANDSHAKE_SECONDS = 5
# Rejected for good, by the service user: the calling title is not recognised (PS3.8 9.3.4).
_UNKNOWN_CALLER = 0x01, 0x01, 0x03
_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)


def listen(service: Service) -> AssociationServer:
    settings = service.settings
    _config.STORE_RECV_CHUNKED_DATASET = True  # to disk as it comes
    _config.LOG_HANDLER_LEVEL = "none"

    def admit(event: evt.Event) -> None:
        title, address = event.assoc.requestor.primitive.calling_ae_title, event.assoc.requestor.address  # type: ignore[union-attr]
        is_allowed = False
        try:
            is_allowed = any(sender.admits(title, address) for sender in settings.senders)
        finally:  # pynetdicom only logs a handler's error, and then accepts
            if not is_allowed:
                event.assoc.acse.send_reject(*_UNKNOWN_CALLER)
                service.audit.record("sender rejected", by=f"{title}@{address}")
                event.assoc.kill()

    def store(event: evt.Event) -> Dataset:
        sender = f"{event.assoc.requestor.ae_title}@{event.assoc.requestor.address}"
        receipt, answer = take_in(event.dataset_path, service.inbox, service.audit, sender), Dataset()
        answer.Status = int(receipt.status)
        if receipt.status:
            answer.ErrorComment = receipt.remark.encode("ascii", "replace").decode().replace("\\", "/")[:64]
        return answer

    receiver = AE(settings.ae_title)
    receiver.maximum_associations, receiver.maximum_pdu_size = _MAX_ASSOCIATIONS, _PDU_BYTES
    # Of what a sender offers we take our first, so that it never compresses lossily for our sake.
    syntaxes = sorted(DECODABLE_SYNTAXES, key=lambda syntax: syntax in _LOSSY)
    for context in AllStoragePresentationContexts:
        receiver.add_supported_context(str(context.abstract_syntax), [*syntaxes])
    receiver.add_supported_context(Verification)
    server = receiver.start_server(
        (settings.host, settings.dicom_port),
        block=False,
        ssl_context=_impatient(settings.tls.for_listening() if settings.dicom_tls else None),
        evt_handlers=[(evt.EVT_REQUESTED, admit), (evt.EVT_C_STORE, store)],
    )
    assert server
    return server


def _impatient(context: ssl.SSLContext | None) -> Any:
    """pynetdicom shakes hands in the thread that accepts, so a silent caller would keep all others out."""

    class Impatient:
        def wrap_socket(self, caller: socket.socket, server_side: bool) -> ssl.SSLSocket:
            assert context
            caller.settimeout(_HANDSHAKE_SECONDS)
            wrapped = context.wrap_socket(caller, server_side)
            wrapped.settimeout(None)
            return wrapped

    return context and Impatient()
