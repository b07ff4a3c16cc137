"""`mammocast train`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import (
    ColumnOption,
    DateOrderOption,
    DeviceOption,
    console,
    counted,
    dialect_from,
    print_accuracy,
    progress_bar,
)

app = typer.Typer(help="Train a model on your own cohorts.", no_args_is_help=True)


@app.command()
def detector(
    cohorts: Annotated[list[Path], typer.Argument(help="Image tables, each with its boxes.csv beside it.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model folder.")],
    preset: Annotated[str, typer.Option(help="starter (two CPU cores) or paper (a GPU).")] = "starter",
    init: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Fine-tune this detector. Boxes are then optional.")
    ] = None,
    stages: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Train only these now, such as boxes,weak_2d.")
    ] = None,
    settings: Annotated[Path | None, typer.Option(help="A TOML file of changes to the preset.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: DeviceOption = "auto",
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Train a detector on patches, boxes and image labels. Run it again to resume."""
    from mammocast.workflows.train_detector import train_detector, work_folder

    result = train_detector(
        cohorts,
        out,
        preset=preset,
        settings=settings,
        init=init,
        stages=stages,
        seed=seed,
        device=device,
        dialect=dialect_from(column, date_order),
        progress=progress_bar,
    )
    if os.environ.get("RANK", "0") != "0":  # under torchrun, the first process speaks for all
        return
    if result.card:
        console.print(f"Trained on {result.card.training_data}")
        print_accuracy(result.card)
        console.print(f"Model: {out}")
    else:
        console.print(f"No model yet. Stages that remain: {', '.join(result.remaining_stages)}")
    if result.skipped:
        console.print(f"Left out: {counted(len(result.skipped), 'image')}, listed in skipped.csv")
    console.print(f"Curves, checkpoints and accuracy by stage: {work_folder(out)}")
