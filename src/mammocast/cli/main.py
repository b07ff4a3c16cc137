"""The `mammocast` command."""

import atexit
import ctypes
import gc
import io
import os
import sys
import warnings
from typing import Annotated

import typer

from mammocast.cli import (
    calibrate,
    cohort,
    doctor,
    evaluate,
    inspect,
    models,
    monitor,
    phantom,
    predict,
    serve,
    train,
)
from mammocast.cli.common import console, errors
from mammocast.errors import MammocastError, on_the_command_line
from mammocast.version import __version__

_M_ARENA_MAX = -8
_STANDARD_ERROR = 2

# Typer's own tracebacks can print local variables, and with them patients' details.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(predict.predict)
app.command()(inspect.inspect)
app.command()(phantom.phantom)
app.command()(calibrate.calibrate)
app.command()(monitor.monitor)
app.command()(serve.serve)
app.command()(doctor.doctor)
app.add_typer(evaluate.app, name="evaluate")
app.add_typer(models.app, name="models")
app.add_typer(cohort.app, name="cohort")
app.add_typer(train.app, name="train")
app.add_typer(serve.users_app, name="users")


def _print_version(asked: bool) -> None:
    if asked:
        console.print(f"mammocast {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Cancer detection and five-year risk from mammograms. For research; not a medical device."""


def _skip_last_collection() -> None:
    gc.freeze()
    if "triton" in sys.modules:  # it would report each of its objects that is left as a leak
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STANDARD_ERROR)


def _tune_memory() -> None:
    # Searching torch's million objects for cycles, while it is imported and at exit, would cost a second.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    if sys.platform == "linux":  # with a heap of its own, each thread would hoard 100 MB of freed pictures
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, max((os.cpu_count() or 1) // 4, 1))


def main() -> None:
    _tune_memory()
    # pydicom's warnings quote the offending value, which may be a patient's name.
    warnings.filterwarnings("ignore", module="pydicom")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with on_the_command_line():
            app()
    except MammocastError as error:
        errors.print(f"Error: {error}", style="red")
        sys.exit(error.exit_status)
    except OSError as error:
        errors.print(f"Error: {error}. Check the path, its permissions and the free disk space.", style="red")
        sys.exit(1)
