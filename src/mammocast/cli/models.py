"""`mammocast models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mammocast.cli.common import console, print_accuracy

if TYPE_CHECKING:
    from mammocast.models.card import ModelCard

app = typer.Typer(help="List, download and import models.", no_args_is_help=True)

NewFolderOption = Annotated[Path, typer.Option("--out", "-o", help="The new model folder.")]


@app.command("list")
def list_() -> None:
    """Show the bundled and installed models, and those that can be downloaded."""
    from mammocast.models.folder import DOWNLOADABLE, not_installed
    from mammocast.workflows.models import list_models

    models = list_models()
    for folder, card in models.items():
        console.print(f"{folder.name} ({card.task})", style="bold")
        console.print(f"  {card.description}\n  Licence: {card.licence}\n  Folder: {folder}")
        print_accuracy(card)
    for name, task in DOWNLOADABLE.items():
        if all(folder.name != name for folder in models):
            console.print(f"The {task} model {not_installed(name)}.")


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="mirai (MIT's risk model) or gmic (NYU's detector).")],
    weights: Annotated[
        Path | None,
        typer.Option(
            "--weights", "--weights-zip", help="A folder or zip that holds the released checkpoints."
        ),
    ] = None,
    demo: Annotated[
        Path | None,
        typer.Option("--demo", "--demo-zip", help="A folder or zip that holds the release's demo exam."),
    ] = None,
    url: Annotated[str | None, typer.Option(help="The address of a mirror of the release.")] = None,
) -> None:
    """Download a published model, verify its hashes, check it on its demo exam and install it."""
    from mammocast.models.folder import named_models, read_card

    if folder := named_models().get(name):
        console.print(f"{name} is already in {folder}")
        return
    from mammocast.workflows.install import get_model

    folder = get_model(name, weights=weights, demo=demo, url=url)
    console.print(f"{read_card(folder).description}\nInstalled in {folder}")


@app.command()
def import_mirai(
    encoder: Annotated[Path, typer.Argument(help="The image encoder's checkpoint.")],
    transformer: Annotated[Path, typer.Argument(help="The checkpoint of the network that joins the views.")],
    calibrator: Annotated[Path, typer.Argument(help="The file of the five yearly calibrators.")],
    out: NewFolderOption,
) -> None:
    """Convert checkpoints in Mirai's format, without running any code in them."""
    from mammocast.workflows import install

    _describe_import(install.import_mirai(encoder, transformer, calibrator, out), f"--risk-model {out}")


@app.command()
def import_gmic(
    checkpoints: Annotated[
        list[Path], typer.Argument(metavar="CHECKPOINT...", help="One to five files, which are averaged.")
    ],
    out: NewFolderOption,
) -> None:
    """Convert checkpoints in GMIC's format, without running any code in them."""
    from mammocast.workflows import install

    _describe_import(install.import_gmic(checkpoints, out), f"--detector {out}")


def _describe_import(card: ModelCard, argument: str) -> None:
    console.print(f"{card.description}\nLicence: {card.licence}")
    console.print(f"Each exam will carry the note: {'; '.join(card.exam_notes)}")
    console.print(f"Use it with: mammocast predict INPUT -o OUT {argument}")
