"""Starting the service, and stopping it."""

import logging
import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from ipaddress import ip_address

import uvicorn

from mammocast.errors import MammocastError
from mammocast.files import locked, write_text
from mammocast.service import dimse
from mammocast.service.settings import Settings
from mammocast.service.state import Service
from mammocast.service.web.app import new_app
from mammocast.service.worker import Worker, WorkerError
from mammocast.workflows.studies import ModelChoice

_MAX_CONNECTIONS = 200
_SHORTEST_SOUND_TOKEN = 16
_log = logging.getLogger(__name__)


def run(settings: Settings, models: ModelChoice, say: Callable[[str], object]) -> None:
    """Until it is interrupted."""
    os.umask(0o077)  # all that it writes is about patients
    _require_own_folder(settings)
    with locked(settings.data), ExitStack() as stack:
        token_source = "MAMMOCAST_TOKEN" if settings.token else settings.data / "token"
        settings = replace(settings, token=settings.token or _stored_token(settings))
        with _listening("--port", settings.port):
            family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
            listener = stack.enter_context(
                socket.create_server((settings.host, settings.port), family=family)
            )
        try:
            worker = Worker(models)
        except WorkerError as error:
            raise MammocastError(f"The models could not be loaded: {error}. Check the free memory.") from None
        service = Service(settings, worker)
        stack.callback(service.stop)
        with _listening("--dicom-port", settings.dicom_port):
            dicom = dimse.listen(service)
        stack.callback(dicom.ae.shutdown)
        service.start()

        host, port = listener.getsockname()[:2]
        _warn_if_exposed(settings, host)
        names = ", ".join(f"{card.task} by {card.name}" for card in worker.cards)
        service.audit.record("started", models=names, pacs=settings.pacs and settings.pacs.url)
        say(
            f"Scoring {names}. "
            + (f"Results go to {settings.pacs.url}." if settings.pacs else "Results stay here.")
        )
        say(f"DICOM: {settings.ae_title} at {host}, port {dicom.server_address[1]}")
        address = f"[{host}]" if ":" in host else host
        scheme = "https" if settings.tls.certificate else "http"
        say(f"Web: {scheme}://{address}:{port} with the token in {token_source}")
        config = uvicorn.Config(
            new_app(service),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            limit_concurrency=_MAX_CONNECTIONS,
            timeout_graceful_shutdown=10,
            ssl_certfile=settings.tls.certificate,
            ssl_keyfile=settings.tls.key,
        )
        uvicorn.Server(config).run([listener])


def _require_own_folder(settings: Settings) -> None:
    """It deletes from its own folders what the queue does not list."""
    ours = [name for name in ("images", "incoming", "results") if (settings.data / name).exists()]
    if ours and not (settings.data / "queue.sqlite").exists():
        raise MammocastError(f"{settings.data} holds {ours[0]} but no queue. Give --data a new folder.")


def _stored_token(settings: Settings) -> str:
    if not (path := settings.data / "token").exists():
        write_text(path, secrets.token_urlsafe(32) + "\n")
    if not (token := path.read_text(encoding="utf-8").strip()):
        raise MammocastError(f"{path} is empty. Delete it, and a new token will be made.")
    return token


@contextmanager
def _listening(option: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MammocastError(
            f"Port {port} cannot be opened ({error}). Check --host, or change {option}."
        ) from None


def _warn_if_exposed(settings: Settings, host: str) -> None:
    if not ip_address(host).is_loopback and not (settings.tls.certificate and settings.dicom_tls):
        _log.warning("Without --tls-cert and --dicom-tls, the network can read what is sent.")
    if len(settings.token) < _SHORTEST_SOUND_TOKEN:
        _log.warning("The token is short enough to guess. Use %d characters or more.", _SHORTEST_SOUND_TOKEN)
