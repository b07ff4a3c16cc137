"""`mammocast evaluate`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mammocast.cli.common import ColumnOption, DateOrderOption, console, dialect_from, errors, progress_bar
from mammocast.errors import MammocastError
from mammocast.evaluation.options import DEFAULTS, Options

if TYPE_CHECKING:
    from mammocast.evaluation.results import Evaluation

app = typer.Typer(help="Judge any model's scores, or readers, against your outcomes.", no_args_is_help=True)

_EXAMS, _STATISTICS = "Choosing and joining exams", "Statistics"


def _option(text: str, metavar: str | None = None, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


ScoresArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="SCORES...", help="Folders from predict, or tables. NAME=PATH names a model."),
]
OutcomesOption = Annotated[Path, _option("A table of each exam's outcome, as from cohort build.", "TABLE")]
OutOption = Annotated[Path, typer.Option("--out", "-o", help="A new folder for metrics.csv and the report.")]
ScoreOption = Annotated[
    list[str] | None, _option("A further column to judge, such as birads or 'AI_*'.", "COLUMN")
]
ByOption = Annotated[
    list[str] | None,
    _option(
        "Subgroups, such as density or age:50,60,70, or none. Default: columns with few values.", "COLUMN"
    ),
]
ThresholdOption = Annotated[
    list[str] | None,
    _option("A score from which an exam is positive. Default: the model's own.", "MODEL=VALUE"),
]
WhereOption = Annotated[
    list[str] | None, _option("Keep only the rows with this value.", "COLUMN=VALUE", _EXAMS)
]
SplitOption = Annotated[str | None, _option("Use this split_group: train, dev or test.", "NAME", _EXAMS)]
PerBreastOption = Annotated[
    bool, _option("Each laterality of an exam is a case.", None, _EXAMS, "--per-breast")
]
LooseIdsOption = Annotated[
    bool, _option("Match ids that differ in leading zeros, case or spacing.", None, _EXAMS, "--loose-ids")
]
ResamplesOption = Annotated[
    int, _option("Bootstrap resamples. Yala used 5000, and Lotter 10000.", "N", _STATISTICS)
]
SeedOption = Annotated[int, _option("The same seed gives the same intervals.", "N", _STATISTICS)]


def pairs_from(option: str, given: Iterable[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        if name in pairs or not value or (option == "--where" and not name):
            raise MammocastError(f"{option} {text} is not NAME=VALUE, with each name given once.")
        pairs[name] = value
    return pairs


def _numbers(option: str, texts: Iterable[str]) -> list[float]:
    try:
        return [*map(float, texts)]
    except ValueError as error:
        raise MammocastError(f"{option} needs plain numbers, such as 0.2 ({error}).") from None


def thresholds_from(given: Iterable[str] | None, option: str = "--threshold") -> dict[str, float]:
    pairs = pairs_from(option, given)
    return dict(zip(pairs, _numbers(option, pairs.values()), strict=True))


def _options(context: typer.Context) -> Options:
    """From the command's parameters, which are named as the fields are."""
    given = {
        name: value
        for name, value in context.params.items()
        if name in Options.__dataclass_fields__ and value not in (None, (), [])
    }
    given["where"], given["threshold"] = (
        pairs_from("--where", given.get("where")),
        thresholds_from(given.get("threshold")),
    )
    if "size_shares" in given:
        given["size_shares"] = _numbers("--size-shares", given["size_shares"].split("/"))
    return Options(**given)


@app.command()
def detection(
    context: typer.Context,
    outcomes: OutcomesOption,
    out: OutOption,
    scores: ScoresArgument = None,
    score: ScoreOption = None,
    by: ByOption = None,
    boxes: Annotated[Path | None, _option("The true boxes, for FROC and the Duke rule.", "TABLE")] = None,
    threshold: ThresholdOption = None,
    specificity: Annotated[
        list[float] | None, _option("Give the sensitivity here. Default: 0.9.", "RATE")
    ] = None,
    sensitivity: Annotated[
        list[float] | None, _option("Give the specificity here. Default: 0.9.", "RATE")
    ] = None,
    size_shares: Annotated[
        str | None,
        _option("Percent of tumours up to 10, 15, 20 and over 20 mm. Default: 49/25/11/15.", "SHARES"),
    ] = None,
    where: WhereOption = None,
    split: SplitOption = None,
    per_breast: PerBreastOption = False,
    loose_ids: LooseIdsOption = False,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
    resamples: ResamplesOption = DEFAULTS.resamples,
    seed: SeedOption = DEFAULTS.seed,
) -> None:
    """AUC, operating points, tumour size, localisation, FROC and subgroups, as in Lotter 2021."""
    from mammocast.workflows.evaluate import evaluate_detection

    _print(evaluate_detection(scores or (), outcomes, out, boxes=boxes, **_shared(context)), out)


