"""The fast path beside ONNX Runtime and eager PyTorch, on the same pictures and cores, in float32.

Weights are random, which takes the same time as trained ones.
"""

import tempfile
import time
import warnings
from copy import deepcopy
from pathlib import Path

import inputs
import numpy as np
import onnxruntime
import pydicom
import torch
import torchvision

import mammocast
from mammocast.detection.ensemble import Ensemble
from mammocast.detection.model import RetinaNetDetector
from mammocast.detection.network import RetinaNet
from mammocast.detection.preprocessing import Crop, as_batch
from mammocast.detection.search import find_boxes
from mammocast.detection.settings import Role
from mammocast.detection.training.presets import PRESETS
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.nn.inference.engine import Engine
from mammocast.nn.resnet import ResNet
from mammocast.risk.explanation import encode_views
from mammocast.risk.preprocessing import standardised
from mammocast.risk.settings import Preprocessing
from mammocast.risk.views import ViewReader

FAST, PLAIN = Engine(torch.device("cpu")), Engine(torch.device("cpu"), plain=True)
MIRAI = Preprocessing(rows=2048, columns=1664, mean=7047.99, standard_deviation=12005.5)
BOXED_ANCHORS = 50


class Pooled(torch.nn.Sequential):
    def forward(self, pictures):
        return self[0](pictures)[-1].amax(dim=(2, 3))


class WithoutAnchors(torch.nn.Sequential):
    def forward(self, pictures):
        return tuple(self[0].head(self[0].levels(self[0].backbone(pictures)[1:])).values())


def timed(work, repeats=2):
    """The best time, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def in_onnx_runtime(network, example, path):
    with warnings.catch_warnings(action="ignore"):
        axes = {"x": {2: "rows", 3: "columns"}}
        torch.onnx.export(network, (example,), path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda pictures: [session.run(None, {"x": picture.numpy()}) for picture in pictures]


def risk_encoder(exams, folder):
    encoder = ResNet(18).eval()
    peer = in_onnx_runtime(Pooled(encoder).eval(), torch.zeros(1, 1, 64, 64), folder / "encoder.onnx")
    FAST.prepare(encoder)
    reader = ViewReader(MIRAI, lambda _: "")
    for name, views in exams.items():
        pictures = [standardised(reader.prepare(view).pixels[None], MIRAI) for view in views]
        theirs, expected = timed(lambda: peer(pictures))  # noqa: B023
        ours, found = timed(lambda: encode_views(encoder, pictures, FAST))  # noqa: B023
        gap = max(
            np.abs(a.features.numpy() - b[0]).max() / b[0].max() for a, b in zip(found, expected, strict=True)
        )
        print(f"Risk encoder, {name}: {ours:.2f} s, {theirs / ours:.1f}x ONNX Runtime; within {gap:.0e}")


def detection(exams, folder):
    network, preprocessing = RetinaNet(PRESETS["paper"].architecture).eval(), PRESETS["paper"].preprocessing
    network.head.classification_head.cls_logits.weight *= 20  # or scores would tie
    unfolded = deepcopy(network)
    peer = in_onnx_runtime(
        WithoutAnchors(network).eval(), torch.zeros(1, 1, 256, 256), folder / "retina.onnx"
    )
    eager = torchvision.models.detection.retinanet_resnet50_fpn(weights_backbone=None, num_classes=2).eval()
    FAST.prepare(network)

    def boxes(one, engine, picture):
        return find_boxes(
            [one], picture, engine, is_wanted=lambda scores: scores >= scores[BOXED_ANCHORS - 1]
        )

    for name, views in exams.items():
        picture = Crop.around_breast(views[1], preprocessing).apply(views[1].picture)
        flips = [as_batch([picture]), as_batch([picture]).flip(3)]
        ours, found = timed(lambda: boxes(network, FAST, picture))  # noqa: B023
        runtime, _ = timed(lambda: peer(flips), 1)  # noqa: B023
        colour = [flip.repeat(1, 3, 1, 1) for flip in flips]
        plain, _ = timed(lambda: [eager.head([*eager.backbone(one).values()]) for one in colour], 1)  # noqa: B023
        expected = boxes(unfolded, PLAIN, picture)
        gaps = [(a - b).abs().max() for a, b in zip(found, expected, strict=True)]
        print(
            f"Detection, paper, {name}: {ours:.2f} s, {plain / ours:.1f}x torchvision, {runtime / ours:.1f}x "
            f"ONNX Runtime; scores within {gaps[1]:.0e}, boxes within {gaps[0]:.0e} pixels"
        )


def tomosynthesis(preset, slices, folder):
    volume = inputs.write_volumes(folder / preset, 1, slices)
    detector = mammocast.load_detector()
    network, preprocessing = RetinaNet(PRESETS[preset].architecture).eval(), PRESETS[preset].preprocessing
    if preset == "paper":
        ensemble = Ensemble.of(PRESETS[preset].architecture, {Role.TWO_D: [deepcopy(network)]}, 0.5)
        card = detector.card.model_copy(update={"preprocessing": preprocessing.model_dump()})
        detector = RetinaNetDetector(card, ensemble, FAST)
    mammogram = load_mammogram(mammocast.inspect(volume).exams[0].images[0])
    crop = Crop.around_breast(mammogram, preprocessing)

    def slice_by_slice():
        frames = pydicom.dcmread(volume / "0.dcm").pixel_array
        passes = [*mammogram.inner_depths, *[0] * 2 * len(detector.ensemble.members(Role.THREE_D))]
        return [network(as_batch([crop.apply(frames[at] / np.float32(4095))])).logits.max() for at in passes]

    ours, _ = timed(lambda: mammocast.predict(volume, tasks="detection", detector=detector))
    theirs, _ = timed(slice_by_slice, 1)
    print(
        f"Volume of {slices} x 2457 x 1996, {preset}: {ours:.1f} s, {theirs / ours:.1f}x eager slice by slice"
    )


@torch.no_grad()
def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        usual = inputs.usual_views(folder)
        made = {
            "exam0": usual,
            "large breast": inputs.enlarged(usual),
            "noisy background": inputs.with_noise(usual),
            "phantom": inputs.phantom_views(7, 2294, 1914),
        }
        paths = {label: inputs.write_views(folder / "made" / label, views) for label, views in made.items()}
        if (real := inputs.SHARED / "dicom" / "ge-essential-rmlo.dcm").exists():
            paths["GE image"] = real
        exams = {
            label: (4 * [*map(load_mammogram, mammocast.inspect(path).exams[0].images)])[:4]
            for label, path in paths.items()
        }
        risk_encoder(exams, folder)
        detection(exams, folder)
        tomosynthesis("starter", 60, folder)
        tomosynthesis("paper", 10, folder)


if __name__ == "__main__":
    main()
