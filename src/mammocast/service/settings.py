"""How a service is set up."""

from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path

from mammocast.errors import MammocastError
from mammocast.pacs.address import Pacs, Tls, checked_ae_title

THIS_MACHINE = ("127.0.0.1", "::1")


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
class Limits:
    waiting_studies: int
    free_bytes: int
    upload_bytes: int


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

    dicom_tls: bool = False

    def __post_init__(self) -> None:
        checked_ae_title(self.ae_title)
        if self.dicom_tls and not self.tls.certificate:
            raise MammocastError("--dicom-tls needs a certificate. Give --tls-cert.")
