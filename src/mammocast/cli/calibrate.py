"""`mammocast calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.common import console
from mammocast.cli.evaluate_options import (
    OutcomesOption,
    described,
    options_from,
    print_left_out,
    print_warnings,
    with_shared_options,
)
from mammocast.errors import MammocastError
from mammocast.evaluation.numbers import threshold_text
from mammocast.evaluation.options import named_values


@with_shared_options()
def calibrate(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="The name or folder of the model that made the scores.")],
    scores: Annotated[Path, typer.Argument(help="A folder from predict, or its table of scores.")],
    outcomes: OutcomesOption,
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model folder.")],
    name: Annotated[str | None, described("The new model's name. Default: the folder's.")] = None,
    specificity: Annotated[
        float | None,
        described("Set the threshold to have this specificity. Default: 0.9, or 0.85 for risk.", "RATE"),
    ] = None,
    match: Annotated[
        str | None,
        described("Set the threshold to be as specific as this column is at this value.", "COLUMN=VALUE"),
    ] = None,
) -> None:
    """Fit a model's probabilities and thresholds to your outcomes, on the dev split if there is one."""
    from mammocast.workflows.calibrate import calibrate as refit
    from mammocast.workflows.calibrate import left_out_path

    threshold = named_values("match", match)
    if "" in threshold:
        raise MammocastError(f"--match {match} names no column. Write it as tyrer_cuzick=0.2.")
    chosen = options_from(
        context, model=None, specificity=None, threshold=threshold, match=next(iter(threshold), None)
    )
    result = refit(model, scores, outcomes, out, name=name, specificity=specificity, **chosen)
    card = result.card
    assert card.calibration
    console.print(f"Calibrated on {card.calibration.fitted_on}.")
    for key, point in card.operating_points.items():
        console.print(f"  {key} from {threshold_text(point.threshold)}: {point.basis}")
    print_warnings(result.warnings)
    print_left_out(len(result.left_out), left_out_path(out))
    option = "--risk-model" if card.task == "risk" else "--detector"
    console.print(f"Model: {out}\nUse it with: mammocast predict INPUT -o OUT {option} {out}")
