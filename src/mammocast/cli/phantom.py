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
    risk: Annotated[
        bool, typer.Option("--risk", help="A cohort for risk: prior exams, follow-up and risk factors.")
    ] = False,
    rows: Annotated[
        int | None,
        typer.Option(
            min=200, max=6000, help="Image height. Default: 2048; 1024 with --dbt; 200 with --risk."
        ),
    ] = None,
    slices: Annotated[int, typer.Option(min=4, max=200, help="In each volume, with --dbt.")] = 24,
) -> None:
    """Write synthetic four-view DICOM exams, with images.csv and boxes.csv as their truth."""
    from mammocast.phantom.cohort import write_cohort
    from mammocast.phantom.risk_cohort import write_risk_cohort

    if risk:
        if dbt:
            raise typer.BadParameter("--risk makes 2D exams. Leave out --dbt.")
        write_risk_cohort(out, patients, seed=seed, rows=rows or 200, progress=progress_bar)
        console.print(f"{counted(patients, 'phantom patient')} with follow-up in {out}")
        return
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
