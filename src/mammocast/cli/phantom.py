"""`mammocast phantom`."""

from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import console, counted, progress_bar


def phantom(
    out: Annotated[Path, typer.Option("--out", "-o", help="A new folder for the exams and their tables.")],
    patients: Annotated[int, typer.Option(min=1, help="How many patients to make.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same files.")] = 0,
    cancer_fraction: Annotated[
        float, typer.Option(min=0, max=1, help="The share of patients with cancer.")
    ] = 0.5,
    dbt: Annotated[
        bool, typer.Option("--dbt", help="Write tomosynthesis volumes, each with its synthetic 2D image.")
    ] = False,
    risk: Annotated[
        bool, typer.Option("--risk", help="Write a cohort for risk: prior exams, follow-up and risk factors.")
    ] = False,
    rows: Annotated[
        int | None,
        typer.Option(
            min=200, max=6000, help="Image height. Default: 2048; 1024 with --dbt; 200 with --risk."
        ),
    ] = None,
    slices: Annotated[int, typer.Option(min=4, max=200, help="The slices in each volume, with --dbt.")] = 24,
    in_space: Annotated[
        bool,
        typer.Option("--in-space", help="Put each lesion at one point in space, and give its quadrant."),
    ] = False,
) -> None:
    """Write synthetic four-view DICOM exams, with images.csv and boxes.csv as their truth."""
    from mammocast.workflows.phantom import write_phantoms

    write_phantoms(
        out,
        patients,
        seed=seed,
        cancer_fraction=cancer_fraction,
        dbt=dbt,
        risk=risk,
        rows=rows,
        slices=slices,
        in_space=in_space,
        progress=progress_bar,
    )
    made = (
        f"{counted(patients, 'phantom patient')} with follow-up"
        if risk
        else counted(patients, "phantom exam")
    )
    console.print(f"{made} in {out}")
