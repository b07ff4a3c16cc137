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

OutOption = Annotated[Path, typer.Option("--out", "-o", help="The new model folder.")]
SettingsOption = Annotated[Path | None, typer.Option(help="A TOML file of changes to the preset.")]
SeedOption = Annotated[int, typer.Option(min=0, help="The seed of the starting weights and of the batches.")]


@app.command()
def detector(
    cohorts: Annotated[list[Path], typer.Argument(help="Image tables, each with its boxes.csv beside it.")],
    out: OutOption,
    preset: Annotated[
        str, typer.Option(help="The settings to start from: starter (for a CPU) or paper (for a GPU).")
    ] = "starter",
    init: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Fine-tune this detector. Boxes are then optional.")
    ] = None,
    stages: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Train only these stages now, such as boxes,weak_2d.")
    ] = None,
    settings: SettingsOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Train a detector on patches, boxes and image labels. Run it again to resume."""
    from mammocast.models.folder import work_folder
    from mammocast.workflows.train_detector import train_detector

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
    if not _is_first_process():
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


@app.command()
def risk(
    cohorts: Annotated[list[Path], typer.Argument(help="Image tables, or DICOM folders with --outcomes.")],
    out: OutOption,
    outcomes: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="The outcome table. The default is outcomes.csv beside the image table, or that table's "
            "own columns.",
        ),
    ] = None,
    risk_factors: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="The risk-factor table. The default is risk_factors.csv beside the image table.",
        ),
    ] = None,
    preset: Annotated[
        str, typer.Option(help="The settings to start from: small (for a CPU) or paper (for a GPU).")
    ] = "small",
    init: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Fine-tune this model's aggregator.")
    ] = None,
    end_to_end: Annotated[
        bool, typer.Option("--end-to-end", help="With --init, fine-tune the image encoder too.")
    ] = False,
    method: Annotated[
        str | None, typer.Option(help="The kind of model: mirai (the default), image-only or hybrid.")
    ] = None,
    without: Annotated[
        str | None,
        typer.Option(
            metavar="PARTS",
            help="Leave out parts of Mirai: any of adversary,risk-factors,transformer,additive-hazard.",
        ),
    ] = None,
    priors: Annotated[
        int | None, typer.Option(min=0, max=9, help="Attend to up to this many earlier exams.")
    ] = None,
    kinds: Annotated[
        str | None,
        typer.Option(
            help="The kinds of image to learn from, such as synthetic or tomosynthesis. The default is "
            "every 2D kind but film."
        ),
    ] = None,
    detector: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="The detector that projects tomosynthesis volumes. The default is starter."
        ),
    ] = None,
    work: Annotated[
        Path | None, typer.Option(help="A folder for caches and checkpoints, which several runs may share.")
    ] = None,
    settings: SettingsOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Train or fine-tune a five-year risk model, and calibrate it. Run it again to resume."""
    from mammocast.workflows.train_risk import train_risk

    result = train_risk(
        cohorts,
        out,
        outcomes=outcomes,
        risk_factors=risk_factors,
        preset=preset,
        settings=settings,
        init=init,
        end_to_end=end_to_end,
        method=method,
        without=without or (),
        priors=priors,
        kinds=kinds,
        detector=detector,
        work=work,
        seed=seed,
        device=device,
        dialect=dialect_from(column, date_order),
        progress=progress_bar,
    )
    if not _is_first_process():
        return
    console.print(f"Trained on {result.card.training_data}")
    print_accuracy(result.card)
    for warning in (*result.warnings, *result.card.exam_notes):
        console.print(warning, style="yellow")
    if result.skipped:
        console.print(f"Left out: {counted(len(result.skipped), 'image')}, listed in skipped.csv")
    console.print(f"Model: {out}")
    console.print(f"Curves, checkpoints and splits: {result.work}")


def _is_first_process() -> bool:
    """Whether this process prints the result, which under torchrun only the first does."""
    return os.environ.get("RANK", "0") == "0"
