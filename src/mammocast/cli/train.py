"""`mammocast train`."""

from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import (
    ColumnOption,
    DateOrderOption,
    DeviceOption,
    console,
    dialect_from,
    print_accuracy,
    progress_bar,
)

app = typer.Typer(help="Train a model on your own cohorts.", no_args_is_help=True)


@app.command()
def detector(
    cohorts: Annotated[list[Path], typer.Argument(help="Image tables, each with its boxes.csv beside it.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model folder.")],
    preset: Annotated[str, typer.Option(help="starter (an hour on two cores) or paper (a GPU).")] = "starter",
    settings: Annotated[Path | None, typer.Option(help="A TOML file of changes to the preset.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: DeviceOption = "auto",
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Train a detector on patches and then on boxes. Run it again to resume."""
    from mammocast.workflows.train_detector import train_detector, work_folder

    card = train_detector(
        cohorts,
        out,
        preset=preset,
        settings=settings,
        seed=seed,
        device=device,
        dialect=dialect_from(column, date_order),
        progress=progress_bar,
    )
    console.print(f"Trained on {card.training_data}")
    print_accuracy(card)
    console.print(f"Model: {out}\nCurves, checkpoints and the images left out: {work_folder(out)}")
