"""`mammocast models`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import console, print_accuracy
from mammocast.errors import MammocastError

app = typer.Typer(help="List, download and import models.", no_args_is_help=True)


@app.command("list")
def list_() -> None:
    """Show the bundled and installed models."""
    from mammocast.models.folder import not_installed
    from mammocast.models.tasks import TASKS
    from mammocast.workflows.models import list_models

    models = list_models()
    for folder, card in models.items():
        console.print(f"{folder.name} ({card.task})", style="bold")
        console.print(f"  {card.description}\n  Licence: {card.licence}\n  Folder: {folder}")
        print_accuracy(card)
    for task, facts in TASKS.items():
        if all(folder.name != facts.default_model for folder in models):
            console.print(f"The {task} model {not_installed(facts.default_model)}.")


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="mirai")],
    weights_zip: Annotated[Path | None, typer.Option(help="A local copy of snapshots.zip.")] = None,
    demo_zip: Annotated[Path | None, typer.Option(help="A local copy of mirai_demo_data.zip.")] = None,
    url: Annotated[str | None, typer.Option(help="A mirror's folder that holds both zips.")] = None,
) -> None:
    """Download a model, verify it, check it on its demo exam and install it."""
    from mammocast.models.folder import named_models, read_card
    from mammocast.risk.mirai.release import RELEASE

    if folder := named_models().get(name):
        console.print(f"{name} is already in {folder}")
        return
    if name != RELEASE.name:
        raise MammocastError(f"There is no model {name!r} to get. The only one is {RELEASE.name}.")
    from mammocast.risk.mirai.release import RELEASE
    from mammocast.workflows.mirai import get_mirai

    release = replace(RELEASE, url=url or RELEASE.url)
    folder = get_mirai(weights_zip=weights_zip, demo_zip=demo_zip, release=release, show_progress=True)
    console.print(f"{read_card(folder).description}\nInstalled in {folder}")


@app.command()
def import_mirai(
    encoder: Path,
    transformer: Path,
    calibrator: Path,
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model folder.")],
) -> None:
    """Convert checkpoints in Mirai's format, without running any code in them."""
    from mammocast.workflows.mirai import import_mirai as convert

    card = convert(encoder, transformer, calibrator, out)
    console.print(f"{card.description}\nEach exam will carry the note: {'; '.join(card.exam_notes)}")
    console.print(f"Use it with: mammocast predict INPUT -o OUT --risk-model {out}")
