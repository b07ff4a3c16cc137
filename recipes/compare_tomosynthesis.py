"""Lotter's comparison of ways to score tomosynthesis, on phantoms. It resumes if stopped.

python recipes/compare_tomosynthesis.py FOLDER
"""

import sys
from pathlib import Path

import mammocast
from mammocast.cli.common import progress_bar
from mammocast.detection.model import RetinaNetDetector
from mammocast.detection.msp import Projection, project, scored_slices
from mammocast.detection.preprocessing import Crop
from mammocast.detection.search import find_boxes
from mammocast.detection.settings import Role
from mammocast.exams.exam import Exam
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.results import ImageResult
from mammocast.files import write_csv
from mammocast.models.detector import raw_breast_scores
from mammocast.phantom.cohort import write_cohort

PATIENTS = {"training": 50, "held-out": 80}
WAYS = ("msp", "slice_maximum", "synthetic", "both")


def exam_scores(detector: RetinaNetDetector, exam: Exam) -> list[float]:
    """In the order of WAYS. One pass over the slices serves both the maximum and the projection."""
    ensemble, projected, maxima, synthetic = detector.ensemble, [], [], []
    for image in exam.images:
        mammogram = load_mammogram(image)
        if image.frames == 1:
            synthetic.append(detector.prepare(mammogram))
            continue
        crop = Crop.around_breast(mammogram, detector.preprocessing)
        slices = list(scored_slices(ensemble.members(Role.MSP_MAKER)[0], crop, detector.engine, 0))
        projection = project(Projection.of_centre(crop), slices, ensemble.assembly.msp_threshold)
        found = find_boxes(
            ensemble.members(Role.THREE_D),
            projection.picture,
            detector.engine,
            coarse_scale=detector.preprocessing.coarse_scale,
        )
        projected.append(ImageResult(image, raw_score=found.scores[0].item()))
        maxima.append(ImageResult(image, raw_score=max(boxes.scores[0].item() for _, _, boxes in slices)))
    ways = projected, maxima, synthetic, projected + synthetic
    return [max(raw_breast_scores(results).values()) for results in ways]


def main(folder: Path) -> None:
    for seed, (name, patients) in enumerate(PATIENTS.items(), 1):
        if not (folder / name).exists():
            write_cohort(folder / name, patients, seed=seed, rows=320, slices=10, progress=progress_bar)
    model, scores = folder / "model", folder / "scores.csv"
    if not model.exists():
        settings = Path(__file__).with_suffix(".toml")
        mammocast.train_detector(
            folder / "training", model, init="starter", settings=settings, progress=progress_bar
        )
    detector, exams = mammocast.load_detector(model), mammocast.inspect(folder / "held-out").exams
    rows = [
        (exam.identity.exam_id, *exam_scores(detector, exam))
        for exam in progress_bar(exams, "scoring", len(exams))
    ]
    write_csv(scores, ("exam_id", *(f"{way}_score" for way in WAYS)), rows)
    result = mammocast.evaluate_detection(scores, folder / "held-out" / "outcomes.csv")
    print(f"Phantom results, on {result.summary}:")
    for metric in result.metrics:
        if metric.metric in ("auc", "auc_difference"):
            print(f"  {metric.model}: {metric.metric}", metric.text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
