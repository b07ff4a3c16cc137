"""How a service is set up."""

import re
import ssl
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mammocast.errors import MammocastError

THIS_MACHINE = ("127.0.0.1", "::1")
_AE_TITLE = re.compile(r"[!-\[\]-~][ -\[\]-~]{0,15}")


@dataclass(frozen=True)
class Sender:
    """Without a title, any from the network."""

    ae_title: str
    network: IPv4Network | IPv6Network

    @classmethod
    def parse(cls, text: str) -> "Sender":
        title, _, address = text.rpartition("@")
        try:
            return cls(title, ip_network(address, strict=False))
        except ValueError:
            raise MammocastError(
                f"--allow-sender {text} has no IP address. Write 10.1.2.3, PACS@10.1.2.3 or 10.1.0.0/16."
            ) from None

    def admits(self, ae_title: str, address: str) -> bool:
        return self.ae_title in ("", ae_title) and ip_address(address) in self.network


@dataclass(frozen=True)
class Pacs:
    url: str
    scheme: str
    host: str
    port: int
    ae_title: str
    authorization: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str, authorization: str | None = None) -> "Pacs":
        try:
            parts = urlsplit(url)
            title, port = unquote(parts.username or ""), parts.port
            is_web = parts.scheme in ("http", "https") and not title
            is_dicom = parts.scheme in ("dicom", "dicoms") and _AE_TITLE.fullmatch(title) and port
            if parts.hostname and not parts.password and (is_web or is_dicom):
                return cls(url.rstrip("/"), parts.scheme, parts.hostname, port or 0, title, authorization)
        except ValueError:
            pass
        raise MammocastError(
            "--pacs is neither dicom://AE@HOST:PORT, dicoms://AE@HOST:PORT nor https://HOST/dicom-web. "
            "Credentials go in MAMMOCAST_PACS_AUTHORIZATION."
        )


@dataclass(frozen=True)
class Limits:
    waiting_studies: int
    free_bytes: int
    upload_bytes: int


@dataclass(frozen=True)
class Tls:
    certificate: Path | None = None
    key: Path | None = None
    authority: Path | None = None
    for_dicom: bool = False

    def __post_init__(self) -> None:
        if (self.for_dicom or self.key) and not self.certificate:
            raise MammocastError("--dicom-tls and --tls-key need a certificate. Give --tls-cert.")
        try:
            self.for_sending()
        except OSError as error:
            raise MammocastError(f"The TLS files cannot be used ({error}). Give them as PEM.") from None

    def for_sending(self) -> ssl.SSLContext:
        return self._identified(ssl.create_default_context(cafile=self.authority))

    def for_receiving_dicom(self) -> ssl.SSLContext | None:
        if not self.for_dicom:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.authority)
        context.verify_mode = ssl.CERT_REQUIRED if self.authority else ssl.CERT_NONE
        return self._identified(context)

    def _identified(self, context: ssl.SSLContext) -> ssl.SSLContext:
        if self.certificate:
            context.load_cert_chain(self.certificate, self.key)
        return context


@dataclass(frozen=True)
class Settings:
    data: Path
    host: str
    port: int
    dicom_port: int
    ae_title: str
    senders: tuple[Sender, ...]
    pacs: Pacs | None
    quiet_seconds: float
    keep_seconds: float
    limits: Limits
    tls: Tls
    token: str = field(repr=False)

    def __post_init__(self) -> None:
        if not _AE_TITLE.fullmatch(self.ae_title):
            raise MammocastError(f"--ae-title is {self.ae_title!r}. Use 1 to 16 plain characters.")
