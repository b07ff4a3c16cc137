"""The disk and the CPU time of an exam's page, apart from decoding and scoring the images."""

import tempfile
import time
from pathlib import Path

import inputs

from mammocast import inspect, load_detector
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.reports.hanging import Hanger
from mammocast.reports.html import exam_page
from mammocast.scoring.exam import score_exam

REPEATS = 3


def measure(mammograms, result, card, *, full_resolution):
    started, hanger = time.process_time(), Hanger(full_resolution=full_resolution)
    for mammogram, scored in zip(mammograms, result.images, strict=True):
        hanger.add(mammogram, [scored])
    files = exam_page(result, hanger.hanging(result), [card])
    return time.process_time() - started, sum(map(len, files.values()))


with tempfile.TemporaryDirectory() as name:
    folder, detector = Path(name), load_detector(device="cpu")
    (exam,) = inspect(inputs.write_views(folder / "exam", inputs.usual_views(folder))).exams
    result = score_exam(exam, [detector])
    mammograms = [load_mammogram(scored.image) for scored in result.images]
    for label, is_whole in (("default", False), ("--full-resolution", True)):
        runs = [measure(mammograms, result, detector.card, full_resolution=is_whole) for _ in range(REPEATS)]
        seconds, size = min(runs)
        print(f"{label}: {size / 1e6:.2f} MB, {seconds:.2f} s of CPU")
