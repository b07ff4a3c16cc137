"""The offline HTML report: a list of exams, and a page for each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mammocast.exams.codes import FileCode
from mammocast.exams.exam import Identity, Skipped
from mammocast.exams.result_files import INDEX_PAGE, PAGES_FOLDER
from mammocast.exams.results import Assessment, ExamResult, marked_or_best
from mammocast.files import atomic_path
from mammocast.models.card import ModelCard
from mammocast.reports.hanging import Hanging, HungImage
from mammocast.reports.pages import environment
from mammocast.reports.tables import by_key

EXAM_PAGE = "index.html"
_MAX_LISTED = 500


def exam_page(exam: ExamResult, hanging: Hanging, cards: Sequence[ModelCard]) -> dict[str, bytes]:
    """The files of the exam's folder, which lies in `PAGES_FOLDER`."""

    def pictures(hung: HungImage) -> dict[int, str]:
        return {frame: f"{hanging.images.index(hung)}-{frame}.jpg" for frame in hung.jpegs}

    template = environment().get_template("exam.html")
    page = template.render(
        _models(cards),
        exam=exam,
        hanging=hanging,
        pictures=pictures,
        marked_or_best=marked_or_best,
        axis_step=_axis_step,
        index=INDEX_PAGE,
    )
    jpegs = {name: hung.jpegs[frame] for hung in hanging.images for frame, name in pictures(hung).items()}
    return {EXAM_PAGE: page.encode(errors="backslashreplace")} | jpegs


def list_row(exam: ExamResult, folder_name: str, cards: Sequence[ModelCard]) -> list[Any]:
    """What `list.js` shows of an exam. Each number comes with whether it reaches its threshold."""
    cards_by_key, who, risk = by_key(cards), exam.identity, exam.risk
    threshold = cards_by_key["detection"].threshold() if "detection" in cards_by_key else None
    numbers: list[Any] = [
        _flagged(score, threshold) for score in (exam.detection_score, exam.right_score, exam.left_score)
    ]
    numbers.append(risk and _flagged(risk.by_year[-1], cards_by_key["risk"].threshold_for(risk)))
    if further := exam.assessments_for("detection")[1:]:
        numbers.append({assessment.model.name: _exam_score(assessment) for assessment in further})
    ids = who.patient_id, str(who.exam_date or ""), who.accession_number, who.exam_id
    return [folder_name, *ids, exam.views_scored, *numbers, " · ".join(exam.notes)]


def _flagged(value: float | None, threshold: float | None) -> list[float] | None:
    return None if value is None else [round(value, 7), int(threshold is not None and value >= threshold)]


def _exam_score(assessment: Assessment) -> list[float] | None:
    score = assessment.values.get("detection_score")
    return None if score is None else [round(score, 7), int(bool(assessment.is_positive))]


def index_page(
    rows: Iterable[list[Any]],
    cards: Sequence[ModelCard],
    skipped: Sequence[Skipped] = (),
    links: Sequence[tuple[str, Identity]] = (),
) -> Iterator[str]:
    """Yield the list of exams piece by piece. The browser lays out one page at a time, so any cohort fits.

    `links` serve a browser without JavaScript.
    """
    notes: dict[str, int] = {}

    def with_notes_numbered() -> Iterator[list[Any]]:
        return ([*row[:-1], notes.setdefault(row[-1], len(notes))] for row in rows)

    # Copies each name their twin, so they are counted together.
    reasons = Counter("a copy" if file.reason.code == FileCode.COPY else file.reason for file in skipped)
    return (
        environment()
        .get_template("index.html")
        .generate(
            _models(cards),
            links=links,
            rows=with_notes_numbered(),
            notes=notes,
            skipped=skipped[:_MAX_LISTED],
            reasons=reasons,
            pages_folder=PAGES_FOLDER,
            exam_page=EXAM_PAGE,
        )
    )


def write_index(
    folder: Path,
    exams: Sequence[ExamResult],
    folder_names: Sequence[str],
    skipped: Sequence[Skipped],
    cards: Sequence[ModelCard],
) -> None:
    rows = (list_row(exam, name, cards) for exam, name in zip(exams, folder_names, strict=True))
    links = [*zip(folder_names[:_MAX_LISTED], (exam.identity for exam in exams), strict=False)]
    with (
        atomic_path(folder / INDEX_PAGE) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines(index_page(rows, cards, skipped, links))


def _models(cards: Sequence[ModelCard]) -> dict[str, Any]:
    detectors = [card for card in cards if card.task == "detection"]
    return {"cards": cards, "detectors": detectors, "risk_model": by_key(cards).get("risk")}


def _axis_step(largest: float) -> float:
    """The round step with which four grid lines reach past `largest`."""
    return next(
        step for step in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25) if 4 * step >= min(1.1 * largest, 1)
    )