@app.command()
def risk(
    context: typer.Context,
    outcomes: OutcomesOption,
    out: OutOption,
    scores: ScoresArgument = None,
    score: ScoreOption = None,
    by: ByOption = None,
    risk_factors: Annotated[Path | None, _option("Add the Gail model, from this table.", "TABLE")] = None,
    threshold: ThresholdOption = None,
    match: Annotated[
        str | None, _option("Match thresholds to this model's specificity on the dev split.", "MODEL")
    ] = None,
    exclude_cancers_within: Annotated[
        float | None,
        _option("Leave out exams this close to a cancer. The paper also tries 6.", "MONTHS", _EXAMS),
    ] = None,
    where: WhereOption = None,
    split: SplitOption = None,
    loose_ids: LooseIdsOption = False,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
    resamples: ResamplesOption = DEFAULTS.resamples,
    seed: SeedOption = DEFAULTS.seed,
) -> None:
    """C-indices, AUC at 1 to 5 years, high-risk thresholds, subgroups and calibration, as in Yala 2021."""
    from mammocast.workflows.evaluate import evaluate_risk

    _print(evaluate_risk(scores or (), outcomes, out, risk_factors=risk_factors, **_shared(context)), out)


@app.command()
def readers(
    context: typer.Context,
    outcomes: OutcomesOption,
    out: OutOption,
    scores: ScoresArgument = None,
    readings: Annotated[
        Path | None,
        _option("reader_id, the exam, and birads, recall or score. Or put it among SCORES.", "TABLE"),
    ] = None,
    reader: Annotated[
        list[str] | None,
        _option("A column of one reader's scores, or a pattern such as 'Reader*'.", "COLUMN"),
    ] = None,
    recalled: Annotated[str | None, _option("The code in recall that means a recall.", "CODE")] = None,
    score: ScoreOption = None,
    by: ByOption = None,
    where: WhereOption = None,
    split: SplitOption = None,
    per_breast: PerBreastOption = False,
    loose_ids: LooseIdsOption = False,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
    panels_per_size: Annotated[
        int, _option("Above this many panels of one size, take a sample.", "N", _STATISTICS)
    ] = DEFAULTS.panels_per_size,
    resamples: ResamplesOption = DEFAULTS.resamples,
    seed: SeedOption = DEFAULTS.seed,
) -> None:
    """Readers, their simulated panels, and models against them, as in Lotter 2021."""
    from mammocast.workflows.evaluate import evaluate_readers

    _print(evaluate_readers(scores or (), outcomes, out, readings=readings, **_shared(context)), out)


def _shared(context: typer.Context) -> dict[str, Any]:
    dialect = dialect_from(context.params["column"], context.params["date_order"])
    return {"options": _options(context), "dialect": dialect, "progress": progress_bar}


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in filter(None, warnings):
        errors.print(f"Warning: {warning}", style="yellow")


def _print(evaluation: "Evaluation", out: Path) -> None:
    """The first table of results, and where the rest are."""
    from mammocast.evaluation.results import Metric, Table
    from mammocast.reports.evaluation.page import REPORT
    from mammocast.reports.evaluation.tables import LEFT_OUT, METRICS, metric_text

    console.print(f"Analysed {evaluation.summary}.")
    table = next(block for block in evaluation.sections[1].blocks if isinstance(block, Table))
    for row in table.rows:
        if row is table.rows[0] or row[0] in evaluation.models:
            console.print(str(row[0]))
            for heading, cell in zip(table.header, row, strict=True):
                if isinstance(cell, Metric):
                    text = cell.note if cell.value is None else " ".join(metric_text(cell))
                    console.print(f"  {heading:<{max(map(len, table.header))}}  {text}")
    print_warnings([evaluation.phantom_note, *evaluation.warnings])
    if evaluation.left_out:
        console.print(f"Left out: {len(evaluation.left_out):,}, listed with reasons in {out / LEFT_OUT}")
    console.print(f"Metrics: {out / METRICS}\nReport: {out / REPORT}")
