"""`mammocast serve` and `mammocast users`."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from mammocast.cli.common import DetectorOption, DeviceOption, RiskModelOption, TasksOption, console, errors

DataOption = Annotated[
    Path, Option(metavar="DIR", help="The service's folder: its queue, images and results.")
]
NameArgument = Annotated[str, typer.Argument(help="The user's name, as the audit log will show it.")]

users_app = typer.Typer(no_args_is_help=True, help="Manage the service's users, also while it runs.")


def serve(
    context: typer.Context,
    data: DataOption,
    port: Annotated[
        int, Option(min=0, max=65535, help="The port for the web pages, STOW-RS and Ark.")
    ] = 8080,
    dicom_port: Annotated[int, Option(min=0, max=65535, help="The port for C-STORE and C-ECHO.")] = 11112,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    ae_title: Annotated[str, Option(help="The AE title that mammocast calls the PACS with.")] = "MAMMOCAST",
    allow_sender: Annotated[
        list[str] | None,
        Option(
            metavar="[AE@]ADDRESS", help="An address or network that may send DICOM. Default: this machine."
        ),
    ] = None,
    pacs: Annotated[
        str | None,
        Option(
            metavar="URL", help="Where results go: dicom://AE@HOST:PORT, dicoms://... or a DICOMweb root."
        ),
    ] = None,
    priors_from: Annotated[
        str | None,
        Option(
            metavar="URL", help="Where to fetch earlier exams, if the risk model uses them. Default: --pacs."
        ),
    ] = None,
    quiet_seconds: Annotated[float, Option(help="Wait this long after a study's last image.")] = 60,
    keep_days: Annotated[float, Option(help="Delete a finished study's images after this many days.")] = 3,
    keep_report_days: Annotated[
        float | None,
        Option(help="Delete reports and DICOM results after this many days. Scores stay. Default: never."),
    ] = None,
    max_waiting: Annotated[int, Option(help="Refuse new studies while this many are waiting.")] = 10_000,
    min_free_gib: Annotated[float, Option(help="Refuse images while less disk space is free.")] = 2,
    max_upload_gib: Annotated[
        float, Option(help="Refuse a request larger than this, with its zips unpacked.")
    ] = 16,
    stall_seconds: Annotated[
        float, Option(help="Cut off a caller that is silent this long mid-message.")
    ] = 30,
    studies_at_once: Annotated[
        int | None, Option(help="Score this many studies at a time. Default: enough to use every core.")
    ] = None,
    baseline: Annotated[
        str | None,
        Option(metavar="FROM:TO", help="The months to measure drift against. Default: the first three."),
    ] = None,
    session_hours: Annotated[float, Option(help="Sign a browser out after this many hours.")] = 12,
    trusted_proxy: Annotated[
        list[str] | None,
        Option(metavar="ADDRESS", help="The address of a reverse proxy whose headers are trusted."),
    ] = None,
    user_header: Annotated[
        str | None, Option(metavar="HEADER", help="The header in which that proxy names the signed-in user.")
    ] = None,
    tls_cert: Annotated[Path | None, Option(help="A PEM certificate, which turns HTTPS on.")] = None,
    tls_key: Annotated[Path | None, Option(help="The certificate's key, if it is in another file.")] = None,
    tls_ca: Annotated[
        Path | None, Option(help="The authority that signs the PACS's and DICOM senders' certificates.")
    ] = None,
    dicom_tls: Annotated[bool, Option("--dicom-tls", help="Use TLS on the DICOM port too.")] = False,
    tasks: TasksOption = None,
    detector: DetectorOption = None,
    risk_model: RiskModelOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Score studies as they arrive, beside a PACS. The token is MAMMOCAST_TOKEN, or made at first start."""
    from mammocast.service import launch

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("mammocast").setLevel(logging.INFO)
    logging.getLogger("pydicom").setLevel(logging.CRITICAL)  # it quotes faulty values, which may be names
    logging.getLogger("pynetdicom.dul").addFilter(_without_traceback)
    launch.serve(**context.params, say=console.print)


def _without_traceback(record: logging.LogRecord) -> bool:
    """A link that stalls or fails its handshake is no fault of the program, and needs only one line."""
    record.exc_info = None
    return True


@users_app.command("add")
def add_user(
    name: NameArgument,
    data: DataOption,
    admin: Annotated[bool, Option("--admin", help="Let the user erase patients and manage users.")] = False,
    days: Annotated[float | None, Option(help="Let the token expire after this many days.")] = None,
) -> None:
    """Print a new token for a user. It replaces any token that the user had."""
    from mammocast.service import users

    token = users.add_user(name, data, admin=admin, days=days)
    errors.print(f"The token of {name}, which cannot be shown again:")
    console.print(token)


@users_app.command("list")
def list_users(data: DataOption) -> None:
    """List the users, and whether their tokens still work."""
    from mammocast.service import users

    for user in (accounts := users.list_users(data)):
        until = f" until {user.expires:%Y-%m-%d %H:%M}" if user.expires else ""
        console.print(f"{user.name}: {'administrator' if user.is_admin else 'user'}{until}, {user.state}")
    if not accounts:
        console.print("There are no named users.")


@users_app.command("revoke")
def revoke_user(name: NameArgument, data: DataOption) -> None:
    """End a user's token and sessions at once."""
    from mammocast.service import users

    users.revoke_user(name, data)
