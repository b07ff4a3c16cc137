"""Sending one result's objects to the PACS, by C-STORE or STOW-RS."""

import uuid
from collections.abc import Sequence
from pathlib import Path

import httpx
import pydicom
from pydicom.filereader import read_file_meta_info
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from mammocast.pacs.address import Pacs
from mammocast.pacs.associations import associate
from mammocast.pacs.connection import OutageError
from mammocast.pacs.dicomweb import web_client


class DeliveryError(Exception):
    """The PACS has not confirmed every object. `stored` are the files that it has confirmed."""

    def __init__(self, reason: str, stored: Sequence[Path] = ()) -> None:
        super().__init__(reason)
        self.stored = stored


def deliver(files: Sequence[Path], pacs: Pacs) -> None:
    if not files:
        raise DeliveryError("the result's files are gone")
    try:
        (_by_stow if pacs.scheme.startswith("http") else _by_c_store)(files, pacs)
    except OutageError as error:
        raise DeliveryError(str(error)) from None
    except (OSError, RuntimeError, httpx.HTTPError) as error:
        raise DeliveryError(f"the PACS could not be reached ({error})") from None


def _by_c_store(files: Sequence[Path], pacs: Pacs) -> None:
    objects, syntaxes = (
        [pydicom.dcmread(path) for path in files],
        [ExplicitVRLittleEndian, ImplicitVRLittleEndian],
    )
    classes = {one.SOPClassUID for one in objects}
    association = associate(pacs, [build_context(sop_class, [*syntaxes]) for sop_class in classes])
    refusals, stored = [], []
    try:
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        # Those that it takes are sent, whatever becomes of the others.
        for path, one in zip(files, objects, strict=True):
            if one.SOPClassUID not in accepted:
                refusals.append(f"it does not take {one.SOPClassUID.name}")
            elif (status := association.send_c_store(one).get("Status")) is None:
                raise DeliveryError("the PACS did not answer")
            elif code_to_category(status) not in (STATUS_SUCCESS, STATUS_WARNING):
                refusals.append(f"status {status:04X} for {one.SOPClassUID.name}")
            else:
                stored.append(path)
    finally:
        association.release()
    if refusals:
        raise DeliveryError(f"the PACS refused: {'; '.join(dict.fromkeys(refusals))}", stored)


def _by_stow(files: Sequence[Path], pacs: Pacs) -> None:
    boundary = uuid.uuid4().hex
    head = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    body = b"".join(head + path.read_bytes() + b"\r\n" for path in files) + f"--{boundary}--\r\n".encode()
    headers = {
        "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
        "Accept": "application/dicom+json",
    }
    with web_client(pacs) as client:
        response = client.post("/studies", content=body, headers=headers)
    try:
        answer = response.json()
        items = (answer[0] if isinstance(answer, list) else answer)["00081199"]["Value"]
        confirmed = {item["00081155"]["Value"][0] for item in items}
    except ValueError, LookupError, TypeError:  # a proxy's sign-in page has the status 200 too
        confirmed = set()
    stored = [path for path in files if read_file_meta_info(path).MediaStorageSOPInstanceUID in confirmed]
    if response.status_code not in (200, 202) or len(stored) < len(files):
        counts = f"{len(stored)} of {len(files)} objects"
        raise DeliveryError(f"the PACS answered {response.status_code}, and confirmed {counts}", stored)
