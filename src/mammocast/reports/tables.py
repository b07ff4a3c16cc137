"""The result tables of `predict`."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from numpy.lib import format as npy

from mammocast.exams.anatomy.wording import describe
from mammocast.exams.exam import STANDARD_LABELS, Image, Skipped
from mammocast.exams.result_files import (
    EXAM_SCORES,
    FINDINGS,
    FURTHER_FINDINGS,
    IMAGE_SCORES,
    PARTIAL_SCORES,
    RISK_EXPLANATIONS,
    SKIPPED,
    VECTORS,
)
from mammocast.exams.results import Box, Equipment, ExamResult, Finding, ImageResult, ModelId
from mammocast.files import atomic_path, write_csv, write_rows
from mammocast.models.card import ModelCard
from mammocast.models.tasks import TASKS, Task
from mammocast.spool import Spool

Row = dict[str, object]

# A detector's columns in `exam_scores.csv` that are no scores. They are attributes of its assessment.
_MARK_COLUMNS = ("marked_side", "marked_quadrant")
# Of `exam_scores.csv`. The columns of a task's further models follow them.
EXAM_COLUMNS = (
    *("patient_id", "exam_id", "accession_number", "exam_date", "views_scored"),
    *(column for task in TASKS.values() for column in task.columns),
    *("notes", "note_codes", *(task.flag_column for task in TASKS.values()), "models", "age_years"),
    *Equipment._fields,
    "study_uids",
    *_MARK_COLUMNS,
)
SKIPPED_COLUMNS = ("file_path", "reason", "code")
_FILE_COLUMNS = ("patient_id", "exam_id", "file_path")
_FINDING_COLUMNS = (
    *(*_FILE_COLUMNS, "frame", *Box._fields, "score", "marked"),
    *("lesion", "in_both_views", "quadrant", "half", "size_mm", "nipple_distance_mm", "description"),
)


def column_suffixes(models: Sequence[ModelId]) -> list[str]:
    """A task's first model fills the usual columns. The others' columns end in their names."""
    tasks = [model.task for model in models]
    return [f"_{model.name}" if model.task in tasks[:at] else "" for at, model in enumerate(models)]


def by_key(cards: Sequence[ModelCard]) -> dict[str, ModelCard]:
    """The cards by task, which for a task's further models has the suffix of their columns."""
    suffixes = column_suffixes([card.model_id for card in cards])
    return {card.task + suffix: card for card, suffix in zip(cards, suffixes, strict=True)}


def further_detectors(cards: Sequence[ModelCard]) -> list[ModelCard]:
    """The detectors after the first, whose results stand apart under their names."""
    return [card for card in cards if card.task == "detection"][1:]


def exam_columns(cards: Sequence[ModelCard]) -> tuple[str, ...]:
    suffixes = column_suffixes([card.model_id for card in cards])
    further = (
        column + suffix
        for card, suffix in zip(cards, suffixes, strict=True)
        for column in (*TASKS[card.task].columns, TASKS[card.task].flag_column, *_mark_columns(card.task))
        if suffix
    )
    return *EXAM_COLUMNS, *further


def _mark_columns(task: str) -> tuple[str, ...]:
    return _MARK_COLUMNS if task == "detection" else ()


def exam_row(exam: ExamResult) -> Row:
    """The exam's row of `exam_scores.csv`. A column that it lacks is empty."""
    who, models = exam.identity, [one.model for one in exam.assessments]
    row: Row = {
        **_ids(exam),
        "accession_number": who.accession_number,
        "exam_date": who.exam_date,
        "views_scored": exam.views_scored,
        "notes": " | ".join(exam.notes),
        "note_codes": " | ".join(note.code for note in exam.notes),
        "models": "; ".join(map(str, models)),
        "age_years": who.age_years,
        **exam.equipment._asdict(),
        "study_uids": " | ".join(who.study_uids),
    }
    for one, suffix in zip(exam.assessments, column_suffixes(models), strict=True):
        values = {**one.values, TASKS[cast(Task, one.model.task)].flag_column: one.is_positive}
        values |= {column: getattr(one, column) for column in _mark_columns(one.model.task)}
        row |= {column + suffix: value for column, value in values.items()}
    return row


@contextmanager
def partial_scores(folder: Path, cards: Sequence[ModelCard]) -> Iterator[Callable[[ExamResult], None]]:
    """Yield a function that adds an exam to a table that can be read while the run goes on."""
    columns = exam_columns(cards)
    with (folder / PARTIAL_SCORES).open("w", 1, "utf-8", "backslashreplace", newline="") as file:
        write_rows(file, [columns])
        yield lambda exam: write_rows(file, [map(exam_row(exam).get, columns)])


def image_columns(cards: Sequence[ModelCard]) -> tuple[str, ...]:
    further = (f"score_{card.name}" for card in further_detectors(cards))
    return *_FILE_COLUMNS, "laterality", "view", "kind", "score", *further


