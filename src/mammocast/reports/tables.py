"""The result tables of `predict`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mammocast.exams.exam import STANDARD_LABELS, Skipped
from mammocast.exams.results import Box, ExamResult
from mammocast.files import atomic_path, write_csv

EXAM_SCORES = "exam_scores.csv"
IMAGE_SCORES = "image_scores.csv"
FINDINGS = "findings.csv"
SKIPPED = "skipped.csv"
RISK_EXPLANATIONS = "risk_explanations.csv"
VECTORS = "vectors.npz"
RISK_COLUMNS = tuple(f"risk_{year}y" for year in range(1, 6))


def write_results(folder: Path, exams: Sequence[ExamResult]) -> None:
    write_csv(
        folder / EXAM_SCORES,
        (
            *("patient_id", "exam_id", "accession_number", "exam_date", "views_scored"),
            *("detection_score", "left_score", "right_score", *RISK_COLUMNS, "notes"),
        ),
        (
            (
                *(*_ids(exam), exam.identity.accession_number, exam.identity.exam_date, exam.views_scored),
                *(exam.detection_score, exam.left_score, exam.right_score),
                *(exam.risk.by_year if exam.risk else [None] * len(RISK_COLUMNS)),
                " | ".join(exam.notes),
            )
            for exam in exams
        ),
    )
    write_csv(
        folder / IMAGE_SCORES,
        ("patient_id", "exam_id", "file_path", "laterality", "view", "kind", "score"),
        (
            (
                *_ids(exam),
                one.image.source.name,
                one.image.laterality,
                one.image.view,
                one.image.kind,
                one.score,
            )
            for exam in exams
            for one in exam.images
        ),
    )
    write_csv(
        folder / FINDINGS,
        ("patient_id", "exam_id", "file_path", "frame", *Box._fields, "score", "marked"),
        (
            (
                *(*_ids(exam), one.image.source.name, finding.frame),
                *(round(edge, 1) for edge in finding.box),
                *(finding.score, finding.marked),
            )
            for exam in exams
            for one in exam.images
            for finding in one.findings
        ),
    )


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
    with atomic_path(folder / VECTORS) as draft:
        np.savez(
            draft,
            patient_id=np.array([exam.identity.patient_id for exam in exams if exam.risk], str),
            exam_id=np.array([exam.identity.exam_id for exam in exams if exam.risk], str),
            vectors=np.array([exam.risk.exam_vector for exam in exams if exam.risk], np.float32),
        )


def _ids(exam: ExamResult) -> tuple[str, str]:
    return exam.identity.patient_id, exam.identity.exam_id
