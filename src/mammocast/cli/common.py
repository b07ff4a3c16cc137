"""What commands share: options, the consoles and the progress bar."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from mammocast.errors import MammocastError

if TYPE_CHECKING:
    from mammocast.models.card import ModelCard
    from mammocast.tables.dialect import Dialect


# Users' text must not be read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

InputsArgument = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="DICOM files, folders, zips or image tables.")
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="OURS=YOURS", help="Map one of your column names, such as patient_id=MRN."
    ),
]
DateOrderOption = Annotated[
    str | None,
    typer.Option(metavar="ORDER", help="How to read dates such as 01/02/2024: day-first or month-first."),
]
TasksOption = Annotated[
    str | None, typer.Option(help="What to score: detection, risk, or detection,risk. The default is both.")
]
DetectorOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="MODEL",
        help="The detector's name or folder. Repeat it to score with several. The default is starter.",
    ),
]
RiskModelOption = Annotated[
    str | None, typer.Option(metavar="MODEL", help="The risk model's name or folder. The default is mirai.")
]
DeviceOption = Annotated[str, typer.Option(help="Where the networks run: auto, cpu, cuda or cuda:N.")]


def dialect_from(columns: list[str] | None, date_order: str | None = None) -> Dialect:
    from mammocast.tables.dialect import DateOrder, Dialect

    renames: dict[str, str] = {}
    for mapping in columns or ():
        ours, _, theirs = mapping.partition("=")
        if not theirs:
            raise MammocastError(f"--column {mapping} names no column of yours. Write it as patient_id=MRN.")
        # Two tables of one call may each have their own name for it.
        renames[ours.strip()] = "|".join(filter(None, (renames.get(ours.strip()), theirs)))
    if date_order not in (None, *DateOrder):
        raise MammocastError(f"--date-order is {date_order!r}. Choose {' or '.join(DateOrder)}.")
    return Dialect(renames, DateOrder(date_order) if date_order else None)


def progress_bar[T](items: Iterable[T], label: str, total: int | None, /) -> Iterable[T]:
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=errors, speed_estimate_period=600) as bar:
        yield from bar.track(items, total, description=label)


def printable(text: str) -> str:
    """A header or a file's name must not send control codes to the terminal."""
    return text if text.isprintable() else ascii(text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_accuracy(card: ModelCard) -> None:
    for figure in card.accuracy:
        console.print(f"  {figure.data}: {figure.metric} {figure.summary}")
