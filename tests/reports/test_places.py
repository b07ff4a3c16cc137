"""A phantom lesion's place, from the pixels to the tables, the evaluation and the DICOM results."""

from pathlib import Path

import highdicom
import pydicom
import pytest

from mammocast import evaluate_detection, predict
from mammocast.evaluation.options import FEWEST_RESAMPLES, Options
from mammocast.exams.results import Box
from mammocast.exams.results_json import packed, unpacked
from mammocast.models.detector import Candidate, Detector
from mammocast.phantom.cohort import write_cohort
from tests.reports.test_dicom_results import require_valid
from tests.support.brightness import BRIGHTNESS
from tests.support.running import rows


class Truthful(Detector):
    """Finds the true box of each cancer, and an unmarked box on the chest wall elsewhere."""

    def __init__(self, folder, name="truthful"):
        super().__init__(BRIGHTNESS.card.model_copy(update={"name": name}))
        self.cancers = {
            folder / row["file_path"]: row
            for row in rows(folder / "boxes.csv")
            if row["pathology"] == "malignant"
        }

    def find(self, mammogram):
        if not (row := self.cancers.get(Path(mammogram.image.source.path))):
            return [Candidate(Box(0, 100, 9, 109), 0.001)]
        box = mammogram.orientation.box_to_upright(Box(*(float(row[edge]) for edge in Box._fields)))
        return [Candidate(box, 0.9, int(row["frame"] or 1))]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("places")
    write_cohort(folder / "in", 8, cancer_fraction=0.75, rows=256, in_space=True)
    detectors = [Truthful(folder / "in"), Truthful(folder / "in", "second")]
    return folder, predict(folder / "in", folder / "out", tasks="detection", detector=detectors, report=False)


def test_the_marked_side_and_quadrant_are_the_cancers_and_evaluate_uses_them(cohort):
    folder, predictions = cohort
    scores, truths = rows(folder / "out" / "exam_scores.csv"), rows(folder / "in" / "outcomes.csv")
    for score, truth in zip(scores, truths, strict=True):
        assert score["marked_side"] == score["marked_side_second"] == truth["laterality"]
        assert score["marked_quadrant"] == score["marked_quadrant_second"]
        assert score["marked_quadrant"] in (truth["quadrant"], "")
    named = sum(bool(score["marked_quadrant"]) for score in scores)
    assert named >= 3
    assert predictions.to_polars()["marked_side"].to_list() == [
        truth["laterality"] or None for truth in truths
    ]

    evaluate_detection(
        folder / "out",
        outcomes=folder / "in" / "outcomes.csv",
        out=folder / "judged",
        options=Options(resamples=FEWEST_RESAMPLES),
    )
    metrics = {
        row["metric"]: row["value"]
        for row in rows(folder / "judged" / "metrics.csv")
        if row["model"] == "truthful"
    }
    by_quadrant = {
        float(value)
        for name, value in metrics.items()
        if name.startswith("sens") and name.endswith("_by_quadrant")
    }
    assert max(by_quadrant) == pytest.approx(named / 6, abs=1e-4)


@pytest.mark.parametrize("table", ["findings", "further_findings"])
def test_the_findings_are_measured_and_worded(cohort, table):
    folder, predictions = cohort
    marked = [row for row in rows(folder / "out" / f"{table}.csv") if row["marked"] == "1"]
    for row in marked:
        assert (row["lesion"], row["in_both_views"]) == ("1", "1")
        assert float(row["size_mm"]) == pytest.approx(
            (float(row["x1"]) - float(row["x0"])) * 240 / 256, abs=0.2
        )
        assert row["description"].endswith("mm from the nipple, in both views")
        assert row["quadrant"].replace("_", " ") in row["description"]
    frame = predictions.to_polars(table).filter("marked", "in_both_views")
    assert len(frame) == len(marked) == 12
    assert frame.select("lesion", "size_mm").row(0) == (1, float(marked[0]["size_mm"]))


def test_places_are_kept_with_a_stored_result(cohort):
    exam = cohort[1].exams[0]
    assert unpacked(packed(exam)).images == exam.images


def test_dicom_results_name_one_lesion_in_both_volumes_and_their_synthetic_images(tmp_path):
    write_cohort(tmp_path / "in", 1, rows=256, slices=4, in_space=True)
    (truth,) = rows(tmp_path / "in" / "outcomes.csv")
    options = {"detector": Truthful(tmp_path / "in"), "dicom": True, "report": False}
    predict(tmp_path / "in", tmp_path / "out", tasks="detection", **options)
    marked = [row for row in rows(tmp_path / "out" / "findings.csv") if row["marked"] == "1"]
    assert [(row["lesion"], row["quadrant"]) for row in marked] == [("1", truth["quadrant"])] * 4

    (folder,) = tmp_path.glob("out/dicom_results/*")
    groups = highdicom.sr.srread(folder / "measurements.dcm").content.get_planar_roi_measurement_groups()
    for group, row in zip(groups, marked, strict=True):
        assert [one.value for one in group.get_measurements()[1:]] == [
            float(row[name]) for name in ("size_mm", "nipple_distance_mm")
        ]
        assert group.finding_sites[1].value.meaning.lower().startswith(truth["quadrant"].replace("_", " "))
    elements = list(pydicom.dcmread(folder / "cad.dcm").iterall())
    assert len({element.value for element in elements if element.keyword == "UID"}) == 1
    texts = {element.value for element in elements if element.keyword == "TextValue"}
    assert {f"Lesion 1: {row['description']}" for row in marked} <= texts
    require_valid(tmp_path / "out")
