"""The result tables of `predict`."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from mammocast.exams.exam import STANDARD_LABELS, Skipped
from mammocast.exams.results import Box, ExamResult
from mammocast.files import atomic_path, write_csv, write_rows
from mammocast.spool import Spool

EXAM_SCORES = "exam_scores.csv"
PARTIAL_SCORES = "exam_scores_so_far.csv"
IMAGE_SCORES = "image_scores.csv"
FINDINGS = "findings.csv"
SKIPPED = "skipped.csv"
RISK_EXPLANATIONS = "risk_explanations.csv"
VECTORS = "vectors.npz"
DICOM_FOLDER = "dicom_results"
RISK_COLUMNS = tuple(f"risk_{year}y" for year in range(1, 6))
EXAM_COLUMNS = (
    *("patient_id", "exam_id", "accession_number", "exam_date", "views_scored"),
    *("detection_score", "left_score", "right_score", *RISK_COLUMNS, "notes"),
)


def exam_row(exam: ExamResult) -> tuple[object, ...]:
    """In the order of `EXAM_COLUMNS`."""
    return (
        *(*_ids(exam), exam.identity.accession_number, exam.identity.exam_date, exam.views_scored),
        *(exam.detection_score, exam.left_score, exam.right_score),
        *(exam.risk.by_year if exam.risk else [None] * len(RISK_COLUMNS)),
        " | ".join(exam.notes),
    )


@contextmanager
def partial_scores(folder: Path) -> Iterator[Callable[[ExamResult], None]]:
    """Yield what adds an exam to a table that can be read while the run goes on."""
    with (folder / PARTIAL_SCORES).open("w", 1, "utf-8", "backslashreplace", newline="") as file:
        write_rows(file, [EXAM_COLUMNS])
        yield lambda exam: write_rows(file, [exam_row(exam)])


def image_rows(exam: ExamResult) -> Iterator[tuple[object, ...]]:
    for one in exam.images:
        yield (
            *_ids(exam),
            one.image.source.name,
            one.image.laterality,
            one.image.view,
            one.image.kind,
            one.score,
        )


def finding_rows(exam: ExamResult) -> Iterator[tuple[object, ...]]:
    for one in exam.images:
        for finding in one.findings:
            box = (round(edge, 1) for edge in finding.box)
            yield *_ids(exam), one.image.source.name, finding.frame, *box, finding.score, finding.marked


# By file: its columns, and an exam's rows.
RESULT_TABLES: dict[str, tuple[Sequence[str], Callable[[ExamResult], Iterable[Sequence[object]]]]] = {
    EXAM_SCORES: (EXAM_COLUMNS, lambda exam: [exam_row(exam)]),
    IMAGE_SCORES: (("patient_id", "exam_id", "file_path", "laterality", "view", "kind", "score"), image_rows),
    FINDINGS: (
        ("patient_id", "exam_id", "file_path", "frame", *Box._fields, "score", "marked"),
        finding_rows,
    ),
}


def write_results(folder: Path, exams: Sequence[ExamResult]) -> None:
    for name, (columns, rows_of) in RESULT_TABLES.items():
        write_csv(folder / name, columns, chain.from_iterable(map(rows_of, exams)))


def write_skipped(folder: Path, skipped: Iterable[Skipped]) -> None:
    write_csv(
        folder / SKIPPED, ("file_path", "reason"), ((file.source.name, file.reason) for file in skipped)
    )


def write_risk_explanations(folder: Path, exams: Sequence[ExamResult], factors: Sequence[str]) -> None:
    write_csv(
        folder / RISK_EXPLANATIONS,
        (
            *("patient_id", "exam_id", "priors_used"),
            *(f"weight_{label.replace(' ', '_').lower()}" for label in STANDARD_LABELS),
            *(f"density_{grade}" for grade in "abcd"),
            *(f"saliency_{name}" for name in factors),
        ),
        (
            (
                *(*_ids(exam), len(risk.priors), *(view.weight for view in risk.views)),
                *(risk.density or [None] * 4),
                *(risk.saliency[name] for name in factors),
            )
            for exam in exams
            if (risk := exam.risk)
        ),
    )


def write_vectors(folder: Path, exams: Sequence[ExamResult]) -> None:
    """The risk model's exam vectors, one row for each exam that has a risk."""
    rows = Spool((*_ids(exam), exam.risk.exam_vector) for exam in exams if exam.risk)
    with atomic_path(folder / VECTORS) as draft, zipfile.ZipFile(draft, "w") as arrays:
        for at, name in enumerate(("patient_id", "exam_id", "vectors")):
            width = max((len(row[at]) for row in rows), default=0)
            kind, shape = ("<f4", (len(rows), width)) if at == 2 else (f"<U{width or 1}", (len(rows),))
            with arrays.open(f"{name}.npy", "w", force_zip64=True) as file:  # row by row, unlike np.savez
                npy.write_array_header_1_0(file, {"descr": kind, "fortran_order": False, "shape": shape})
                file.writelines(np.array(row[at], kind).tobytes() for row in rows)


def _ids(exam: ExamResult) -> tuple[str, str]:
    return exam.identity.patient_id, exam.identity.exam_id
