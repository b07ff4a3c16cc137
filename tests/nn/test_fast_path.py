import os
import threading
from collections import deque

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import nn

from mammocast import predict
from mammocast.detection.network import RetinaNet
from mammocast.detection.search import find_boxes
from mammocast.detection.training.presets import PRESETS
from mammocast.nn.inference.cores import in_threads
from mammocast.nn.inference.engine import Engine
from mammocast.nn.inference.fast.maps import CompactMaps
from mammocast.nn.inference.fast.memory import borrowed
from mammocast.nn.resnet import ResNet
from tests.support.dicom import breast, mammogram, save, write_exam
from tests.support.engines import FAST, PLAIN, as_if_trained


@pytest.fixture(scope="module")
def resnet():
    torch.manual_seed(0)
    network = as_if_trained(ResNet(18))
    FAST.prepare(network)
    return network


@settings(max_examples=25)
@given(
    rows=st.integers(1, 260),
    columns=st.integers(1, 260),
    background=st.floats(-2, 2, width=32),
    marks=st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1), st.integers(1, 90)), max_size=3),
)
def test_every_map_is_the_plain_one_for_any_size_background_and_marks(
    resnet, rows, columns, background, marks
):
    torch.manual_seed(0)
    picture = torch.full((1, 1, rows, columns), background)
    for down, across, side in marks:
        picture[..., int(down * (rows - 1)) :, int(across * (columns - 1)) :][..., :side, :side].normal_()
    for fast, plain in zip(resnet(CompactMaps.of(picture)), resnet(picture), strict=True):
        torch.testing.assert_close(fast.dense(), plain, rtol=0, atol=1e-5 * plain.max().item())


def test_several_pictures_and_any_number_of_channels_give_the_plain_maps():
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 5, 3, padding=1, bias=False), nn.ReLU(), nn.BatchNorm2d(5), nn.ReLU()
    more = nn.Conv2d(5, 40, 3, padding=1), nn.MaxPool2d(3, 2), nn.Conv2d(40, 18, 3, 2, 1)
    network = as_if_trained(nn.Sequential(*layers, *more)).requires_grad_(False)
    pictures = torch.ones(3, 1, 70, 53)
    pictures[0, 0, :30, :20].normal_()
    pictures[2, 0, 50:, 40:].normal_()
    torch.testing.assert_close(
        network(CompactMaps.of(pictures)).dense(), network(pictures), rtol=0, atol=1e-5
    )


