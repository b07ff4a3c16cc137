"""Finding the models to evaluate among the columns of the tables, and reading their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mammocast.cohort.outcomes import Outcomes
from mammocast.errors import MammocastError, option
from mammocast.evaluation.inputs.scores import (
    BREAST_COLUMNS,
    NO_YEAR,
    OWN_MODEL,
    ScoreColumns,
    further_suffixes,
    matching_columns,
    other_columns,
    own_columns,
    recognised_scores,
    score_values,
)
from mammocast.evaluation.inputs.sources import ScoreSource
from mammocast.evaluation.models import Model
from mammocast.models.tasks import TASKS, Task
from mammocast.stats.arrays import Floats
from mammocast.tables.links import Link
from mammocast.tables.table import Table, column_key

_TWO_ROWS = "Keep one row or, for two models, give each its own file or column."


def find_models(
    sources: Sequence[ScoreSource],
    score_links: Sequence[Link],
    other_links: Sequence[Link],
    outcomes: Outcomes,
    patterns: Sequence[str],
    task: Task,
) -> tuple[list[Model], list[str]]:
    """The models in the order given, and notes on the columns that were passed over.

    `patterns` name further columns. One that no table of scores has is looked for in `other_links`.
    """
    asked = _asked_columns(patterns, score_links, other_links, task)
    models: dict[str, Model] = {}
    notes: list[str] = []
    for link in score_links:
        own = [source for source in sources if source.whole_link is link]
        found = [*_own_models(own, outcomes, task, has_others=bool(asked[link]))]
        recognised = recognised_scores(link.table, task)
        named = {name: columns for name, columns in recognised.items() if name != OWN_MODEL}
        used = {column for model in found for column in model.columns}
        named |= _models_of([column for column in asked[link] if column not in used], recognised)
        found += [_read_model(name, columns, link, outcomes) for name, columns in named.items()]
        for model in found:
            models[model.name] = _merged(models[model.name], model) if model.name in models else model
        if own and not any(source.model_id for source in own) and link.table.path != outcomes.table.path:
            notes += _passed_over(link.table, found)
    for link in other_links:
        recognised = recognised_scores(link.table, task) if task == "risk" else {}
        for name, columns in _models_of(asked[link], recognised).items():
            models.setdefault(name, _read_model(name, columns, link, outcomes))
    for model in models.values():
        if not model.has_score.any():
            raise MammocastError(
                f"{model.name} has no {' and '.join(model.columns)} for any exam of the outcomes table. "
                "Check that these scores are for this task; the column notes may say why they are empty."
            )
    return list(models.values()), notes


def risks_in_outcomes(outcomes: Outcomes) -> list[str]:
    """The filled columns such as `tc_risk_5y`, which are comparators wherever they stand."""
    table = outcomes.table
    named = (columns for name, columns in recognised_scores(table, "risk").items() if name != OWN_MODEL)
    return [column for columns in named for column in columns.values() if any(table.text(column))]


def _asked_columns(
    patterns: Sequence[str], score_links: Sequence[Link], other_links: Sequence[Link], task: Task
) -> dict[Link, list[str]]:
    """A pattern applies to every table of scores that has it, or else to the first other table that does."""
    asked: dict[Link, list[str]] = {link: [] for link in (*score_links, *other_links)}
    for pattern in patterns:
        found = {link: columns for link in asked if (columns := _columns_meant(link.table, pattern, task))}
        if not found:
            every = dict.fromkeys(name for link in asked for name in other_columns(link.table))
            raise MammocastError(
                f"{option('score')} {pattern} names no column. Choose from: {', '.join(every)[:400]}."
            )
        for link in [link for link in found if link in score_links] or [next(iter(found))]:
            asked[link] += found[link]
    return asked


def _columns_meant(table: Table, pattern: str, task: Task) -> list[str]:
    """Find the columns that a name or a pattern stands for.

    `tc` also stands for `tc_score`, or for `tc_risk_1y` to `tc_risk_5y`.
    """
    by_model = {column_key(name): columns for name, columns in recognised_scores(table, task).items() if name}
    return matching_columns(table, pattern) or list(by_model.get(column_key(pattern), {}).values())


def _models_of(columns: Sequence[str], recognised: dict[str, ScoreColumns]) -> dict[str, ScoreColumns]:
    """A column is a model of its own, unless it is one of a named model's."""
    models = {}
    for column in columns:
        places = (
            (name, year)
            for name, by_year in recognised.items()
            for year in by_year
            if by_year[year] == column
        )
        name, year = next(places, (OWN_MODEL, NO_YEAR))
        models[name or column] = recognised[name] if name else {year: column}
    return models


