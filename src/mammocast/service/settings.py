"""How a service is set up."""

from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path

from mammocast.errors import MammocastError, option
from mammocast.pacs.address import DEFAULT_AE_TITLE, Pacs, Tls, checked_ae_title

THIS_MACHINE = ("127.0.0.1", "::1")
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Sender:
    """Who may use the DICOM port. An empty `ae_title` admits every title from the network."""

    ae_title: str
    network: IPv4Network | IPv6Network

    @classmethod
    def parse(cls, text: str) -> Sender:
        title, _, address = text.rpartition("@")
        try:
            return cls(title, ip_network(address, strict=False))
        except ValueError:
            raise MammocastError(
                f"{option('allow_sender')} {text} has no IP address. "
                "Write 10.1.2.3, PACS@10.1.2.3 or 10.1.0.0/16."
            ) from None

    def admits(self, ae_title: str, address: str) -> bool:
        return self.ae_title in ("", ae_title) and ip_address(address) in self.network


@dataclass(frozen=True)
class Proxy:
    """The reverse proxies whose headers are believed, and the header in which they name the user."""

    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    user_header: str | None = None

    @classmethod
    def parse(cls, addresses: list[str], user_header: str | None) -> Proxy:
        if user_header and not addresses:
            raise MammocastError(
                f"Anyone could send the header {user_header}. "
                f"Give {option('trusted_proxy')}, the address of the proxy that sets it."
            )
        try:
            return cls(tuple(ip_network(address, strict=False) for address in addresses), user_header)
        except ValueError as error:
            raise MammocastError(f"{option('trusted_proxy')}: {error}. Write it as 10.1.2.3.") from None

    def is_at(self, address: str) -> bool:
        return any(ip_address(address) in network for network in self.networks)


@dataclass(frozen=True)
class Limits:
    """The limits on what callers may send.

    `stall_seconds` is how long a caller may be silent in the middle of a message.
    """

    waiting_studies: int = 10_000
    free_bytes: int = 0
    upload_bytes: int = 2**34
    stall_seconds: float = 30


@dataclass(frozen=True)
class Settings:
    """The options of `serve`, checked. `keep_report_seconds` is None where reports are kept for ever."""

    data: Path
    host: str = "127.0.0.1"
    port: int = 0
    dicom_port: int = 0
    ae_title: str = DEFAULT_AE_TITLE
    senders: tuple[Sender, ...] = ()
    pacs: Pacs | None = None
    priors_from: Pacs | None = None
    quiet_seconds: float = 0
    keep_seconds: float = 3 * SECONDS_A_DAY
    keep_report_seconds: float | None = None
    session_seconds: float = 12 * 3600
    studies_at_once: int | None = None
    baseline: str | None = None
    limits: Limits = field(default_factory=Limits)
    tls: Tls = field(default_factory=Tls)
    dicom_tls: bool = False
    proxy: Proxy = field(default_factory=Proxy)
    token: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        checked_ae_title(self.ae_title)
        if self.dicom_tls and not self.tls.certificate:
            raise MammocastError(f"{option('dicom_tls')} needs a certificate. Give {option('tls_cert')}.")

    @property
    def queue_path(self) -> Path:
        return self.data / "queue.sqlite"

    @property
    def incoming_folder(self) -> Path:
        """The folder for files that have not been acknowledged, and for other temporary files."""
        return self.data / "incoming"

    @property
    def images_folder(self) -> Path:
        return self.data / "images"

    @property
    def results_folder(self) -> Path:
        return self.data / "results"