@pytest.mark.parametrize(("channels", "side", "stride"), [(5, 3, 1), (24, 5, 2), (48, 3, 2), (16, 7, 1)])
def test_an_efficientnets_layers_give_the_plain_maps(channels, side, stride):
    torch.manual_seed(0)
    depthwise = nn.Conv2d(channels, channels, side, stride, side // 2, groups=channels)
    layers = nn.Conv2d(1, channels, 3, 2, 1), nn.SiLU(), depthwise, nn.SiLU(), nn.ReLU()
    network = nn.Sequential(*layers, SqueezeExcite(channels), nn.Conv2d(channels, 9, 1)).requires_grad_(False)
    picture = torch.full((1, 1, 90, 61), -2.0)
    picture[..., 20:50, :25].normal_()
    torch.testing.assert_close(network(CompactMaps.of(picture)).dense(), network(picture), rtol=0, atol=1e-6)


def test_silu_has_float32s_precision_at_any_size_and_keeps_nan():
    values = torch.cat([torch.linspace(-30, 30, 9994), torch.tensor([0, -90, 90, -1e9, 1e30, torch.nan])])
    maps = values.reshape(1, 4, 50, 50)
    found, expected = nn.SiLU()(CompactMaps.of(maps)).dense(), nn.SiLU()(maps.double()).float()
    torch.testing.assert_close(found, expected, rtol=4e-7, atol=1e-7, equal_nan=True)


def test_memory_is_lent_again_only_when_no_view_of_it_is_left(monkeypatch):
    monkeypatch.setattr("mammocast.nn.inference.fast.memory._idle", deque())
    view = borrowed(1000, 777)[5:].view(np.int32)
    other = borrowed(1000, 777)
    assert not np.shares_memory(view, other)
    addresses = view.ctypes.data - 5 * 777 * 4, other.ctypes.data
    del view, other
    assert borrowed(1000, 777).ctypes.data in addresses


def test_background_is_computed_once_and_noise_everywhere(resnet):
    picture = torch.zeros(1, 1, 1024, 832)
    picture[..., 300:600, :200].normal_()
    sparse, noisy = (
        len(resnet(CompactMaps.of(one))[0].table().vectors) for one in (picture, picture.clone().normal_())
    )
    assert noisy > 256 * 208 > 8 * sparse


def test_what_the_fast_path_cannot_do_is_refused_not_guessed():
    maps = CompactMaps.of(torch.zeros(1, 4, 9, 9))
    grouped, dilated = nn.Conv2d(4, 4, 3, groups=2), nn.Conv2d(4, 4, 3, dilation=2)
    for module in (
        grouped.requires_grad_(False),
        dilated.requires_grad_(False),
        nn.Conv2d(4, 4, 3),
        nn.GELU(),
    ):
        with pytest.raises(TypeError):
            module(maps)


def test_a_nan_in_the_weights_is_not_lost():
    network = ResNet(18, stages=1)
    FAST.prepare(network)
    network.stem.conv.weight[3, 0, 0, 0] = torch.nan
    assert network(CompactMaps.of(torch.rand(1, 1, 40, 40)))[-1].dense().isnan().all()


@pytest.mark.parametrize("preset", ["paper", "starter"])
def test_a_detector_finds_the_boxes_of_its_unfolded_network(preset):
    torch.manual_seed(0)
    network = as_if_trained(RetinaNet(PRESETS[preset].architecture))
    network.head.classification_head.cls_logits.weight.data *= 5
    picture = (breast(rows=300) / 4095).astype(np.float32)
    expected = find_boxes([network], picture, PLAIN)
    FAST.prepare(network)
    for count in (1, 3):  # with few candidates, most of the regression head is left out
        found = find_boxes(
            [network],
            picture,
            FAST,
            is_wanted=lambda scores, n=count: scores >= expected.scores[n - 1] - 1e-5,
        )
        torch.testing.assert_close(found.scores, expected.scores[:count], rtol=1e-4, atol=0)
        torch.testing.assert_close(found.corners, expected.corners[:count], rtol=0, atol=0.01)


def test_a_volume_gets_the_findings_of_the_plain_path(detector, tmp_path):
    save(mammogram(np.stack([breast(0) // 2 + breast(seed) // 2 for seed in range(3)])), tmp_path / "a.dcm")
    fast, plain = (
        predict(tmp_path, detector=one).exams[0].images[0] for one in (detector, detector.with_engine(PLAIN))
    )
    assert fast.score == pytest.approx(plain.score, abs=1e-5)
    assert [one.frame for one in fast.findings] == [one.frame for one in plain.findings]
    assert np.allclose([one.box for one in fast.findings], [one.box for one in plain.findings], atol=0.01)


def test_batches_as_on_a_gpu_give_the_same_numbers(detector, risk_model, tmp_path):
    class Batching(Engine):
        def batches(self, pictures):
            return [torch.cat(list(pictures))]

    batching = Batching(torch.device("cpu"), plain=True)
    write_exam(tmp_path)
    (fast,) = predict(tmp_path, detector=detector, risk_model=risk_model).exams
    (batched,) = predict(
        tmp_path, detector=detector.with_engine(batching), risk_model=risk_model.with_engine(batching)
    ).exams
    assert batched.risk.by_year == pytest.approx(fast.risk.by_year, abs=1e-5)
    for one, other in zip(fast.images, batched.images, strict=True):
        assert one.score == pytest.approx(other.score, abs=1e-5)
        assert one.findings[0].box == pytest.approx(other.findings[0].box, abs=0.01)


def test_pools_keep_order_survive_nesting_and_leave_other_threads_their_cores():
    both_started = threading.Barrier(2)

    def nested(number):
        if number < 2:  # a thread that was still starting would change the default for a moment
            both_started.wait()
        return number + sum(in_threads("test", 2, lambda _: torch.get_num_threads(), range(9)))

    assert list(in_threads("test", 2, nested, range(20))) == list(range(9, 29))
    seen = []
    (thread := threading.Thread(target=lambda: seen.append(torch.get_num_threads()))).start()
    thread.join()
    assert seen == [torch.get_num_threads()]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_gets_pools_of_its_own():
    assert list(in_threads("test", 2, abs, range(9)))
    if not (child := os.fork()):
        threading.Timer(20, os._exit, [1]).start()
        os._exit(sum(in_threads("test", 2, abs, [-3, 4])))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
