"""Scores and outcomes in; both papers' tables and figures out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mammocast.cohort.outcomes import JoinRules, Outcomes
from mammocast.cohort.splits import Split
from mammocast.errors import MammocastError
from mammocast.evaluation.cautions import cautions_on
from mammocast.evaluation.detection.sections import detection_sections
from mammocast.evaluation.inputs.gail import GAIL, gail_model
from mammocast.evaluation.inputs.readings import Readings, readings_by_column, readings_by_row
from mammocast.evaluation.inputs.runs import (
    Scores,
    ScoresFile,
    link_scores,
    read_images,
    read_tables,
    read_vectors,
    score_sources,
    scores_files,
)
from mammocast.evaluation.inputs.scores import matching_columns
from mammocast.evaluation.models import find_models, named_model, with_thresholds
from mammocast.evaluation.options import DEFAULTS, Options
from mammocast.evaluation.readers.sections import reader_sections
from mammocast.evaluation.results import Evaluation, Section
from mammocast.evaluation.risk.sections import follow_up_table, risk_sections
from mammocast.evaluation.study import Study, Truth, select
from mammocast.evaluation.subgroups import groupings
from mammocast.models.tasks import Task
from mammocast.progress import Progress, silent
from mammocast.reports.evaluation.folder import Call, require_replaceable, write_evaluation
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.table import Table


def evaluate_detection(
    scores: Scores,
    outcomes: str | Path,
    out: str | Path | None = None,
    *,
    boxes: str | Path | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """The tables of Lotter 2021. `boxes` adds FROC. With `out`, also write metrics.csv and a report."""
    files = scores_files(scores)
    call = _start("detection", files, [outcomes, boxes], out, options, dialect)
    study = load_study("detection", files, outcomes, options, dialect)
    images_of, notes = read_images(study, Path(boxes)) if boxes else ({}, [])
    study = replace(study, warnings=[*study.warnings, *notes])
    return _finish(call, study, detection_sections(study, images_of), out, progress)


def evaluate_risk(
    scores: Scores,
    outcomes: str | Path,
    out: str | Path | None = None,
    *,
    risk_factors: str | Path | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """The tables of Yala 2021. `risk_factors` adds the Gail model as a comparator."""
    files = scores_files(scores)
    call = _start("risk", files, [outcomes, risk_factors], out, options, dialect)
    study = load_study("risk", files, outcomes, options, dialect, risk_factors=risk_factors)
    if risk_factors and options.match is None and len(study.development) and len(study.models) > 1:
        study = replace(study, options=replace(options, match=GAIL))
    return _finish(call, study, risk_sections(study, read_vectors(study)), out, progress)


def evaluate_readers(
    scores: Scores,
    outcomes: str | Path,
    out: str | Path | None = None,
    *,
    readings: str | Path | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """Readers, and any models against them. A table among `scores` that has `reader_id` is the readings."""
    files, named = scores_files(scores), scores_files([readings] if readings else [])
    call = _start("readers", [*files, *named], [outcomes], out, options, dialect)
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
    study = replace(study, warnings=[*study.warnings, *notes])
    return _finish(call, study, reader_sections(study, read), out, progress)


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
    files: Sequence[ScoresFile],
    outcomes: str | Path,
    options: Options,
    dialect: Dialect,
    *,
    risk_factors: str | Path | None = None,
    to_calibrate: bool = False,
) -> Study:
    """Join the scores to the outcomes, and choose the exams: the test split, or for a calibration dev."""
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


def _start(
    task: str,
    files: Iterable[ScoresFile],
    others: Iterable[str | Path | None],
    out: str | Path | None,
    options: Options,
    dialect: Dialect,
) -> Call:
    inputs = [*(file.path for file in files), *(Path(path) for path in others if path)]
    call = Call(task, [*dict.fromkeys(inputs)], options, dialect)
    if out is not None:
        require_replaceable(Path(out), call)
    return call


def _finish(
    call: Call, study: Study, pending: Iterator[Section | None], out: str | Path | None, progress: Progress
) -> Evaluation:
    groupings(study)  # a wrong --by should cost no time
    sections = [section for section in progress(pending, "sections of the report", None) if section]
    sample, phantoms = study.everyone, study.phantoms
    cohort = [study.flow_table(), *([follow_up_table(study)] if study.truth.labels else [])]
    summary = sample.describe(study.unit) + " within five years" * (call.task == "risk")
    evaluation = Evaluation(
        task=call.task,
        summary=summary + (f", in the {study.split} split" if study.split else ""),
        models=[model.name for model in study.models],
        sections=[Section("Cohort", cohort), *sections],
        left_out=study.left_out,
        warnings=study.warnings,
        cards=[model.card for model in study.models if model.card],
        phantom_note=(
            f"Phantom results: {phantoms:,} of the {len(sample):,} {study.unit} are synthetic, "
            "so these figures say nothing of accuracy on patients."
        )
        * bool(phantoms),
    )
    evaluation = replace(evaluation, warnings=[*study.warnings, *cautions_on(study, evaluation.metrics)])
    if out is not None:
        write_evaluation(Path(out), evaluation, call)
    return evaluation
