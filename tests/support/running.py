"""Running the command as a user does, and reading what it wrote."""

import csv
import io
import os
import socket
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from mammocast.cli.main import main


class Run(NamedTuple):
    status: int
    output: str


def mammocast(*arguments):
    output = io.StringIO()
    with (
        patch("sys.argv", ["mammocast", *map(str, arguments)]),
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        try:
            main()
        except SystemExit as stop:
            return Run(stop.code, output.getvalue())
    return Run(0, output.getvalue())


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def torchrun(*arguments):
    """Two processes that meet on a free loopback port."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    run = subprocess.run(
        [*launcher, *meeting, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def tables_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return outcome
