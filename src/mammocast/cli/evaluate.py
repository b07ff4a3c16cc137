"""`mammocast evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from mammocast.cli.evaluate_options import (
    EXAMS,
    STATISTICS,
    OutcomesOption,
    OutOption,
    ScoresArgument,
    described,
    run,
    with_shared_options,
)
from mammocast.cli.evaluate_workflow import workflow
from mammocast.evaluation.options import DEFAULTS

app = typer.Typer(
    help="Validate any model's scores, or radiologists, on your outcomes.", no_args_is_help=True
)

_OF_EVERY_REPORT = ("score", "by", "model", "resamples")
_OF_MODELS = ("threshold", "reference", "clinical")


@app.command()
@with_shared_options(*_OF_EVERY_REPORT, *_OF_MODELS, "per_breast")
def detection(
    context: typer.Context,
    outcomes: OutcomesOption,
    out: OutOption,
    scores: ScoresArgument = None,
    boxes: Annotated[Path | None, described("The true lesions' boxes, for FROC curves.", "TABLE")] = None,
    specificity: Annotated[
        list[float] | None, described("Report the sensitivity at this specificity. Default: 0.9.", "RATE")
    ] = None,
    sensitivity: Annotated[
        list[float] | None, described("Report the specificity at this sensitivity. Default: 0.9.", "RATE")
    ] = None,
    size_shares: Annotated[
        str | None,
        described(
            "Reweight cancers to these percentages of tumours up to 10, 15, 20 and over 20 mm. "
            "Default: 49/25/11/15.",
            "SHARES",
        ),
    ] = None,
) -> None:
    """Report how well models find cancer: AUC, operating points, localisation, subgroups and fairness."""
    from mammocast.workflows.evaluate import evaluate_detection

    run(context, evaluate_detection, boxes=boxes)


@app.command()
@with_shared_options(*_OF_EVERY_REPORT, *_OF_MODELS)
def risk(
    context: typer.Context,
    outcomes: OutcomesOption,
    out: OutOption,
    scores: ScoresArgument = None,
    risk_factors: Annotated[
        Path | None, described("Add the Gail model, from this table of risk factors.", "TABLE")
    ] = None,
    match: Annotated[
        str | None, described("Match the other models' thresholds to this model's specificity.", "MODEL")
    ] = None,
    capacity: Annotated[
        list[float] | None,
        described(
            "A share of screen-negative women who can be offered MRI. Default: 0.02, 0.05, 0.1 and 0.2.",
            "SHARE",
        ),
    ] = None,
    horizon: Annotated[
        int, described("Count the cancers of this many years after a negative screen, for MRI.", "YEARS")
    ] = DEFAULTS.horizon,
    exclude_cancers_within: Annotated[
        float | None,
        described("Leave out exams that a cancer follows this soon. Yala also reports 6.", "MONTHS", EXAMS),
    ] = None,
) -> None:
    """Report how well models predict cancer within five years: C-index, calibration, high risk and MRI."""
    from mammocast.workflows.evaluate import evaluate_risk

    run(context, evaluate_risk, risk_factors=risk_factors)


@app.command()
@with_shared_options(*_OF_EVERY_REPORT, "threshold", "per_breast")
def readers(
    context: typer.Context,
    outcomes: OutcomesOption,
    out: OutOption,
    scores: ScoresArgument = None,
    readings: Annotated[
        Path | None,
        described(
            "A table with reader_id, the exam, and birads, recall or score. It may also be among SCORES.",
            "TABLE",
        ),
    ] = None,
    reader: Annotated[
        list[str] | None,
        described("A column of one reader's scores, or a pattern such as 'Reader*'.", "COLUMN"),
    ] = None,
    recalled: Annotated[
        str | None, described("The code that means a recall in the column recall.", "CODE")
    ] = None,
    recall_from: Annotated[
        float | None, described("Count a reading as a recall from this score upwards.", "SCORE")
    ] = None,
    reader_study: Annotated[
        bool,
        described(
            "State that these readings were made for a study, and had no part in choosing the exams.",
            None,
            EXAMS,
            "--reader-study",
        ),
    ] = False,
    panels_per_size: Annotated[
        int, described("If there are more panels of one size than this, take a sample.", "N", STATISTICS)
    ] = DEFAULTS.panels_per_size,
) -> None:
    """Report how well radiologists find cancer: alone, in simulated panels, and against models."""
    from mammocast.workflows.evaluate import evaluate_readers

    run(context, evaluate_readers, readings=readings)


app.command()(workflow)
