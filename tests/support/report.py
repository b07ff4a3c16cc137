"""Exam reports with whatever findings a test needs, and ways to look at them in a browser."""

import io

import numpy as np
import PIL.Image

from mammocast.exams.exam import Kind
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.results import Assessment, Box, ExamResult, Finding, ImageResult
from mammocast.models.card import SUSPICIOUS, ModelCard, OperatingPoint
from mammocast.models.detector import Candidate, Detector
from mammocast.reports.hanging import Hanger
from mammocast.reports.html import EXAM_PAGE, exam_page
from tests.support.dicom import described, save

LAPTOP, TABLET = {"width": 1366, "height": 768}, {"width": 768, "height": 1024}
CARD = ModelCard(
    name="boxer",
    task="detection",
    image_kinds=tuple(Kind),
    weights_sha256="saved",  # so that runs are resumed
    operating_points={SUSPICIOUS: OperatingPoint(threshold=0.5, basis="a test")},
    **dict.fromkeys(("loader", "description", "licence", "training_data"), "a test"),
)


class Boxer(Detector):
    """Finds a box at the same upright place in every image. An exam of 2020 scores 0.7, and of 2021 0.71."""

    def __init__(self):
        super().__init__(CARD)

    def find(self, mammogram):
        day = mammogram.image.identity.exam_date
        return [Candidate(Box(20, 110, 50, 140), 0.5 + (day.year - 2000 if day else 0) / 100)]


def finding(x0, y0, x1, y1, frame=1, score=0.9, **more):
    return Finding(Box(x0, y0, x1, y1), frame, score, score >= 0.5, **more)


def scored(dataset, path, *findings, **more):
    score = findings[0].score if findings else 0.1
    return ImageResult(described(save(dataset, path)), score, findings, **more)


def open_exam(page, folder, results, **hanger_options):
    hanger = Hanger(**hanger_options)
    for result in results:
        hanger.add(load_mammogram(result.image), [result])
    scores = dict.fromkeys(("detection_score", "left_score", "right_score"), 0.9)
    assessment = Assessment(CARD.model_id, scores, images=tuple(results))
    exam = ExamResult(results[0].image.identity, (assessment,), tuple(results))
    for name, content in exam_page(exam, hanger.hanging(exam), [CARD]).items():
        (folder / name).write_bytes(content)
    page.goto((folder / EXAM_PAGE).as_uri())


def follow(page, link):
    """Click a link, and wait for the other page. The list changes its own address first."""
    here = page.url.partition("#")[0]
    page.get_by_role("link", name=link, exact=True).click()
    page.wait_for_url(lambda url: url.partition("#")[0] != here)


def grey(target):
    """A screenshot of a page or of a part of it."""
    return np.asarray(PIL.Image.open(io.BytesIO(target.screenshot())).convert("L"))


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def drag_across(page, box):
    drag(page, (box["x"], box["y"]), (box["x"] + box["width"], box["y"] + box["height"]))


def outline_of(locator):
    """Where a drawn rectangle lies on the screen, without the width of its line."""
    return locator.evaluate(
        """(rect) => {
          const { x, y, width, height } = rect.getBBox(), { a, e, f } = rect.getScreenCTM();
          return { x: a * x + e, y: a * y + f, width: a * width, height: a * height };
        }"""
    )


def printed_pages(page, paper="A4"):
    return page.pdf(format=paper).count(b"/Type /Page\n")


def while_printing(page, width=718):
    """Lay the page out as for A4 paper."""
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": width, "height": 1040})
