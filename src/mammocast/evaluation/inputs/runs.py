"""From what a user gives as SCORES to tables joined to her outcomes, with what `predict` left beside them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mammocast.cohort.outcomes import JoinRules, Outcomes
from mammocast.errors import MammocastError
from mammocast.evaluation.inputs.findings import ScoredImage, add_lesions, read_findings
from mammocast.evaluation.inputs.readings import READING_COLUMNS
from mammocast.evaluation.inputs.scores import BREAST_COLUMNS, read_scores
from mammocast.evaluation.models import ScoreSource
from mammocast.evaluation.risk.representation import MOST_VECTORS, Vectors
from mammocast.evaluation.study import Study
from mammocast.exams.result_files import EXAM_SCORES, FINDINGS, IMAGE_SCORES, RUN_RECORD, VECTORS
from mammocast.models.card import ModelCard
from mammocast.models.folder import parse_settings
from mammocast.models.tasks import Task
from mammocast.tables.links import Link
from mammocast.tables.table import Table

Scores = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class ScoresFile:
    """`name` is the user's for the model, if she gave one."""

    path: Path
    name: str = ""

    @property
    def default_name(self) -> str:
        return self.path.resolve().parent.name if self.path.name == EXAM_SCORES else self.path.stem


def scores_files(scores: Scores) -> list[ScoresFile]:
    """Each is a table or a folder of `predict`'s, perhaps written as NAME=PATH."""
    files = []
    for given in map(str, [scores] if isinstance(scores, str | Path) else scores):
        name, named, rest = given.partition("=")
        name, path = (name.strip(), Path(rest)) if named and not Path(given).exists() else ("", Path(given))
        if path.is_dir() and not (path / EXAM_SCORES).is_file():
            raise MammocastError(f"{path} holds no {EXAM_SCORES}. Give a folder of results, or a table.")
        files.append(ScoresFile(path / EXAM_SCORES if path.is_dir() else path, name))
    return list(dict.fromkeys(files))


def read_tables(
    files: Sequence[ScoresFile], rules: JoinRules, *, may_be_readings: bool = False
) -> dict[ScoresFile, Table]:
    return {
        file: read_scores(file.path, rules, (*READING_COLUMNS, "quadrant") * may_be_readings)
        for file in files
    }


def link_scores(table: Table, outcomes: Outcomes) -> Link:
    both = "laterality" not in table and all(column in table for column in BREAST_COLUMNS.values())
    return outcomes.link(table, covers_both_breasts=both)


def score_sources(read: dict[ScoresFile, Table], outcomes: Outcomes, task: Task) -> list[ScoreSource]:
    """Runs of one model with one setting share its name, and so count as one model."""
    runs = {file: _recorded_run(file.path, task) for file in read}
    sources = []
    for file, table in read.items():
        run = runs[file]
        name = run[0].name if run else file.default_name
        if run and any(other and other != run and other[0].name == name for other in runs.values()):
            name = f"{name} ({file.default_name})"
        sources.append(ScoreSource(file.name or name, link_scores(table, outcomes), run[0] if run else None))
    return sources


def _recorded_run(path: Path, task: Task) -> tuple[ModelCard, bool] | None:
    """The card of the model that made these scores, and whether it was given risk factors."""
    record = path.with_name(RUN_RECORD)
    if path.name != EXAM_SCORES or not record.is_file():
        return None
    try:
        content = json.loads(record.read_bytes())
        card, has_factors = content["models"].get(task), bool(content["settings"].get("risk_factors"))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise MammocastError(f"{record} is not as `predict` wrote it. Restore it, or remove it.") from None
    if card is None:
        raise MammocastError(
            f"No {task} model was run for {path.parent}. Run `predict` again with --tasks {task}."
        )
    return parse_settings(ModelCard, card, record), has_factors and task == "risk"


def _beside(link: Link, name: str) -> Path | None:
    path = link.table.path
    return path.with_name(name) if path.name == EXAM_SCORES and path.with_name(name).is_file() else None


def read_images(study: Study, boxes: Path) -> tuple[dict[str, list[ScoredImage]], list[str]]:
    """Each model's scored images with their findings and true boxes, and notes on boxes that found none."""
    images_of: dict[str, list[ScoredImage]] = defaultdict(list)
    for model in study.models if not study.options.per_breast else ():
        for link in (source.link for source in model.sources):
            findings, listed = _beside(link, FINDINGS), _beside(link, IMAGE_SCORES)
            if findings and listed:
                seen = {image.exam for image in images_of[model.name]}
                images_of[model.name] += [
                    one for one in read_findings(findings, listed, link) if one.exam not in seen
                ]
    if not images_of:
        raise MammocastError(
            f"--boxes needs a folder that holds {EXAM_SCORES}, {IMAGE_SCORES} and "
            f"{FINDINGS}, as `predict` writes them, and does not go with --per-breast."
        )
    notes = [
        f"{absent:,} boxed files of {boxes.name} are not among the joined images of {name}, nor in its FROC."
        for name, images in images_of.items()
        if (absent := add_lesions(images, boxes, study.outcomes.rules.dialect))
    ]
    return dict(images_of), notes


def read_vectors(study: Study) -> dict[str, Vectors]:
    """The vectors of a seeded sample of the exams analysed, for each model that has them."""
    sampled = set(
        np.random.default_rng(study.options.seed).permutation(study.everyone.rows)[:MOST_VECTORS].tolist()
    )
    vectors_of = {}
    for model in study.models:
        found = {}
        for link in (source.link for source in model.sources):
            if not (path := _beside(link, VECTORS)):
                continue
            exam_of = link.exams_by_id()
            try:
                with np.load(path, allow_pickle=False) as saved:
                    ids = zip(saved["patient_id"].tolist(), saved["exam_id"].tolist(), strict=True)
                    for key, vector in zip(ids, saved["vectors"], strict=True):
                        if exam_of.get(key) in sampled:
                            found[exam_of[key]] = vector.astype(np.float64)
            except (ValueError, KeyError, EOFError, BadZipFile):
                raise MammocastError(
                    f"{path} is not as `predict` wrote it. Restore it, or remove it."
                ) from None
        if found:
            vectors_of[model.name] = Vectors(
                np.array(sorted(found)), np.array([found[at] for at in sorted(found)])
            )
    return vectors_of
