"""`mammocast serve`."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import DetectorOption, DeviceOption, RiskModelOption, TasksOption, console
from mammocast.errors import require_extra


def serve(
    data: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the queue, images and results.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the web page, STOW-RS and Ark.")] = 8080,
    dicom_port: Annotated[int, typer.Option(min=0, max=65535, help="For C-STORE and C-ECHO.")] = 11112,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    ae_title: Annotated[str, typer.Option(help="Our own, when we send.")] = "MAMMOCAST",
    allow_sender: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[AE@]ADDRESS", help="Who may send DICOM; also a network. Default: this machine."
        ),
    ] = None,
    pacs: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Where results go: dicom://AE@HOST:PORT, dicoms://... or a DICOMweb root."
        ),
    ] = None,
    quiet_seconds: Annotated[
        float, typer.Option(min=0, help="Wait so long after a study's last image.")
    ] = 60,
    keep_days: Annotated[float, typer.Option(min=0, help="Keep a finished study's images so long.")] = 3,
    max_waiting: Annotated[int, typer.Option(min=1, help="Refuse new studies beyond this many.")] = 10_000,
    min_free_gib: Annotated[float, typer.Option(min=0, help="Refuse images with less disk free.")] = 2,
    max_upload_gib: Annotated[float, typer.Option(min=0, help="Of one request, zips unpacked.")] = 16,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate, which turns HTTPS on.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its key, if in another file.")] = None,
    tls_ca: Annotated[
        Path | None, typer.Option(help="Who signs the PACS's and DICOM senders' certificates.")
    ] = None,
    dicom_tls: Annotated[bool, typer.Option("--dicom-tls", help="Use TLS on the DICOM port too.")] = False,
    tasks: TasksOption = None,
    detector: DetectorOption = None,
    risk_model: RiskModelOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Score studies as they arrive, beside a PACS. The token is MAMMOCAST_TOKEN, or made at first start."""
    require_extra(
        "serve", "fastapi", "httpx", "prometheus_client", "pynetdicom", "python_multipart", "uvicorn"
    )
    from mammocast.pacs.address import Pacs, Tls
    from mammocast.service.run import run
    from mammocast.service.settings import THIS_MACHINE, Limits, Sender, Settings
    from mammocast.workflows.models import as_models
    from mammocast.workflows.studies import ModelChoice

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("mammocast").setLevel(logging.INFO)
    logging.getLogger("pydicom").setLevel(logging.CRITICAL)  # it quotes faulty values, which may be names
    tls, authorization = Tls(tls_cert, tls_key, tls_ca), os.environ.get("MAMMOCAST_PACS_AUTHORIZATION")
    settings = Settings(
        data=data.resolve(),
        host=host,
        port=port,
        dicom_port=dicom_port,
        ae_title=ae_title,
        senders=tuple(map(Sender.parse, allow_sender or THIS_MACHINE)),
        pacs=Pacs.parse(pacs, authorization, ae_title, tls) if pacs else None,
        quiet_seconds=quiet_seconds,
        keep_seconds=86_400 * keep_days,
        limits=Limits(max_waiting, int(min_free_gib * 2**30), int(max_upload_gib * 2**30)),
        tls=tls,
        dicom_tls=dicom_tls,
        token=os.environ.get("MAMMOCAST_TOKEN", "").strip(),
    )
    models = ModelChoice({"detection": as_models(detector), "risk": as_models(risk_model)}, tasks, device)
    run(settings, models, console.print)
