"""`mammocast phantom`."""

from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import console, counted, progress_bar


def phantom(
    out: Annotated[Path, typer.Option("--out", "-o", help="A new folder for the exams and their tables.")],
    patients: Annotated[int, typer.Option(min=1)] = 1,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    cancer_fraction: Annotated[
        float, typer.Option(min=0, max=1, help="The share of patients with cancer.")
    ] = 0.5,
    dbt: Annotated[
        bool, typer.Option("--dbt", help="Tomosynthesis volumes, each with its synthetic 2D image.")
    ] = False,
    rows: Annotated[
        int | None, typer.Option(min=256, max=6000, help="Image height. Default: 2048, or 1024 with --dbt.")
    ] = None,
    slices: Annotated[int, typer.Option(min=4, max=200, help="In each volume, with --dbt.")] = 24,
) -> None:
    """Write synthetic four-view DICOM exams, with images.csv and boxes.csv as their truth."""
    from mammocast.phantom.cohort import write_cohort

    write_cohort(
        out,
        patients,
        seed=seed,
        cancer_fraction=cancer_fraction,
        rows=rows or (1024 if dbt else 2048),
        slices=slices if dbt else None,
        progress=progress_bar,
    )
    console.print(f"{counted(patients, 'phantom exam')} in {out}")
