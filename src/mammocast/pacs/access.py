"""A user's settings for fetching studies from a PACS."""

import os
from dataclasses import dataclass
from pathlib import Path

from mammocast.errors import MammocastError, option
from mammocast.pacs.address import DEFAULT_AE_TITLE, Pacs, Tls


@dataclass(frozen=True)
class PacsAccess:
    """How `predict` reaches a PACS. The address alone will do where the defaults suit.

    Attributes:
        url: `dicom://AE@HOST:PORT`, `dicoms://` for TLS, or a DICOMweb root. The variable
            MAMMOCAST_PACS_AUTHORIZATION is sent to the last as its Authorization header.
        ae_title: The AE title that mammocast calls the PACS with.
        move_port: The port on which to receive images by C-MOVE. Without it, C-GET is used.
        studies_per_hour: The most studies to fetch in an hour. They are always fetched one at a time.
        patience_seconds: How long to wait for a PACS that has stopped answering, before the run stops.
        tls_cert: A PEM certificate to show to the PACS.
        tls_key: Its key, if that is in another file.
        tls_ca: The authority that signs the PACS's certificate. By default, the system's are trusted.

    Example:
        ```python
        pacs = mammocast.PacsAccess("dicom://ARCHIVE@10.1.2.3:104", move_port=11113, studies_per_hour=200)
        mammocast.predict("studies.csv", "results", pacs=pacs)
        ```
    """

    url: str
    ae_title: str = DEFAULT_AE_TITLE
    move_port: int | None = None
    studies_per_hour: float | None = None
    patience_seconds: float = 120
    tls_cert: str | Path | None = None
    tls_key: str | Path | None = None
    tls_ca: str | Path | None = None

    def __post_init__(self) -> None:
        if self.studies_per_hour is not None and not self.studies_per_hour > 0:
            raise MammocastError(f"{option('studies_per_hour')} must be above 0.")
        if self.move_port is not None and not 0 < self.move_port < 2**16:
            raise MammocastError(f"{option('move_port')} must be from 1 to 65535.")
        self.address()

    def address(self) -> Pacs:
        tls = Tls(*(Path(path) if path else None for path in (self.tls_cert, self.tls_key, self.tls_ca)))
        return Pacs.parse(self.url, os.environ.get("MAMMOCAST_PACS_AUTHORIZATION"), self.ae_title, tls)
