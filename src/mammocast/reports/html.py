"""An exam's page in the offline report."""

from collections.abc import Sequence
from typing import Any

from mammocast.exams.anatomy.wording import describe
from mammocast.exams.result_files import INDEX_PAGE
from mammocast.exams.results import ExamResult
from mammocast.models.card import ModelCard
from mammocast.reports.hanging import Hanging
from mammocast.reports.history import HISTORY_SCRIPT, history_script
from mammocast.reports.light_box import LightBox
from mammocast.reports.pages import data_script, environment
from mammocast.reports.tables import by_key

EXAM_PAGE = "index.html"
# The exam's views, for the pages of the patient's other exams to show beside their own.
VIEWS_SCRIPT = "views.js"
# A page beside the list, through which all pages of a report share a reviewer's marks.
MARKS_PAGE = "report_marks.html"


def exam_page(exam: ExamResult, hanging: Hanging, cards: Sequence[ModelCard]) -> dict[str, bytes]:
    """The files of the exam's folder, which lies in `PAGES_FOLDER`."""
    light_box = LightBox(exam, hanging)
    values = models_shown(cards) | {
        "exam": exam,
        "light_box": light_box,
        "describe": describe,
        "axis_step": _axis_step,
        "index": INDEX_PAGE,
        "exam_page": EXAM_PAGE,
        "marks_page": MARKS_PAGE,
        "history_script": HISTORY_SCRIPT,
        "views_script": VIEWS_SCRIPT,
    }
    views = environment().get_template("viewer/cells.html").render(values, is_beside=True)
    texts = {
        EXAM_PAGE: environment().get_template("exam.html").render(values, is_beside=False),
        VIEWS_SCRIPT: data_script(views),
        HISTORY_SCRIPT: history_script(),
    }
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    return files | {name: content for view in light_box.views for name, content in view.files()}


def models_shown(cards: Sequence[ModelCard]) -> dict[str, Any]:
    """What the report's templates need to know of the models."""
    detectors = [card for card in cards if card.task == "detection"]
    return {"cards": cards, "detectors": detectors, "risk_model": by_key(cards).get("risk")}


def _axis_step(largest: float) -> float:
    """The round step with which four grid lines reach past `largest`."""
    return next(
        step for step in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25) if 4 * step >= min(1.1 * largest, 1)
    )
