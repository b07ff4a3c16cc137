"""The offline HTML report: a list of exams, and a page for each."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from mammocast.exams.exam import Identity, Image, Skipped
from mammocast.exams.mammogram import Mammogram
from mammocast.exams.results import ExamResult, ImageResult
from mammocast.files import write_text
from mammocast.nn.card import ModelCard
from mammocast.reports.hanging import HungImage, hang, with_risk_map
from mammocast.reports.pages import environment

INDEX_PAGE = "report.html"
PAGES_FOLDER = "report_pages"
_HANGING_ORDER = (("R CC", "L CC"), ("R MLO", "L MLO"))
_MAX_SKIPPED_LISTED = 500


class Report:
    """Takes each exam's images and then its result, so that no pixels pile up in memory."""

    def __init__(self, folder: Path, cards: Sequence[ModelCard]) -> None:
        self._folder = folder
        (folder / PAGES_FOLDER).mkdir()
        self._hung: dict[Image, HungImage] = {}
        self._templates = environment()
        by_task = {card.task: card for card in cards}
        self._templates.globals.update(
            cards=cards,
            detector=by_task.get("detection"),
            risk_model=by_task.get("risk"),
            page_name=_page_name,
            axis_step=_axis_step,
            index_page=INDEX_PAGE,
            pages_folder=PAGES_FOLDER,
        )

    def add_image(self, mammogram: Mammogram, result: ImageResult) -> None:
        name = f"{_page_name(result.image.identity)}-{len(self._hung)}"
        self._hung[result.image] = hang(mammogram, result, self._folder / PAGES_FOLDER / name)

    def add_exam(self, exam: ExamResult) -> None:
        for view in exam.risk.views if exam.risk else ():
            self._hung[view.image] = with_risk_map(self._hung[view.image], view)
        # A view's most suspicious image is hung; its others go below.
        images = [
            self._hung[result.image] for result in sorted(exam.images, key=lambda one: -(one.score or 0))
        ]
        first = {_place(image.result.image): image for image in reversed(images)}
        hangings = [
            [
                [(label, first.get((is_volume, label))) for label in pair]
                for pair in _HANGING_ORDER
                if any((is_volume, label) in first for label in pair)
            ]
            for is_volume in sorted({is_volume for is_volume, _ in first})
        ]
        others = [image for image in images if image not in first.values()]
        page = self._templates.get_template("exam.html").render(exam=exam, hangings=hangings, others=others)
        write_text(self._folder / PAGES_FOLDER / f"{_page_name(exam.identity)}.html", page)
        for unused in self._hung.keys() - {result.image for result in exam.images}:
            for name in self._hung[unused].files.values():
                (self._folder / PAGES_FOLDER / name).unlink()
        self._hung.clear()

    def finish(self, exams: Sequence[ExamResult], skipped: Sequence[Skipped]) -> None:
        by_suspicion = sorted(
            exams,
            key=lambda exam: (exam.detection_score or -1, exam.risk.by_year[-1] if exam.risk else -1),
            reverse=True,
        )
        page = self._templates.get_template("index.html").render(
            exams=by_suspicion, skipped=skipped[:_MAX_SKIPPED_LISTED], skipped_count=len(skipped)
        )
        write_text(self._folder / INDEX_PAGE, page)


def _place(image: Image) -> tuple[bool, str]:
    """Volumes hang in a row of their own, under the 2D images."""
    return image.frames > 1, image.label


def _page_name(identity: Identity) -> str:
    """A hash, so that no identifier can choose a path."""
    return hashlib.sha256(ascii((identity.patient_id, identity.exam_id)).encode()).hexdigest()[:20]


def _axis_step(largest: float) -> float:
    """The round step with which four grid lines reach past `largest`."""
    return next(
        step for step in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25) if 4 * step >= min(1.1 * largest, 1)
    )
