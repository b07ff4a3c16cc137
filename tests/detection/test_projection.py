import numpy as np
import pytest
import torch

from mammocast.detection.msp import Projection, project
from mammocast.detection.network import RetinaNet, box_centres, mirrored_anchors
from mammocast.detection.preprocessing import as_batch
from mammocast.detection.search import Boxes, find_boxes
from mammocast.detection.settings import Architecture
from mammocast.detection.training.validation import ScoredImage, msp_threshold
from mammocast.exams.results import Box
from tests.support.engines import PLAIN

SMALL = Architecture(backbone="resnet18", pyramid_channels=8, head_layers=1, smallest_anchor_pixels=24)


def flat(frame, *boxes):
    """A slice whose pixels all hold its number. A box's last value is its score."""
    values = torch.tensor(boxes, dtype=torch.float32).reshape(-1, 5)
    return frame, np.full((100, 100), frame, np.float32), Boxes(values[:, :4], values[:, 4])


def test_each_region_comes_from_its_most_suspicious_slice_and_the_rest_from_the_centre():
    centre = Projection(np.full((100, 100), 5, np.float32), np.full((100, 100), 5, np.int16))
    slices = [
        flat(2, (10, 10, 30, 30, 0.6), (60, 60, 80, 80, 0.09)),  # suppressed; under the threshold
        flat(3, (12, 12, 32, 32, 0.9)),
        flat(4),
        flat(7, (28, 28, 48, 48, 0.5)),  # overlaps too little to be suppressed, so lies beneath
    ]
    expected = centre.picture.copy()
    expected[28:48, 28:48] = 7
    expected[12:32, 12:32] = 3
    for order in (slices, slices[::-1]):
        made = project(centre, order, 0.1)
        assert (made.picture == expected).all()
        assert (made.frames == expected).all()
    assert made.frame_at(Box(30, 30, 50, 50)) == 7
    assert (project(centre, slices, 0.95).picture == 5).all()


def test_the_threshold_keeps_99_percent_of_cancers():
    class Source:
        is_malignant = True

    scores = np.linspace(0.001, 1, 250)
    threshold = msp_threshold([ScoredImage(Source, (score,), None) for score in scores])
    assert (scores >= threshold).mean() >= 0.99 > (scores > threshold).mean()


def test_mirrored_anchors_lie_on_the_same_tissue():
    anchors = RetinaNet(SMALL).eval()(torch.zeros(1, 1, 96, 256)).anchors
    x, y = box_centres(anchors[mirrored_anchors(96, 256)]).T
    assert torch.allclose(torch.stack([256 - x, y], dim=1), box_centres(anchors), atol=1e-3)


@torch.no_grad()
def test_the_score_is_the_mean_of_every_pass_and_a_mirror_image_gets_mirrored_boxes():
    torch.manual_seed(0)
    networks = [RetinaNet(SMALL).eval() for _ in range(3)]
    for network in networks:
        network.head.classification_head.cls_logits.weight *= 10
    picture = np.random.default_rng(0).random((128, 128), np.float32)
    found, mirrored = find_boxes(networks, picture, PLAIN), find_boxes(networks, picture[:, ::-1], PLAIN)
    passes = [
        network(as_batch([way])).logits[0, :, 1].sigmoid().max().item()
        for network in networks
        for way in (picture, picture[:, ::-1])
    ]
    assert np.ptp(passes) > 1e-3
    assert found.scores[0].item() == pytest.approx(np.mean(passes), rel=1e-5)
    x0, y0, x1, y1 = mirrored.corners[0].tolist()
    assert found.corners[0].tolist() == pytest.approx([128 - x1, y0, 128 - x0, y1], abs=1e-3)
