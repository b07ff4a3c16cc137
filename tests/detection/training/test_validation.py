from dataclasses import replace

import pytest

from mammocast.cohort.pathology import Pathology
from mammocast.datasets.labelled import read_labelled_images
from mammocast.detection.training.validation import ScoredImage, accuracy, operating_point
from mammocast.phantom.cohort import write_cohort


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Twenty normal and twenty benign images, and four with cancer. Each is its own patient's exam."""
    folder = tmp_path_factory.mktemp("phantom")
    write_cohort(folder, 1, rows=256)
    like = read_labelled_images([folder])[0][0]
    cases = [
        *(("digital", Pathology.NORMAL, (number / 100, number / 100), None) for number in range(1, 21)),
        *(("film", Pathology.BENIGN, (0.5 + number / 100,), None) for number in range(1, 21)),
        ("digital", Pathology.MALIGNANT, (0.9,), (True,)),
        ("digital", Pathology.MALIGNANT, (0.9, 0.3), (False, True)),
        ("digital", Pathology.MALIGNANT, (0.9, 0.1), (False, True)),
        ("digital", Pathology.MALIGNANT, (0.1,), (True,)),
    ]
    images = []
    for number, (dataset, pathology, scores, hits) in enumerate(cases):
        image = replace(like.image, identity=replace(like.image.identity, patient_id=str(number)))
        images.append(
            ScoredImage(replace(like, image=image, dataset=dataset, pathology=pathology), scores, hits)
        )
    return images


def test_the_threshold_can_rest_on_one_data_sets_normal_exams(scored):
    assert 0.66 < operating_point(scored).threshold <= 0.67
    point = operating_point(scored, ["digital"])
    assert 0.18 < point.threshold <= 0.19
    assert point.basis == "90.0% specificity on 20 normal validation exams of digital"


def test_sensitivity_needs_a_mark_on_the_cancer_and_every_false_mark_counts(scored):
    figures = {(figure.data.split(",")[0], figure.metric): figure.value for figure in accuracy(scored, 0.19)}
    assert figures["digital", "best box on the cancer"] == 2 / 4
    assert figures["digital", "sensitivity: a mark on the cancer"] == 2 / 4
    assert figures["digital", "false marks a normal image"] == 4 / 20
    assert figures["film", "false marks an image without cancer"] == 1
    assert ("film", "false marks a normal image") not in figures