def _own_models(
    sources: Sequence[ScoreSource], outcomes: Outcomes, task: Task, *, has_others: bool
) -> Iterator[Model]:
    for source in sources:
        table, link = source.link.table, source.link
        columns = own_columns(table, task, source.suffix)
        if not columns:
            if has_others or recognised_scores(table, task) or further_suffixes(table, task):
                continue
            columns = {NO_YEAR: _only_candidate(table, task)}
        if outcomes.rules.per_breast and "laterality" not in table:
            left, right = (_read_column(link, column + source.suffix) for column in BREAST_COLUMNS.values())
            by_side = np.where(np.array(outcomes.sides) == "L", left, right)
            model = Model(source.name, {NO_YEAR: by_side}, tuple(columns.values()))
        else:
            model = _read_model(source.name, columns, link, outcomes)
        yield replace(model, sources=(source,), card=source.card)


def _only_candidate(table: Table, task: Task) -> str:
    if len(candidates := other_columns(table)) == 1 and not recognised_scores(table, "risk"):
        return candidates[0]
    raise MammocastError(
        f"{table.path} has no column "
        f"{'risk_1y ... risk_5y' if task == 'risk' else 'detection_score or score'}. Name yours with "
        f"{option('score')}. Its columns are: {', '.join(table.columns)[:300]}."
    )


def _read_model(name: str, columns: ScoreColumns, link: Link, outcomes: Outcomes) -> Model:
    if outcomes.rules.per_breast and "laterality" not in link.table:
        raise MammocastError(
            f"{name} in {link.table.path} is not for one breast. Leave out {option('per_breast')}."
        )
    scores = {year: _read_column(link, column) for year, column in sorted(columns.items())}
    return Model(name, scores, tuple(columns.values()))


def _read_column(link: Link, column: str) -> Floats:
    return link.numbers(column, score_values(link.table, column), _TWO_ROWS)


def _passed_over(table: Table, models: Sequence[Model]) -> Iterator[str]:
    """Scores for the other task are not worth a note."""
    used = {column for model in models for column in model.columns}
    used |= {
        name
        for task in TASKS
        for columns in recognised_scores(table, task).values()
        for name in columns.values()
    }
    if unused := [name for name in other_columns(table) if name not in used]:
        yield (
            f"Not evaluated: the columns {', '.join(unused)[:200]} of {table.path.name}. "
            f"Add one with {option('score')}."
        )


def _merged(first: Model, second: Model) -> Model:
    """Join two parts of one model's scores, such as those of two hospitals."""
    remedy = "If they are two models, name each, as in first=a.csv second=b.csv, or rename the columns."
    if first.scores.keys() != second.scores.keys():
        raise MammocastError(f"Two tables give {first.name} for different years. {remedy}")
    for year, scores in first.scores.items():
        if count := int((np.abs(scores - second.scores[year]) > 0).sum()):
            raise MammocastError(
                f"Two tables give {first.name} different scores for {count:,} exams. {remedy}"
            )
    cards = [model.card for model in (first, second) if model.card]
    return replace(
        first,
        scores={year: np.fmax(scores, second.scores[year]) for year, scores in first.scores.items()},
        sources=first.sources + second.sources,
        card=cards[0] if cards and cards[0].operating_points == cards[-1].operating_points else None,
    )
