"""The report's list of exams."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mammocast.exams.codes import FileCode
from mammocast.exams.exam import Identity, Skipped
from mammocast.exams.result_files import INDEX_PAGE, PAGES_FOLDER
from mammocast.exams.results import Assessment, ExamResult
from mammocast.files import atomic_path, write_text
from mammocast.models.card import ModelCard
from mammocast.reports.html import EXAM_PAGE, MARKS_PAGE, models_shown
from mammocast.reports.light_box import image_key
from mammocast.reports.pages import environment
from mammocast.reports.tables import by_key

_MAX_LISTED = 500


def list_row(exam: ExamResult, folder_name: str, cards: Sequence[ModelCard]) -> list[Any]:
    """What `list/exams.js` reads. Each number comes with whether it reaches its threshold."""
    cards_by_key, who, risk = by_key(cards), exam.identity, exam.risk
    detectors = zip(exam.assessments_for("detection"), models_shown(cards)["detectors"], strict=True)
    scores = [_scores(assessment, card.threshold()) for assessment, card in detectors]
    five_years = risk and _flagged(risk.by_year[-1], cards_by_key["risk"].threshold_for(risk))
    ids = who.patient_id, str(who.exam_date or ""), who.accession_number, who.exam_id
    images = " ".join(image_key(result.image) for result in exam.images)
    return [folder_name, *ids, exam.views_scored, scores, five_years, images, " · ".join(exam.notes)]


def _scores(assessment: Assessment, threshold: float | None) -> list[list[float] | None]:
    columns = "detection_score", "right_score", "left_score"
    return [_flagged(assessment.values.get(column), threshold) for column in columns]


def _flagged(value: float | None, threshold: float | None) -> list[float] | None:
    return None if value is None else [round(value, 7), int(threshold is not None and value >= threshold)]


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
            models_shown(cards),
            links=links,
            rows=with_notes_numbered(),
            notes=notes,
            skipped=skipped[:_MAX_LISTED],
            reasons=reasons,
            pages_folder=PAGES_FOLDER,
            exam_page=EXAM_PAGE,
            marks_page=MARKS_PAGE,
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
    write_text(folder / MARKS_PAGE, environment().get_template("marks/relay.html").render())
