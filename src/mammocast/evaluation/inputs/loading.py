"""Reading all the tables of an evaluation, and joining them into a study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mammocast.cohort.outcomes import JoinRules, Outcomes
from mammocast.errors import MammocastError, option
from mammocast.evaluation.design import refuse_circular_scores
from mammocast.evaluation.inputs.gail import GAIL, gail_model
from mammocast.evaluation.inputs.model_columns import find_models, risks_in_outcomes
from mammocast.evaluation.inputs.model_ids import ModelChoice
from mammocast.evaluation.inputs.readings import (
    READING_COLUMNS,
    Readings,
    readings_by_column,
    readings_by_row,
)
from mammocast.evaluation.inputs.runs import Run, Scores, runs_of
from mammocast.evaluation.inputs.scores import BREAST_COLUMNS, matching_columns, read_scores
from mammocast.evaluation.inputs.sources import score_sources
from mammocast.evaluation.models import Model, named_model, with_thresholds
from mammocast.evaluation.options import Options
from mammocast.evaluation.selection import select
from mammocast.evaluation.study import Study
from mammocast.evaluation.truth import Truth
from mammocast.models.tasks import Task
from mammocast.tables.dialect import Dialect
from mammocast.tables.errors import column_mapping
from mammocast.tables.links import Link
from mammocast.tables.source import TableSource, path_of
from mammocast.tables.table import Table


def load_study(
    task: Task,
    scores: Scores,
    outcomes: TableSource,
    options: Options,
    dialect: Dialect,
    *,
    risk_factors: TableSource | None = None,
    readings: TableSource | None = None,
    needs_readings: bool = False,
    keep_incomplete: bool = False,
    to_calibrate: ModelChoice | None = None,
) -> Study:
    """Join the scores to the outcomes, and choose the exams to analyse.

    Args:
        task: Whether the outcome is a cancer at the exam or within five years.
        scores: The tables of scores.
        outcomes: The table of outcomes.
        options: The user's choices.
        dialect: The user's column names and order of dates.
        risk_factors: A table from which to add the Gail model.
        readings: The radiologists' readings.
        needs_readings: Whether to look for the readings among `scores` if they are not given.
        keep_incomplete: Whether to keep exams that lack a score or a reading.
        to_calibrate: A model to calibrate. Only its scores are used, and by default on the dev split.
    """
    runs, has_readings = runs_of(scores), needs_readings or readings is not None
    if not (runs or has_readings or options.score or risk_factors is not None):
        raise MammocastError("There are no scores to evaluate. Give a folder of results, or a table.")
    known = Outcomes(outcomes, JoinRules(dialect, options.where, options.loose_ids, options.per_breast))
    truth = Truth.of(known, task, options.endpoint)
    links = {run: _link(run, known, may_be_readings=has_readings) for run in runs}
    read = None
    if has_readings:
        named = runs_of([] if readings is None else [readings])
        candidates = {run: _link(run, known, may_be_readings=True) for run in named} or links
        run, read = _read_readings(candidates, outcomes, options)
        links = {other: link for other, link in links.items() if not _is_same(other.source, run.source)}
    reading_links = [read.link] if read else []

    choices = [to_calibrate] if to_calibrate else [*map(ModelChoice.of, options.model)]
    sources = score_sources(links, known.own.has_row, task, choices)
    patterns = [*options.score, *(risks_in_outcomes(known) if task == "risk" and not to_calibrate else ())]
    models, notes = find_models(
        sources, [*links.values()], [*reading_links, known.own], known, patterns, task
    )
    every_link = [*reading_links, *links.values()]
    if to_calibrate:
        models, notes = _models_to_calibrate(models, options), []
    if risk_factors is not None:
        if any(model.name == GAIL for model in models):
            raise MammocastError(
                f"The tables already hold a model {GAIL}. Rename it, or leave out {option('risk_factors')}."
            )
        gail, lacking = gail_model(risk_factors, known, known.identities(every_link))
        models, notes = [*models, gail], notes + lacking
    study = select(
        known,
        truth,
        [*with_thresholds(models, options)],
        every_link,
        options,
        readings=read,
        keep_incomplete=keep_incomplete,
        to_calibrate=bool(to_calibrate),
    )
    refuse_circular_scores(study)
    return replace(study, warnings=[*study.warnings, *notes])


def _link(run: Run, outcomes: Outcomes, *, may_be_readings: bool) -> Link:
    also = (*READING_COLUMNS, "quadrant") if may_be_readings else ()
    table = read_scores(run.source, outcomes.rules, also, run.name or run.default_name)
    return outcomes.link(table, covers_both_breasts=_covers_both_breasts(table))


def _covers_both_breasts(table: Table) -> bool:
    return "laterality" not in table and all(column in table for column in BREAST_COLUMNS.values())


def _is_same(first: TableSource, second: TableSource) -> bool:
    paths = path_of(first), path_of(second)
    return paths[0].samefile(paths[1]) if paths[0] and paths[1] else first is second


def _read_readings(
    links: Mapping[Run, Link], outcomes: TableSource, options: Options
) -> tuple[Run, Readings]:
    columns_of = {
        run: [
            *dict.fromkeys(
                name for pattern in options.reader for name in matching_columns(link.table, pattern)
            )
        ]
        for run, link in links.items()
    }
    found = [
        run
        for run, link in links.items()
        if (columns_of[run] if options.reader else "reader_id" in link.table)
    ]
    if len(found) != 1:
        raise MammocastError(
            f"One table must hold the readings, but {len(found)} have a column "
            f"{' or '.join(options.reader) or 'reader_id'}. Give a table with a row for each reading, "
            f"mapping its readers with {column_mapping('reader_id')}, or name each reader's column with "
            f"{option('reader')}."
        )
    (run,) = found
    if options.reader:
        return run, readings_by_column(links[run], columns_of[run], options)
    # In a table that is also the outcomes, laterality is the cancer's and would score every mark as right.
    with_places = not options.per_breast and not _is_same(run.source, outcomes)
    return run, readings_by_row(links[run], options, with_places=with_places)


def _models_to_calibrate(models: Sequence[Model], options: Options) -> list[Model]:
    """The model itself, and the comparator whose specificity its threshold is matched to."""
    own = [model for model in models if model.sources]
    if len(own) != 1:
        raise MammocastError(
            "The scores must be those of one model, in the columns that `predict` writes, but they hold "
            f"{len(own)}. Give the folder that `predict` wrote, or map your columns with "
            f"{option('dialect', '--column')}."
        )
    return [*dict.fromkeys([*own, *([named_model(models, options.match, "match")] if options.match else [])])]