def image_rows(exam: ExamResult) -> Iterator[Row]:
    further = {
        f"score_{assessment.model.name}": {result.image: result.score for result in assessment.images}
        for assessment in exam.assessments_for("detection")[1:]
    }
    for result in exam.images:
        image = result.image
        facts = {
            "laterality": image.laterality,
            "view": image.view,
            "kind": image.kind,
            "score": result.score,
            **{column: scores.get(image) for column, scores in further.items()},
        }
        for source in image.sources:  # a volume may be stored as one file a slice
            yield {**_ids(exam), "file_path": source.name, **facts}


def finding_rows(exam: ExamResult) -> Iterator[Row]:
    """The first detector's findings."""
    return _finding_rows(exam, exam.images)


def further_finding_rows(exam: ExamResult) -> Iterator[Row]:
    """The other detectors' findings. They have a table of their own, so that no reader mixes detectors."""
    for assessment in exam.assessments_for("detection")[1:]:
        yield from (row | {"model": assessment.model.name} for row in _finding_rows(exam, assessment.images))


def _finding_rows(exam: ExamResult, results: Iterable[ImageResult]) -> Iterator[Row]:
    for result in results:
        for finding in result.findings:
            source, frame = result.image.locate(finding.frame)
            file = {"file_path": source.name, "frame": frame}
            box = {name: round(edge, 1) for name, edge in finding.box._asdict().items()}
            score = {"score": finding.score, "marked": finding.marked}
            yield {**_ids(exam), **file, **box, **score, **_place_cells(finding, result.image)}


def _place_cells(finding: Finding, image: Image) -> Row:
    place = finding.place
    return {
        "lesion": finding.lesion,
        "in_both_views": finding.in_both_views,
        "quadrant": finding.quadrant,
        "half": place.half,
        "size_mm": place.size_mm and round(place.size_mm, 1),
        "nipple_distance_mm": place.nipple_distance_mm and round(place.nipple_distance_mm, 1),
        "description": describe(finding, image),
    }


def skipped_row(file: Skipped) -> Row:
    return {"file_path": file.source.name, "reason": file.reason, "code": file.reason.code}


class ResultTable(NamedTuple):
    """A table's columns for a run with these models, and the rows that one exam gives it."""

    columns: Callable[[Sequence[ModelCard]], Sequence[str]]
    rows: Callable[[ExamResult], Iterable[Row]]


RESULT_TABLES = {
    EXAM_SCORES: ResultTable(exam_columns, lambda exam: [exam_row(exam)]),
    IMAGE_SCORES: ResultTable(image_columns, image_rows),
    FINDINGS: ResultTable(lambda _: _FINDING_COLUMNS, finding_rows),
    FURTHER_FINDINGS: ResultTable(lambda _: (*_FINDING_COLUMNS, "model"), further_finding_rows),
}


def write_results(folder: Path, exams: Sequence[ExamResult], cards: Sequence[ModelCard]) -> None:
    for name, table in RESULT_TABLES.items():
        if name != FURTHER_FINDINGS or further_detectors(cards):
            _write(folder / name, table.columns(cards), chain.from_iterable(map(table.rows, exams)))


def write_skipped(folder: Path, skipped: Iterable[Skipped]) -> None:
    _write(folder / SKIPPED, SKIPPED_COLUMNS, map(skipped_row, skipped))


def _write(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    write_csv(path, columns, ([row.get(column) for column in columns] for row in rows))


def write_risk_explanations(folder: Path, exams: Sequence[ExamResult], factors: Sequence[str]) -> None:
    inputs = ("image", *factors)
    write_csv(
        folder / RISK_EXPLANATIONS,
        (
            *("patient_id", "exam_id", "priors_used"),
            *(f"weight_{label.replace(' ', '_').lower()}" for label in STANDARD_LABELS),
            *(f"density_{grade}" for grade in "abcd"),
            *(f"saliency_{name}" for name in inputs),
        ),
        (
            (
                *(*_ids(exam).values(), len(risk.priors)),
                *(tuple(view.weight for view in risk.views) or (None,) * len(STANDARD_LABELS)),
                *(risk.density or [None] * 4),
                *map(risk.saliency.get, inputs),
            )
            for exam in exams
            if (risk := exam.risk)
        ),
    )


def write_vectors(folder: Path, exams: Sequence[ExamResult]) -> None:
    """The risk model's exam vectors, one row for each exam that has a risk."""
    rows = Spool((*_ids(exam).values(), exam.risk.exam_vector) for exam in exams if exam.risk)
    with atomic_path(folder / VECTORS) as draft, zipfile.ZipFile(draft, "w") as arrays:
        for at, name in enumerate(("patient_id", "exam_id", "vectors")):
            width = max((len(row[at]) for row in rows), default=0)
            kind, shape = ("<f4", (len(rows), width)) if at == 2 else (f"<U{width or 1}", (len(rows),))
            with arrays.open(f"{name}.npy", "w", force_zip64=True) as file:  # row by row, unlike np.savez
                npy.write_array_header_1_0(file, {"descr": kind, "fortran_order": False, "shape": shape})
                file.writelines(np.array(row[at], kind).tobytes() for row in rows)


def _ids(exam: ExamResult) -> dict[str, str]:
    return {"patient_id": exam.identity.patient_id, "exam_id": exam.identity.exam_id}
