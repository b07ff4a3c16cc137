"""What the `evaluate` commands and `calibrate` share: their options, and how results are printed.

A command names each parameter as the field of `Options` that it fills, so the fields check the values.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mammocast.cli.common import ColumnOption, DateOrderOption, console, dialect_from, errors, progress_bar
from mammocast.evaluation.options import DEFAULTS, Options

if TYPE_CHECKING:
    from mammocast.reports.evaluation.evaluation import Evaluation

EXAMS, STATISTICS = "Choosing and joining exams", "Statistics"


def described(text: str, metavar: str | None = None, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


ScoresArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SCORES...", help="Folders from predict, or tables of scores. NAME=PATH names the model."
    ),
]
OutcomesOption = Annotated[Path, described("A table of each exam's outcome, as from cohort build.", "TABLE")]
OutOption = Annotated[Path, typer.Option("--out", "-o", help="A new folder for metrics.csv and the report.")]


def _one(text: str, metavar: str, panel: str | None = None, kind: type = str) -> Any:
    return Annotated[kind | None, described(text, metavar, panel)]


def _many(text: str, metavar: str, panel: str | None = None) -> Any:
    return Annotated[list[str] | None, described(text, metavar, panel)]


def _switch(text: str, flag: str) -> Any:
    return Annotated[bool, described(text, None, EXAMS, flag)]


_SHARED: dict[str, Any] = {
    "score": _many("Evaluate this column too, such as tc_risk_5y, density or 'AI_*'.", "COLUMN"),
    "by": _many(
        "Make subgroups by this column, such as density or age:50,60,70, or by none. "
        "Default: the columns that have few values.",
        "COLUMN",
    ),
    "threshold": _many("The score from which an exam is positive. Default: the model's own.", "MODEL=VALUE"),
    "reference": _many(
        "The subgroup that the others are compared with. Default: the largest.", "COLUMN=LEVEL"
    ),
    "clinical": _one("Measure what the other models add to this clinical model.", "MODEL"),
    "model": _many(
        "Use only this model's rows of a table that holds several: its name, fingerprint or folder.",
        "MODEL",
        EXAMS,
    ),
    "where": _many("Keep only the rows with this value, or these, as in birads=1,2.", "COLUMN=VALUE", EXAMS),
    "split": _one("Use this split_group: train, dev or test.", "NAME", EXAMS),
    "endpoint": _one("Count any cancer (the default), or only invasive cancer.", "any|invasive", EXAMS),
    "weight": _one("A column that says how many exams each exam stands for, in a sample.", "COLUMN", EXAMS),
    "keep_seen_patients": _switch("Keep the patients whom a model has seen.", "--keep-seen-patients"),
    "per_breast": _switch("Count each breast of an exam as a case.", "--per-breast"),
    "loose_ids": _switch("Join ids that differ in leading zeros, case or spacing.", "--loose-ids"),
    "column": ColumnOption,
    "date_order": DateOrderOption,
    "resamples": Annotated[
        int,
        described("The number of bootstrap resamples. Yala used 5000, and Lotter 10000.", "N", STATISTICS),
    ],
    "seed": Annotated[int, described("The same seed gives the same intervals.", "N", STATISTICS)],
}
# Every command that joins scores to outcomes has these.
_JOINING = ("where", "split", "endpoint", "weight", "keep_seen_patients", "loose_ids", "column", "date_order")

Command = Callable[..., None]


def with_shared_options(*names: str) -> Callable[[Command], Command]:
    """Give a command the options for joining tables, and those that are named.

    The command does not declare them. It takes a `typer.Context`, from which `options_from` reads them.
    """
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(DEFAULTS, name, None), annotation=annotation)
        for name, annotation in _SHARED.items()
        if name in (*names, *_JOINING, "seed")
    ]
    added = [one if isinstance(one.default, int) else one.replace(default=None) for one in added]

    def decorate(command: Command) -> Command:
        own = signature(command)

        @wraps(command)
        def extended(**given: Any) -> None:
            command(**{name: given[name] for name in own.parameters})

        extended.__signature__ = own.replace(parameters=[*own.parameters.values(), *added])  # type: ignore[attr-defined]
        extended.__annotations__ = command.__annotations__ | {one.name: one.annotation for one in added}
        return extended

    return decorate


def options_from(context: typer.Context, **overrides: Any) -> dict[str, Any]:
    """The keywords `options` and `dialect` of the command's Python function."""
    parameters: Mapping[str, Any] = {**context.params, **overrides}
    given = {
        name: value
        for name, value in parameters.items()
        if name in Options.__dataclass_fields__ and value not in (None, (), [])
    }
    return {
        "options": Options(**given),
        "dialect": dialect_from(parameters["column"], parameters["date_order"]),
    }


def run(context: typer.Context, evaluate: Callable[..., Evaluation], **tables: Path | None) -> None:
    """Call an `evaluate_*` function with the command's parameters, and print what it found."""
    scores, outcomes, out = (context.params[name] for name in ("scores", "outcomes", "out"))
    evaluation = evaluate(
        scores or (), outcomes, out, **tables, **options_from(context), progress=progress_bar
    )
    _print(evaluation, Path(out))


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in filter(None, warnings):
        errors.print(f"Warning: {warning}", style="yellow")


def print_left_out(count: int, listed_in: Path) -> None:
    if count:
        console.print(f"Left out: {count:,}, listed with reasons in {listed_in}")


def _print(evaluation: Evaluation, out: Path) -> None:
    from mammocast.reports.evaluation.page import REPORT
    from mammocast.reports.evaluation.tables import LEFT_OUT, METRICS

    console.print(f"Analysed {evaluation.summary}.")
    for finding in evaluation.findings:
        console.print(f"- {finding}")
    print_warnings([evaluation.phantom_note, *evaluation.warnings])
    print_left_out(len(evaluation.left_out), out / LEFT_OUT)
    console.print(f"Metrics: {out / METRICS}\nReport: {out / REPORT}")
