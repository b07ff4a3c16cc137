"""`serve`: the service's options, and its start. It can be imported without the extra "serve"."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from mammocast.errors import MammocastError, option, require_extra
from mammocast.pacs.address import DEFAULT_AE_TITLE, Pacs, Tls
from mammocast.service.settings import SECONDS_A_DAY, THIS_MACHINE, Limits, Proxy, Sender, Settings
from mammocast.workflows.models import ModelLike, as_models
from mammocast.workflows.studies import ModelChoice


def serve(
    data: str | Path,
    *,
    port: int = 8080,
    dicom_port: int = 11112,
    host: str = "127.0.0.1",
    ae_title: str = DEFAULT_AE_TITLE,
    allow_sender: str | Iterable[str] | None = None,
    pacs: str | None = None,
    priors_from: str | None = None,
    quiet_seconds: float = 60,
    keep_days: float = 3,
    keep_report_days: float | None = None,
    max_waiting: int = 10_000,
    min_free_gib: float = 2,
    max_upload_gib: float = 16,
    stall_seconds: float = 30,
    studies_at_once: int | None = None,
    baseline: str | None = None,
    session_hours: float = 12,
    trusted_proxy: str | Iterable[str] | None = None,
    user_header: str | None = None,
    tls_cert: str | Path | None = None,
    tls_key: str | Path | None = None,
    tls_ca: str | Path | None = None,
    dicom_tls: bool = False,
    tasks: str | Collection[str] | None = None,
    detector: ModelLike | Iterable[ModelLike] | None = None,
    risk_model: ModelLike | None = None,
    device: str = "auto",
    say: Callable[[str], object] = print,
) -> None:
    """Score studies as they arrive, beside a PACS, until the process is interrupted.

    The owner's token is `MAMMOCAST_TOKEN`, or else is made in `data` at the first start. The models run in a
    process of their own, so a script must call this under `if __name__ == "__main__":`.

    Args:
        data: The folder for the queue, images and results.
        port: The port for the web pages, the API, STOW-RS and Ark's routes.
        dicom_port: The port for C-STORE and C-ECHO.
        host: The address to listen on.
        ae_title: The AE title that mammocast calls the PACS with.
        allow_sender: Who may send DICOM, each as ADDRESS, AE@ADDRESS or a network. By default, this machine.
        pacs: Where results go: dicom://AE@HOST:PORT, dicoms://AE@HOST:PORT or a DICOMweb root.
        priors_from: Where earlier exams are fetched from, if the risk model uses them. By default, `pacs`.
        quiet_seconds: How long to wait after a study's last image.
        keep_days: How long a finished study's images are kept.
        keep_report_days: How long reports and DICOM results are kept. By default, for ever. Scores stay.
        max_waiting: New studies are refused while this many are waiting.
        min_free_gib: Images are refused while less disk space than this is free.
        max_upload_gib: The size of the largest request, with its zips unpacked.
        stall_seconds: A caller that is silent this long within a message is cut off.
        studies_at_once: How many studies are scored at a time. By default, enough to use every core.
        baseline: The months that drift is measured against, as for `monitor`.
        session_hours: How long a browser stays signed in.
        trusted_proxy: The addresses of reverse proxies whose headers are believed.
        user_header: The header in which such a proxy names the user, for single sign-on.
        tls_cert: A PEM certificate, which turns HTTPS on.
        tls_key: Its key, if that is in another file.
        tls_ca: The authority that signs the PACS's and DICOM senders' certificates.
        dicom_tls: Whether the DICOM port uses TLS too.
        tasks: As for `predict`.
        detector: As for `predict`.
        risk_model: As for `predict`.
        device: As for `predict`.
        say: The function that is told the service's addresses.

    Example:
        ```python
        if __name__ == "__main__":
            mammocast.serve("service", pacs="dicom://ARCHIVE@10.1.2.3:104", keep_report_days=90)
        ```
    """
    require_extra(
        "serve", "fastapi", "httpx", "prometheus_client", "pynetdicom", "python_multipart", "uvicorn"
    )
    from mammocast.evaluation.monitoring.baseline import parse_period
    from mammocast.service.run import run

    if baseline:
        parse_period(baseline)
    _require_at_least(0, quiet_seconds=quiet_seconds, keep_days=keep_days, keep_report_days=keep_report_days)
    _require_at_least(
        0, min_free_gib=min_free_gib, max_upload_gib=max_upload_gib, session_hours=session_hours
    )
    _require_at_least(
        1, max_waiting=max_waiting, studies_at_once=studies_at_once, stall_seconds=stall_seconds
    )
    tls = Tls(*(Path(path) if path else None for path in (tls_cert, tls_key, tls_ca)))

    def archive(url: str | None) -> Pacs | None:
        return Pacs.parse(url, os.environ.get("MAMMOCAST_PACS_AUTHORIZATION"), ae_title, tls) if url else None

    settings = Settings(
        data=Path(data).resolve(),
        host=host,
        port=port,
        dicom_port=dicom_port,
        ae_title=ae_title,
        senders=tuple(map(Sender.parse, _as_list(allow_sender) or THIS_MACHINE)),
        pacs=archive(pacs),
        priors_from=archive(priors_from or pacs),
        quiet_seconds=quiet_seconds,
        keep_seconds=SECONDS_A_DAY * keep_days,
        keep_report_seconds=None if keep_report_days is None else SECONDS_A_DAY * keep_report_days,
        session_seconds=3600 * session_hours,
        studies_at_once=studies_at_once,
        baseline=baseline,
        limits=Limits(max_waiting, int(min_free_gib * 2**30), int(max_upload_gib * 2**30), stall_seconds),
        tls=tls,
        dicom_tls=dicom_tls,
        proxy=Proxy.parse(_as_list(trusted_proxy), user_header),
        token=os.environ.get("MAMMOCAST_TOKEN", "").strip(),
    )
    run(
        settings,
        ModelChoice({"detection": as_models(detector), "risk": as_models(risk_model)}, tasks, device),
        say,
    )


def _as_list(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else [*(given or ())]


def _require_at_least(least: float, **values: float | None) -> None:
    for keyword, value in values.items():
        if value is not None and not value >= least:
            raise MammocastError(f"{option(keyword)} is {value:g}. Give {least:g} or more.")
