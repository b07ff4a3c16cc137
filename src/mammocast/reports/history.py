"""A patient's other exams, for the page of each.

A page is made by the worker that scores its exam, which knows of no other. So each page loads a small script
from its folder, and that is written once all exams are known.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from mammocast.exams.codes import ExamCode
from mammocast.exams.evidence import MAX_EXAMS_OF_A_WOMAN, is_placeholder, may_be_one_woman
from mammocast.exams.exam import Identity
from mammocast.exams.result_files import PAGES_FOLDER
from mammocast.exams.results import ExamResult
from mammocast.files import write_text
from mammocast.reports.pages import data_script
from mammocast.reports.tables import exam_row

HISTORY_SCRIPT = "history.js"


class Visit(NamedTuple):
    """One exam in a patient's history. `folder` holds its page, if it still has one."""

    identity: Identity
    folder: str | None
    shown: dict[str, Any]


def visit_of_row(row: Mapping[str, Any], folder: str | None) -> Visit:
    """`row` is the exam's row of `exam_scores.csv`, as `tables.exam_row` gives it or as JSON keeps that."""
    day = str(row["exam_date"] or "")
    identity = Identity(
        row["patient_id"],
        row["exam_id"],
        exam_date=date.fromisoformat(day) if day else None,
        age_years=row.get("age_years"),
        has_shared_patient_id=ExamCode.SHARED_PATIENT_ID in (row.get("note_codes") or "").split(" | "),
    )
    # Reversed, so that each task keeps its first model, whose numbers these are.
    models = dict(model.partition(": ")[::2] for model in reversed((row.get("models") or "").split("; ")))
    shown = {
        "date": day,
        "name": row.get("accession_number") or row["exam_id"],
        "score": row.get("detection_score"),
        "right": row.get("right_score"),
        "left": row.get("left_score"),
        "risk": row.get("risk_5y"),
        "isFlagged": bool(row.get("flagged")),
        "isHighRisk": bool(row.get("high_risk")),
        "detector": models.get("detection"),
        "riskModel": models.get("risk"),
    }
    return Visit(identity, folder, shown)


def history_script(visits: Sequence[Visit] = (), this_folder: str = "") -> str:
    """The script for one exam's page, given all visits under its patient id, with its own.

    It lists none of them if anything suggests that they are not all one woman's.
    """
    in_order = sorted(
        visits, key=lambda visit: (visit.identity.exam_date or date.max, visit.identity.exam_id)
    )
    listed = in_order if len(visits) > 1 and _are_one_womans([visit.identity for visit in visits]) else []
    return data_script(
        [visit.shown | {"folder": visit.folder, "isThis": visit.folder == this_folder} for visit in listed]
    )


def _are_one_womans(exams: Sequence[Identity]) -> bool:
    patient_id = exams[0].patient_id
    return (
        len(exams) <= MAX_EXAMS_OF_A_WOMAN
        and not is_placeholder(patient_id)
        and all(exam.has_own_patient_id and exam.patient_id == patient_id for exam in exams)
        and may_be_one_woman(exams)
    )


def write_histories(out: Path, exams: Iterable[ExamResult], folder_names: Iterable[str]) -> None:
    """Bring every page's history up to date. `exams` must be in order of patient."""
    visits = (visit_of_row(exam_row(exam), name) for exam, name in zip(exams, folder_names, strict=True))
    for _, under_one_id in groupby(visits, lambda visit: visit.identity.patient_id):
        # One more than a woman can have proves that the id is shared, so no more need be held in memory.
        hers = list(islice(under_one_id, MAX_EXAMS_OF_A_WOMAN + 1))
        for visit in hers:
            _write_if_changed(out, visit, history_script(hers, visit.folder or ""))
        for visit in under_one_id:  # noqa: B031 - these are the rest
            _write_if_changed(out, visit, history_script())


def _write_if_changed(out: Path, visit: Visit, script: str) -> None:
    path = out / PAGES_FOLDER / (visit.folder or "") / HISTORY_SCRIPT
    if not path.exists() or path.read_bytes() != script.encode():
        write_text(path, script)
