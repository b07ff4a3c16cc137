"""What all of our DICOM associations share, whichever side opens them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydicom import uid
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from mammocast.exams.dicom.pixels import DECODABLE_SYNTAXES
from mammocast.pacs.address import Pacs
from mammocast.pacs.connection import TIMEOUT_SECONDS, OutageError

_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
# The first syntax that both sides know is used, so with the lossy ones last nobody compresses lossily for us.
SYNTAXES = sorted(DECODABLE_SYNTAXES, key=lambda syntax: syntax in _LOSSY)


def stall_handlers(seconds: float) -> list[Any]:
    """Event handlers that end an association whose link stalls, and delete the object that was under way.

    pynetdicom's own timeouts do not cover a peer that falls silent within a PDU: it then waits for ever.
    """

    def limit_stalls(event: evt.Event) -> None:
        event.assoc.dul.socket.socket.settimeout(seconds)  # type: ignore[union-attr]

    def discard_partial_object(event: evt.Event) -> None:
        if file := getattr(event.assoc.dimse.message, "_data_set_file", None):
            file.close()
            Path(file.name).unlink(missing_ok=True)

    return [(evt.EVT_CONN_OPEN, limit_stalls), (evt.EVT_CONN_CLOSE, discard_partial_object)]


def associate(
    pacs: Pacs, contexts: Sequence[PresentationContext], handlers: Sequence[Any] = (), **options: Any
) -> Association:
    """Open an association, or raise `OutageError` with the reason."""
    caller = AE(pacs.our_ae_title)
    caller.connection_timeout = caller.acse_timeout = caller.dimse_timeout = TIMEOUT_SECONDS
    caller.maximum_pdu_size = 0  # no limit, since small pieces make images slow
    options["tls_args"] = (pacs.tls.for_calling(), pacs.host) if pacs.scheme == "dicoms" else None
    options["evt_handlers"] = [*stall_handlers(TIMEOUT_SECONDS), *handlers]
    try:
        association = caller.associate(pacs.host, pacs.port, [*contexts], pacs.ae_title, **options)
    except OSError as error:
        raise OutageError(f"the PACS could not be reached ({error})") from None
    if association.is_rejected:
        raise OutageError(f"the PACS rejected us; it must know the AE title {pacs.our_ae_title}")
    if not (association.is_established or association.rejected_contexts):
        raise OutageError("the PACS could not be reached")
    _keep_answers_for_the_caller(association)
    return association


def _keep_answers_for_the_caller(association: Association) -> None:
    """Stop the association's own thread from taking messages, which it does without blocking.

    pynetdicom pauses that thread during a request, but on a busy machine it can miss the pause. It then drops
    one of the answers, and a series or a study would be missing unnoticed. A PACS that we call sends nothing
    unasked, so the thread has no message of its own to miss.
    """
    next_message = association.dimse.get_msg

    def only_if_awaited(block: bool = False) -> Any:
        return next_message(block) if block else (None, None)

    association.dimse.get_msg = only_if_awaited  # type: ignore[method-assign]
