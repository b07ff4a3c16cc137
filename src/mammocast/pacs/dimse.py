"""Querying by C-FIND, and retrieving by C-GET or C-MOVE, with the Study Root model."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from pydicom import Dataset, uid
from pynetdicom import AE, build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.presentation import PresentationContext
from pynetdicom.transport import AssociationServer

from mammocast.errors import option
from mammocast.exams.dicom.tags import new_item
from mammocast.pacs.address import Pacs
from mammocast.pacs.associations import SYNTAXES, associate, stall_handlers
from mammocast.pacs.connection import (
    MOST_ANSWERS,
    RETRIEVAL_TIMEOUT_SECONDS,
    TIMEOUT_SECONDS,
    Level,
    Line,
    OutageError,
    PacsError,
    RequestError,
    Series,
    instance_path,
)

# The Study Root models of PS3.4 C.6.2.
FIND, MOVE, GET = (uid.UID(f"1.2.840.10008.5.1.4.1.2.2.{number}") for number in (1, 2, 3))
# Statuses of PS3.4 C.4 and B.2.3.
_SUCCESS, _PENDING, _OUT_OF_RESOURCES, _UNKNOWN_DESTINATION = 0x0000, (0xFF00, 0xFF01), 0xA700, 0xA801
_MOST_CONTEXTS = 128
# For a PACS that does not say which classes a series holds.
_USUAL_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.BreastTomosynthesisImageStorage,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.SecondaryCaptureImageStorage,
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.CTImageStorage,
)


class DimseConnection:
    """A connection to a PACS by DIMSE.

    It holds one association at a time. With `move_port` it retrieves by C-MOVE, and otherwise by C-GET.
    """

    def __init__(self, pacs: Pacs, move_port: int | None) -> None:
        self._pacs, self._move_port, self.line = pacs, move_port, Line()
        self._querying: Association | None = None
        self._listener: AssociationServer | None = None
        self._receiver: _Receiver

    def find(self, level: Level, **keys: str) -> list[Dataset]:
        if not (self._querying and self._querying.is_established):
            self._querying = self._associate([build_context(FIND)], "C-FIND. Ask for it to be allowed.")
        query = new_item(QueryRetrieveLevel=level, **keys)
        if not all(value.isascii() for value in keys.values()):
            query.SpecificCharacterSet = "ISO_IR 192"
        answers: list[Dataset] = []
        try:
            for answer in _answers(self._querying.send_c_find(query, FIND), "query"):
                answers.append(answer or Dataset())
                if len(answers) > MOST_ANSWERS:
                    raise RequestError(f"the PACS has over {MOST_ANSWERS:,} answers to one query")
        except RuntimeError:  # the association ended before the query was sent
            raise OutageError("the PACS broke off") from None
        except RequestError:
            self._querying.abort()
            raise
        if not all(answers):
            raise RequestError("one of the PACS's answers could not be read")
        return answers

    def retrieve(self, series: Series, folder: Path) -> None:
        self._end_querying()
        keys = {"StudyInstanceUID": series.study_uid, "SeriesInstanceUID": series.uid}
        request = new_item(QueryRetrieveLevel="SERIES", **keys)
        if not series.is_whole:
            request = new_item(QueryRetrieveLevel="IMAGE", SOPInstanceUID=[*series.instances], **keys)
        classes, receiver = set(series.instances.values()), _Receiver(series, folder)
        fetch = self._get if self._move_port is None else self._move
        fetch(request, _USUAL_CLASSES if "" in classes else sorted(classes), receiver)
        if receiver.fault:
            raise receiver.fault

    def close(self) -> None:
        self._end_querying()
        if self._listener:
            self._listener.ae.shutdown()
        self._listener = None

    def _end_querying(self) -> None:
        if self._querying and self._querying.is_established:
            self._querying.release()
        self._querying = None

    def _get(self, request: Dataset, classes: Sequence[str], receiver: _Receiver) -> None:
        # With a context for each syntax, the PACS can send every image as it has stored it.
        storage = [build_context(sop_class, syntax) for syntax in SYNTAXES for sop_class in classes]
        association = self._associate(
            [build_context(GET), *storage][:_MOST_CONTEXTS],
            f"C-GET. Give {option('move_port')} to fetch by C-MOVE.",
            (evt.EVT_C_STORE, receiver.store),
            ext_neg=[build_role(sop_class, scp_role=True) for sop_class in classes],
        )
        _await_retrieval(association, lambda: association.send_c_get(request, GET), receiver)

    def _move(self, request: Dataset, classes: Sequence[str], receiver: _Receiver) -> None:
        association = self._associate([build_context(MOVE)], f"C-MOVE. Leave out {option('move_port')}.")
        self._receiver, title = receiver, self._pacs.our_ae_title
        try:
            self._listener = self._listener or self._listen(association.requestor.address)
        except OSError as error:
            association.release()
            raise PacsError(f"{option('move_port')} {self._move_port} cannot be opened ({error}).") from None
        self._listener.contexts = [build_context(sop_class, [*SYNTAXES]) for sop_class in classes]
        _await_retrieval(association, lambda: association.send_c_move(request, title, MOVE), receiver)

    def _listen(self, host: str) -> AssociationServer:
        """Listen only at the address from which the PACS was reached. Stopping takes too long to do often."""
        listener = AE(self._pacs.our_ae_title)
        listener.maximum_pdu_size = 0
        listener.add_supported_context(_USUAL_CLASSES[0])
        storing = evt.EVT_C_STORE, lambda event: self._receiver.store(event)
        tls = self._pacs.tls.for_listening() if self._pacs.scheme == "dicoms" else None
        handlers = [*stall_handlers(TIMEOUT_SECONDS), storing]
        return cast(
            AssociationServer, listener.start_server((host, self._move_port or 0), False, tls, handlers)
        )

    def _associate(
        self, contexts: list[PresentationContext], service: str, *handlers: Any, **options: Any
    ) -> Association:
        """The first context is the service's, without which the association is of no use."""
        opening = evt.EVT_CONN_OPEN, lambda event: self.line.use(event.assoc.dul.socket.socket)
        association = associate(self._pacs, contexts, [opening, *handlers], **options)
        if all(one.abstract_syntax != contexts[0].abstract_syntax for one in association.accepted_contexts):
            association.abort()
            raise PacsError(f"The PACS does not offer {service}")
        return association


