"""Reading the tables of an evaluation."""

from dataclasses import replace
from pathlib import Path

from mammocast.cohort.outcomes import JoinRules, Outcomes
from mammocast.cohort.splits import Split
from mammocast.errors import MammocastError
from mammocast.evaluation.inputs.gail import GAIL, gail_model
from mammocast.evaluation.inputs.readings import Readings, readings_by_column, readings_by_row
from mammocast.evaluation.inputs.runs import (
    Scores,
    ScoresFile,
    link_scores,
    read_tables,
    score_sources,
    scores_files,
)
from mammocast.evaluation.inputs.scores import matching_columns
from mammocast.evaluation.models import find_models, named_model, with_thresholds
from mammocast.evaluation.options import Options
from mammocast.evaluation.study import Study, Truth, select
from mammocast.models.tasks import Task
from mammocast.tables.dialect import Dialect
from mammocast.tables.table import Table


def _read_readings(
    tables: dict[ScoresFile, Table], outcomes: Outcomes, options: Options
) -> tuple[ScoresFile, Readings]:
    columns_of = {
        file: [
            *dict.fromkeys(name for pattern in options.reader for name in matching_columns(table, pattern))
        ]
        for file, table in tables.items()
    }
    found = [
        file
        for file, table in tables.items()
        if (columns_of[file] if options.reader else "reader_id" in table)
    ]
    if len(found) != 1:
        wanted = f"a column {' or '.join(options.reader)}" if options.reader else "a column reader_id"
        raise MammocastError(
            f"One table must hold the readings, but {len(found)} have {wanted}. Give one with a row for "
            "each reading, mapping reader_id with --column, or name each reader's column with --reader."
        )
    file = found[0]
    link = link_scores(tables[file], outcomes)
    if options.reader:
        return file, readings_by_column(link, columns_of[file])
    # In a table that is also the outcomes, laterality is the cancer's and would score every mark as right.
    with_places = not options.per_breast and not file.path.samefile(outcomes.table.path)
    return file, readings_by_row(link, recalled=options.recalled, with_places=with_places)


def _read_outcomes(path: str | Path, options: Options, dialect: Dialect) -> Outcomes:
    return Outcomes(Path(path), JoinRules(dialect, options.where, options.loose_ids, options.per_breast))


def load_study(
    task: Task,
    scores: Scores,
    outcomes: str | Path,
    options: Options,
    dialect: Dialect,
    *,
    risk_factors: str | Path | None = None,
    to_calibrate: bool = False,
    readings: str | Path | None = None,
    needs_readings: bool = False,
) -> Study:
    """Join the scores to the outcomes, and choose the exams: the test split, or for a calibration dev."""
    files, named = scores_files(scores), scores_files([readings] if readings else [])
    if readings or needs_readings:
        known = _read_outcomes(outcomes, options, dialect)
        tables = read_tables([*dict.fromkeys((*files, *named))], known.rules, may_be_readings=True)
        file, read = _read_readings({one: tables[one] for one in named or files}, known, options)
        sources = score_sources({one: tables[one] for one in files if one != file}, known, "detection")
        models, notes = find_models(sources, known, options, yearly=False, also=[read.link])
        study = select(
            known,
            Truth.for_detection(known),
            models,
            [read.link, *(one.link for one in sources)],
            options,
            readings=read,
        )
        return replace(study, warnings=[*study.warnings, *notes], readings=read)
    if not (files or risk_factors or options.score):
        raise MammocastError("There are no scores to evaluate. Give a folder of results, or a table.")
    known = _read_outcomes(outcomes, options, dialect)
    truth = Truth.for_risk(known) if task == "risk" else Truth.for_detection(known)
    sources = score_sources(read_tables(files, known.rules), known, task)
    links = [source.link for source in sources]
    models, notes = find_models(sources, known, options, yearly=task == "risk")
    if to_calibrate:
        if not models[0].sources:
            raise MammocastError(
                f"{files[0].path} has no scores as `predict` names them. Map yours with --column."
            )
        matched = [named_model(models, options.match, "--match")] if options.match else []
        models, notes = [*dict.fromkeys([models[0], *matched])], []
    if risk_factors:
        if any(model.name == GAIL for model in models):
            raise MammocastError(
                f"The scores already hold a model {GAIL}. Rename it, or leave out --risk-factors."
            )
        gail, lacking = gail_model(Path(risk_factors), known, known.patients(links))
        models, notes = [*models, gail], notes + lacking
    study = select(
        known,
        truth,
        [*with_thresholds(models, options)],
        links,
        options,
        usual_split=Split.DEV if to_calibrate else Split.TEST,
    )
    return replace(study, warnings=[*study.warnings, *notes])
