"""`mammocast calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import ColumnOption, DateOrderOption, console, dialect_from
from mammocast.cli.evaluate import (
    LooseIdsOption,
    OutcomesOption,
    SeedOption,
    SplitOption,
    WhereOption,
    pairs_from,
    print_warnings,
    thresholds_from,
)
from mammocast.errors import MammocastError
from mammocast.evaluation.options import DEFAULTS, Options


def calibrate(
    model: Annotated[str, typer.Argument(help="The name or folder of the model that made the scores.")],
    scores: Annotated[Path, typer.Argument(help="A folder from predict, or its table of scores.")],
    outcomes: OutcomesOption,
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model folder.")],
    name: Annotated[str | None, typer.Option(help="The new model's name. Default: the folder's.")] = None,
    specificity: Annotated[
        float | None, typer.Option(metavar="RATE", help="Of the threshold. Default: 0.9, or 0.85 for risk.")
    ] = None,
    match: Annotated[
        str | None,
        typer.Option(metavar="COLUMN=VALUE", help="Take the specificity of this column at this threshold."),
    ] = None,
    where: WhereOption = None,
    split: SplitOption = None,
    loose_ids: LooseIdsOption = False,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
    seed: SeedOption = DEFAULTS.seed,
) -> None:
    """Fit a model's probabilities and thresholds to your outcomes: the dev split, if there is one."""
    from mammocast.workflows.calibrate import calibrate as refit
    from mammocast.workflows.calibrate import left_out_path

    threshold = thresholds_from([match] if match else [], "--match")
    if "" in threshold:
        raise MammocastError(f"--match {match} names no column. Write it as tyrer_cuzick=0.2.")
    options = Options(
        where=pairs_from("--where", where),
        split=split,
        loose_ids=loose_ids,
        threshold=threshold,
        match=next(iter(threshold), None),
        seed=seed,
    )
    dialect = dialect_from(column, date_order)
    result = refit(
        model, scores, outcomes, out, name=name, specificity=specificity, options=options, dialect=dialect
    )
    card = result.card
    assert card.calibration
    console.print(f"Calibrated on {card.calibration.fitted_on}.")
    for key, point in card.operating_points.items():
        console.print(f"  {key} from {point.threshold:.4g}: {point.basis}")
    print_warnings(result.warnings)
    if result.left_out:
        console.print(f"Left out: {len(result.left_out):,}, listed with reasons in {left_out_path(out)}")
    option = "--risk-model" if card.task == "risk" else "--detector"
    console.print(f"Model: {out}\nUse it with: mammocast predict INPUT -o OUT {option} {out}")
