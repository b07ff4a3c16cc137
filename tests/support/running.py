"""Running the command as a user does, and reading what it wrote."""

import csv
import io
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
