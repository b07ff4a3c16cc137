"""Errors that a user can act on. Each message gives the cause and the remedy."""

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


class UnusableImageError(MammocastError):
    """One image cannot be scored. The message is its reason in `skipped.csv`; the run goes on."""


class DamagedImageError(UnusableImageError):
    """An image file that is cut short or cannot be decoded."""

    PREFIX = "damaged: "

    def __str__(self) -> str:
        return self.PREFIX + super().__str__()


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MammocastError(
            f'This needs the extra "{extra}". In mammocast\'s folder, run: pip install ".[{extra}]"'
        )
