"""Errors that a user can act on. Each message gives the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class MammocastError(Exception):
    """A wrong call or a wrong input. The command line shows the message without a traceback."""

    exit_status = 2


class ModelUnavailableError(MammocastError):
    """A model that was asked for is not installed, or could not be."""

    exit_status = 1


class NothingScoredError(MammocastError):
    """The input holds nothing that could be scored."""

    exit_status = 1


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MammocastError(
            f'This needs the extra "{extra}". In mammocast\'s folder, run: pip install ".[{extra}]"'
        )


_is_command_line = False


@contextmanager
def on_the_command_line() -> Iterator[None]:
    """Make `option` give the names of the command line for as long as the block lasts."""
    global _is_command_line
    before, _is_command_line = _is_command_line, True
    try:
        yield
    finally:
        _is_command_line = before


def option(keyword: str, flag: str = "") -> str:
    """Name an option in a message as the caller knows it: `risk_model` in Python, --risk-model in a shell.

    `flag` is needed only where the command's name for it is not the keyword with dashes.
    """
    return (flag or f"--{keyword.replace('_', '-')}") if _is_command_line else f"`{keyword}`"
