"""What a risk model recorded beside its risks: exam vectors, and the saliency of its inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike

from mammocast.evaluation.inputs.runs import damaged
from mammocast.evaluation.inputs.sources import ScoreSource
from mammocast.evaluation.models import Model
from mammocast.evaluation.study import Study
from mammocast.exams.result_files import RISK_EXPLANATIONS, VECTORS
from mammocast.exams.results import Risk
from mammocast.stats.arrays import Floats, Integers
from mammocast.tables.cells import numbers
from mammocast.tables.table import read_table

MOST_VECTORS = 5000  # The paper's figure has this many.
_SALIENCY = "saliency_"

# A patient id and an exam id, as the model's own table of scores has them.
Key = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Vectors:
    """A vector for each of `exams`, which are among those analysed and in their order."""

    exams: Integers
    values: Floats


def read_vectors(study: Study, model: Model) -> Vectors | None:
    """The model's vectors for a seeded sample of the exams analysed, if it has any."""
    sampled = set(
        np.random.default_rng(study.options.seed).permutation(study.everyone.rows)[:MOST_VECTORS].tolist()
    )
    found: dict[int, ArrayLike] = {}
    for source in model.sources:
        exam_of = source.link.exams_by_id()
        found |= {exam_of[key]: vector for key, vector in _vectors(source) if exam_of.get(key) in sampled}
    exams = sorted(found)
    return Vectors(np.array(exams), np.array([found[exam] for exam in exams], np.float64)) if found else None


def read_saliencies(study: Study, model: Model) -> dict[str, Floats]:
    """For each of the model's inputs, its saliency in each exam of the outcomes table, or NaN."""
    found: dict[str, Floats] = {}
    for source in model.sources:
        exam_of = source.link.exams_by_id()
        for name, key, value in _saliencies(source):
            if key in exam_of and value is not None:
                if name not in found:
                    found[name] = np.full(len(study.outcomes), np.nan)
                found[name][exam_of[key]] = value
    return found


def _risks_in_memory(source: ScoreSource) -> Iterator[tuple[Key, Risk]]:
    for exam in source.run.results.exams if source.run.results and not source.suffix else ():
        if exam.risk:
            yield (exam.identity.patient_id, exam.identity.exam_id), exam.risk


def _vectors(source: ScoreSource) -> Iterator[tuple[Key, ArrayLike]]:
    yield from ((key, risk.exam_vector) for key, risk in _risks_in_memory(source) if len(risk.exam_vector))
    if not source.suffix and (path := source.run.file_beside(VECTORS)):
        try:
            with np.load(path, allow_pickle=False) as saved:
                keys = zip(saved["patient_id"].tolist(), saved["exam_id"].tolist(), strict=True)
                yield from zip(keys, saved["vectors"], strict=True)
        except ValueError, KeyError, EOFError, BadZipFile:
            raise damaged(path) from None


def _saliencies(source: ScoreSource) -> Iterator[tuple[str, Key, float | None]]:
    for key, risk in _risks_in_memory(source):
        yield from ((name, key, value) for name, value in risk.saliency.items())
    if source.run.results or source.suffix or (path := source.run.table_beside(RISK_EXPLANATIONS)) is None:
        return
    table = read_table(path, ("patient_id", "exam_id"))
    keys = list(zip(table.text("patient_id"), table.text("exam_id"), strict=True))
    for column in (column for column in table.columns if column.startswith(_SALIENCY)):
        name = column.removeprefix(_SALIENCY)
        yield from ((name, key, value) for key, value in zip(keys, numbers(table, column), strict=True))
