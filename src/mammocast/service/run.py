"""Starting the service, and stopping it."""

import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from ipaddress import ip_address

import uvicorn

from mammocast.errors import MammocastError, option
from mammocast.files import locked, write_text
from mammocast.service import dimse
from mammocast.service.core import Service
from mammocast.service.settings import Settings
from mammocast.service.web.app import new_app
from mammocast.service.web.stalls import protocol_with_timeout
from mammocast.service.worker import Worker, WorkerError
from mammocast.workflows.studies import ModelChoice

_MAX_CONNECTIONS = 200
_SHORTEST_SOUND_TOKEN = 16
_log = logging.getLogger(__name__)


def run(settings: Settings, models: ModelChoice, say: Callable[[str], object]) -> None:
    """Serve until the process is interrupted."""
    _require_own_folder(settings)
    with _private_files(), locked(settings.data), ExitStack() as stack:
        token_source = "MAMMOCAST_TOKEN" if settings.token else settings.data / "token"
        settings = replace(settings, token=settings.token or _stored_token(settings))
        listener = stack.enter_context(web_socket(settings))
        try:
            worker = Worker(models, settings.incoming_folder)
        except WorkerError as error:
            raise MammocastError(f"The models could not be loaded: {error}. Check the free memory.") from None
        stack.callback(worker.stop)
        service = Service(settings, worker)
        tempfile.tempdir = str(settings.incoming_folder)
        stack.callback(service.stop)
        with _listening("dicom_port", settings.dicom_port):
            dicom = dimse.listen(service)
        stack.callback(dicom.ae.shutdown)
        service.start()

        host, port = listener.getsockname()[:2]
        _warn_if_exposed(settings, host)
        names = ", ".join(f"{card.task} by {card.name}" for card in worker.cards)
        service.audit.record("started", models=names, pacs=settings.pacs and settings.pacs.url)
        destination = f"go to {settings.pacs.url}" if settings.pacs else "stay here"
        say(f"Scoring {names}, {service.studies_at_once} studies at a time. Results {destination}.")
        say(f"DICOM: {settings.ae_title} at {host}, port {dicom.server_address[1]}")
        address = f"[{host}]" if ":" in host else host
        scheme = "https" if settings.tls.certificate else "http"
        say(f"Web: {scheme}://{address}:{port} with the token in {token_source}")
        web_server(service).run([listener])


def web_socket(settings: Settings) -> socket.socket:
    with _listening("port", settings.port):
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family)


def web_server(service: Service) -> uvicorn.Server:
    config = uvicorn.Config(
        new_app(service),
        http=protocol_with_timeout(service.settings.limits.stall_seconds),
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=10,
        ssl_certfile=service.settings.tls.certificate,
        ssl_keyfile=service.settings.tls.key,
    )
    return uvicorn.Server(config)


@contextmanager
def _private_files() -> Iterator[None]:
    """All that the service writes is about patients. A Python caller gets its own settings back."""
    mask, temporary_folder = os.umask(0o077), tempfile.tempdir
    try:
        yield
    finally:
        os.umask(mask)
        tempfile.tempdir = temporary_folder


def _require_own_folder(settings: Settings) -> None:
    """The service deletes from its own folders whatever the queue does not list."""
    folders = settings.images_folder, settings.incoming_folder, settings.results_folder
    if (found := [folder.name for folder in folders if folder.exists()]) and not settings.queue_path.exists():
        raise MammocastError(
            f"{settings.data} holds {found[0]} but no queue. Give {option('data')} a new folder."
        )


def _stored_token(settings: Settings) -> str:
    if not (path := settings.data / "token").exists():
        write_text(path, secrets.token_urlsafe(32) + "\n")
    if not (token := path.read_text(encoding="utf-8").strip()):
        raise MammocastError(f"{path} is empty. Delete it, and a new token will be made.")
    return token


@contextmanager
def _listening(keyword: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MammocastError(
            f"Port {port} cannot be opened ({error}). Check {option('host')}, or change {option(keyword)}."
        ) from None


def _warn_if_exposed(settings: Settings, host: str) -> None:
    if not ip_address(host).is_loopback and not (settings.tls.certificate and settings.dicom_tls):
        _log.warning(
            "Without %s and %s, the network can read what is sent.", option("tls_cert"), option("dicom_tls")
        )
    if len(settings.token) < _SHORTEST_SOUND_TOKEN:
        _log.warning("The token is short enough to guess. Use %d characters or more.", _SHORTEST_SOUND_TOKEN)
