"""Networks with seeded random weights, which take the same time as trained ones, and their pictures."""

import time
from copy import deepcopy

import torch

import mammocast
from mammocast.detection.network import RetinaNet
from mammocast.detection.preprocessing import Crop
from mammocast.detection.search import find_boxes
from mammocast.detection.training.presets import PRESETS
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.risk.preprocessing import standardised
from mammocast.risk.settings import Preprocessing
from mammocast.risk.views import ViewReader

MIRAI = Preprocessing(rows=2048, columns=1664, mean=7047.99, standard_deviation=12005.5)
BOXED_ANCHORS = 50


def timed(work, repeats=2, clock=time.perf_counter):
    """The best time, and the result."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = work()
        seconds.append(clock() - start)
    return min(seconds), result


def four_views(path):
    return (4 * [*map(load_mammogram, mammocast.inspect(path).exams[0].images)])[:4]


def risk_pictures(views):
    reader = ViewReader(MIRAI, lambda _: "")
    return [standardised(reader.prepare(view).pixels[None], MIRAI) for view in views]


def detection_picture(view, preset):
    return Crop.around_breast(view, PRESETS[preset].preprocessing).apply(view.picture)


def retinanet(preset):
    """Its batch norms are fitted to noise, or an EfficientNet's signal would die out."""
    torch.manual_seed(0)
    network = RetinaNet(PRESETS[preset].architecture).requires_grad_(False)
    if preset == "starter":
        for module in network.modules():
            module.momentum = 1
        network.backbone(torch.randn(2, 1, 256, 256))
    return network.eval()


def prepared(network, engine):
    engine.prepare(copy := deepcopy(network))
    return copy


def boxes(networks, picture, engine, preset, threshold):
    scale = PRESETS[preset].preprocessing.coarse_scale
    return find_boxes(networks, picture, engine, coarse_scale=scale, is_wanted=lambda its: its >= threshold)


def clear_threshold(networks, picture, engine):
    """A threshold that about BOXED_ANCHORS anchors reach, in the widest gap between their scores.

    Random weights give anchors scores that tie, or nearly. At a threshold that is itself one of the scores,
    the last bit of rounding would decide how many boxes there are.
    """
    seen = []
    find_boxes(networks, picture, engine, is_wanted=lambda scores: seen.append(scores) or scores > 1)
    scores = seen[0][BOXED_ANCHORS // 2 : 3 * BOXED_ANCHORS // 2]
    widest = scores.diff().argmin()
    return scores[widest : widest + 2].mean()


def agreement(found, expected):
    if len(found.scores) != len(expected.scores):
        return f"{len(found.scores)} BOXES IN PLACE OF {len(expected.scores)}"
    corners, scores = ((a - b).abs().max() for a, b in zip(found, expected, strict=True))
    return f"{len(found.scores)} boxes within {corners:.0e} pixels, scores within {scores:.0e}"
