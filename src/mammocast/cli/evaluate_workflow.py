"""`mammocast evaluate workflow`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mammocast.cli.evaluate_options import (
    OutcomesOption,
    OutOption,
    ScoresArgument,
    described,
    run,
    with_shared_options,
)
from mammocast.evaluation.options import DEFAULTS

_PATHWAYS = "Pathways (repeat an option to try several shares)"


def _shares(name: str, text: str) -> Any:
    usual = ", ".join(f"{share:g}" for share in getattr(DEFAULTS, name))
    return described(f"{text} Default: {usual}.", "SHARE", _PATHWAYS)


@with_shared_options("score", "model", "threshold")
def workflow(
    context: typer.Context,
    outcomes: OutcomesOption,
    out: OutOption,
    scores: ScoresArgument = None,
    readings: Annotated[
        Path | None,
        described(
            "Each reading: reader_id, the exam, recall or birads, and role (first, second or arbiter).",
            "TABLE",
        ),
    ] = None,
    recalled: Annotated[
        str | None, described("The code in the readings' column recall that means a recall.", "CODE")
    ] = None,
    rule_out: Annotated[
        list[float] | None, _shares("rule_out", "Nobody reads this share of the lowest scores.")
    ] = None,
    single_read: Annotated[
        list[float] | None, _shares("single_read", "One radiologist reads this share of the lowest scores.")
    ] = None,
    second_reader: Annotated[
        list[float] | None,
        _shares("second_reader", "AI is the second reader, and flags this share of the highest scores."),
    ] = None,
    safety_net: Annotated[
        list[float] | None, _shares("safety_net", "This share of the highest scores is always recalled.")
    ] = None,
    margin: Annotated[
        float, described("The share of recalled cancers that a non-inferior pathway may lose.", "SHARE")
    ] = DEFAULTS.margin,
) -> None:
    """Replay your programme's readings with AI as rule-out, triage, second reader or safety net."""
    from mammocast.workflows.evaluate_workflow import evaluate_workflow

    run(context, evaluate_workflow, readings=readings)
