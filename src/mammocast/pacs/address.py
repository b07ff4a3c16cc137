"""Where a PACS is, and how mammocast identifies itself to it."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mammocast.errors import MammocastError, option

DEFAULT_AE_TITLE = "MAMMOCAST"
_AE_TITLE = re.compile(r"[!-\[\]-~][ -\[\]-~]{0,15}")


@dataclass(frozen=True)
class Tls:
    """Our certificate with its key, and the authority that signs our peers' certificates. All are PEM."""

    certificate: Path | None = None
    key: Path | None = None
    authority: Path | None = None

    def __post_init__(self) -> None:
        if self.key and not self.certificate:
            raise MammocastError(f"{option('tls_key')} needs a certificate. Give {option('tls_cert')}.")
        try:
            self.for_calling()
        except OSError as error:
            raise MammocastError(f"The TLS files cannot be used ({error}). Give them as PEM.") from None

    def for_calling(self) -> ssl.SSLContext:
        return self._identified(ssl.create_default_context(cafile=self.authority))

    def for_listening(self) -> ssl.SSLContext:
        """The TLS context for a server. With an authority, callers must show a certificate that it signed."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.authority)
        context.verify_mode = ssl.CERT_REQUIRED if self.authority else ssl.CERT_NONE
        return self._identified(context)

    def _identified(self, context: ssl.SSLContext) -> ssl.SSLContext:
        if self.certificate:
            context.load_cert_chain(self.certificate, self.key)
        return context


@dataclass(frozen=True)
class Pacs:
    """All that is needed to call a PACS. `ae_title` is the PACS's, and `our_ae_title` is mammocast's."""

    url: str
    scheme: str
    host: str
    port: int
    ae_title: str
    authorization: str | None = field(repr=False)
    our_ae_title: str = DEFAULT_AE_TITLE
    tls: Tls = field(default_factory=Tls)

    @classmethod
    def parse(
        cls,
        url: str,
        authorization: str | None = None,
        our_ae_title: str = DEFAULT_AE_TITLE,
        tls: Tls | None = None,
    ) -> Pacs:
        """Read a PACS's address.

        `authorization` is sent to a DICOMweb server as the header of that name.
        """
        try:
            parts = urlsplit(url)
            title, port = unquote(parts.username or ""), parts.port
            is_web = parts.scheme in ("http", "https") and not title
            is_dicom = parts.scheme in ("dicom", "dicoms") and _AE_TITLE.fullmatch(title) and port
            if parts.hostname and not parts.password and (is_web or is_dicom):
                address = url.rstrip("/"), parts.scheme, parts.hostname, port or 0, title
                return cls(*address, authorization, checked_ae_title(our_ae_title), tls or Tls())
        except ValueError:
            pass
        raise MammocastError(
            "The PACS's address is neither dicom://AE@HOST:PORT, dicoms://AE@HOST:PORT nor "
            "https://HOST/dicom-web. Credentials go in MAMMOCAST_PACS_AUTHORIZATION."
        )


def checked_ae_title(title: str) -> str:
    if not _AE_TITLE.fullmatch(title):
        raise MammocastError(f"{option('ae_title')} is {title!r}. Use 1 to 16 plain characters.")
    return title
