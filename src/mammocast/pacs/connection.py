"""What the two ways of asking a PACS, DIMSE and DICOMweb, have in common."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from pydicom import Dataset

from mammocast.errors import MammocastError
from mammocast.files import short_hash

Level = Literal["STUDY", "SERIES", "IMAGE"]

TIMEOUT_SECONDS = 60
# A PACS may need this long to bring an old study back from slow storage.
RETRIEVAL_TIMEOUT_SECONDS = 600
# A query with more answers has matched far more than was meant.
MOST_ANSWERS = 5000


class PacsError(MammocastError):
    """The PACS cannot be used at all for now."""

    exit_status = 1


class OutageError(PacsError):
    """The PACS could not be reached, or broke off. It may be back soon."""


class RequestError(MammocastError):
    """The PACS answered, but did not do what one request asked. Others may succeed."""


class Series(NamedTuple):
    """The instances to retrieve from one series, with their SOP classes where the PACS gave them."""

    study_uid: str
    uid: str
    instances: Mapping[str, str]
    is_whole: bool


class Line:
    """The socket that a connection opened last. Cutting it ends a wait for the PACS in any thread."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._is_cut = False

    def use(self, opened: socket.socket) -> None:
        self._socket = opened
        if self._is_cut:
            self.cut()

    def cut(self) -> None:
        self._is_cut = True
        if self._socket:
            with suppress(OSError):  # it has been closed already
                self._socket.shutdown(socket.SHUT_RDWR)


class Connection(Protocol):
    line: Line

    def find(self, level: Level, **keys: str) -> list[Dataset]:
        """Query by the keys that have a value. An empty key asks for that attribute in the answers."""

    def retrieve(self, series: Series, folder: Path) -> None:
        """Write each instance that arrives to its `instance_path`."""

    def close(self) -> None: ...


def instance_path(folder: Path, series: Series, instance_uid: str) -> Path:
    """Named by a hash, so that no UID can choose a path."""
    return folder / f"{short_hash(series.study_uid, series.uid, instance_uid)}.dcm"
