"""These run wherever there is a CUDA GPU. The choice between a GPU and the CPU is in test_devices.py."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

import mammocast
from mammocast.detection.gmic.model import GmicDetector
from mammocast.detection.gmic.network import GmicNetwork
from mammocast.detection.gmic.release import Architecture, unverified_card
from mammocast.detection.gmic.window import COLUMNS, ROWS, Window
from mammocast.detection.network import RetinaNet
from mammocast.detection.search import find_boxes
from mammocast.detection.training.presets import PRESETS
from mammocast.nn.inference.devices import choose_engine
from mammocast.nn.inference.gpu_check import gpu_fault
from tests.support.engines import FAST, PLAIN, as_if_trained

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU here")


@pytest.fixture
def engine():
    chosen = choose_engine("cuda")
    assert (chosen.device.type, chosen.plain, chosen.notes) == ("cuda", False, ())
    return chosen


@pytest.fixture(scope="module")
def exams(tmp_path_factory):
    mammocast.write_phantoms(
        folder := tmp_path_factory.mktemp("gpu") / "exams", patients=2, cancer_fraction=1
    )
    return folder


def test_the_check_notices_tf32(monkeypatch):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU has no TF32")
    engine = choose_engine("cuda")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert gpu_fault.__wrapped__(engine)


@pytest.mark.parametrize(
    ("inputs", "outputs", "side", "stride"),
    [(1, 64, 7, 2), (1, 16, 3, 1), (16, 18, 3, 1), (48, 112, 1, 1), (64, 128, 3, 2), (512, 256, 3, 1)],
)
def test_a_convolution_has_float32s_precision(engine, inputs, outputs, side, stride):
    torch.manual_seed(0)
    layer, maps = nn.Conv2d(inputs, outputs, side, stride, side // 2), torch.rand(3, inputs, 37, 23)
    expected = layer.double()(maps.double())
    engine.prepare(layer.float())
    (found,) = engine.each(layer, [maps.cuda()])
    assert (found.cpu() - expected).abs().max() < 1e-5 * expected.abs().max()


@pytest.mark.parametrize("preset", ["paper", "starter"])
def test_threads_that_share_a_detector_get_the_cpus_boxes_for_each_picture(engine, preset):
    torch.manual_seed(0)
    network, rng = as_if_trained(RetinaNet(PRESETS[preset].architecture)), np.random.default_rng(0)
    pictures = [rng.random(shape, np.float32) for shape in [(300, 200), (200, 150)] * 4]

    def best_box(picture, on):
        return find_boxes([network], picture, on, is_wanted=lambda scores: scores > 1)

    expected = [best_box(picture, PLAIN) for picture in pictures]
    engine.prepare(network)
    with ThreadPoolExecutor(4) as threads:
        for found, wanted in zip(threads.map(best_box, pictures, [engine] * 8), expected, strict=True):
            torch.testing.assert_close(found.scores, wanted.scores, rtol=1e-4, atol=0)
            torch.testing.assert_close(found.corners, wanted.corners, rtol=0, atol=0.01)


def test_gmic_chooses_the_cpus_patches_and_gives_its_scores(engine):
    torch.manual_seed(0)
    card = unverified_card("random", Architecture(pooling_shares=(None,)))
    on_cpu = GmicDetector(card, nn.ModuleList([as_if_trained(GmicNetwork())]), FAST)
    on_gpu = on_cpu.with_engine(engine)
    for seed in range(3):
        window = Window(np.random.default_rng(seed).random((ROWS, COLUMNS)), None, 0)
        (expected,), (found,) = on_cpu.outputs(window), on_gpu.outputs(window)
        assert found.patches == expected.patches
        torch.testing.assert_close(found[:2], expected[:2], rtol=0, atol=1e-5)


def test_exams_get_the_cpus_scores_boxes_and_risks(engine, exams):
    models = mammocast.load_detector(device="cpu"), mammocast.load_risk_model("phantom-risk", "cpu")
    on_cpu, on_gpu = (
        mammocast.predict(exams, detector=detector, risk_model=risk_model).exams
        for detector, risk_model in (models, [model.with_engine(engine) for model in models])
    )
    assert len(on_cpu) >= 2
    for expected, found in zip(on_cpu, on_gpu, strict=True):
        assert found.risk.by_year == pytest.approx(expected.risk.by_year, abs=1e-5)
        for one, other in zip(found.images, expected.images, strict=True):
            assert one.score == pytest.approx(other.score, abs=1e-5)
            assert one.findings[0].box == pytest.approx(other.findings[0].box, abs=0.05)