class _Receiver:
    """Writes only the instances that were asked for. `fault` is what kept one from being written."""

    def __init__(self, series: Series, folder: Path) -> None:
        self._series, self._folder = series, folder
        self.fault: OSError | None = None

    def store(self, event: evt.Event) -> int:
        request = cast(C_STORE, event.request)
        instance = str(request.AffectedSOPInstanceUID)
        path, is_wanted = (
            instance_path(self._folder, self._series, instance),
            instance in self._series.instances,
        )
        try:
            # In the service's process objects arrive in temporary files, which pynetdicom leaves behind.
            if file := request._dataset_file:
                file.close()
                shutil.move(file.name, path) if is_wanted else Path(file.name).unlink()
            elif is_wanted:
                path.write_bytes(event.encoded_dataset())
        except OSError as error:
            self.fault = error
            return _OUT_OF_RESOURCES
        return _SUCCESS


Responses = Iterable[tuple[Dataset, Dataset | None]]


def _await_retrieval(association: Association, send: Callable[[], Responses], receiver: _Receiver) -> None:
    association.dimse_timeout = association.network_timeout = RETRIEVAL_TIMEOUT_SECONDS
    try:
        list(_answers(send(), "retrieval"))
    except RuntimeError:
        raise OutageError("the PACS broke off") from None
    except RequestError:
        if not receiver.fault:  # our own full disk is not the PACS's failure
            raise
    finally:
        association.release()


def _answers(responses: Responses, request: str) -> Iterator[Dataset | None]:
    """The identifiers of the pending responses. Anything but success at the end is raised."""
    for response, identifier in responses:
        if (status := response.get("Status")) is None:
            raise OutageError("the PACS broke off")
        if status in _PENDING:
            yield identifier
        elif status == _UNKNOWN_DESTINATION:
            raise PacsError(f"The PACS does not know where to send images for our {option('ae_title')}.")
        elif status != _SUCCESS:
            raise RequestError(f"the PACS answered the {request} with status {status:04X}")
