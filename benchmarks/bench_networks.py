"""The fast path beside ONNX Runtime and eager PyTorch, on the same pictures and cores, in float32.

Name some of risk, paper, starter and volumes to run only those. With OMP_NUM_THREADS=1, times are CPU times.
"""

import sys
import tempfile
import time
import warnings
from copy import deepcopy
from functools import partial
from pathlib import Path

import inputs
import networks
import numpy as np
import onnx
import onnxruntime
import pydicom
import torch

import mammocast
from mammocast.detection.ensemble import Ensemble
from mammocast.detection.model import RetinaNetDetector
from mammocast.detection.preprocessing import Crop, as_batch, reduced
from mammocast.detection.settings import Role
from mammocast.detection.training.presets import PRESETS
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.nn.inference.engine import Engine
from mammocast.nn.resnet import ResNet
from mammocast.risk.explanation import encode_views

FAST, PLAIN = Engine(torch.device("cpu")), Engine(torch.device("cpu"), plain=True)
timed = partial(
    networks.timed, clock=time.process_time if torch.get_num_threads() == 1 else time.perf_counter
)


class Pooled(torch.nn.Sequential):
    def forward(self, pictures):
        return self[0](pictures)[-1].amax(dim=(2, 3))


class WithoutAnchors(torch.nn.Sequential):
    def forward(self, pictures):
        return tuple(self[0].head(self[0].levels(self[0].backbone(pictures)[1:])).values())


def in_onnx_runtime(network, example, path):
    """Exported for the example's shape, which lets it fuse the most."""
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network.eval(), (example,), path, input_names=["x"], dynamo=False)
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "Transpose":  # the exporter leaves a negative axis, which ONNX forbids
            axes = node.attribute[0].ints
            axes[:] = [axis % len(axes) for axis in axes]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    session.run(None, {"x": example.numpy()})
    return lambda pictures: [session.run(None, {"x": picture.numpy()}) for picture in pictures]


def risk_encoder(exams, folder):
    encoder = ResNet(18).eval()
    example = torch.zeros(1, 1, networks.MIRAI.rows, networks.MIRAI.columns)
    peer = in_onnx_runtime(Pooled(encoder), example, folder / "encoder.onnx")
    FAST.prepare(encoder)
    for name, views in exams.items():
        pictures = networks.risk_pictures(views)
        theirs, expected = timed(partial(peer, pictures), 1)
        ours, found = timed(partial(encode_views, encoder, pictures, FAST))
        gap = max(
            np.abs(a.features.numpy() - b[0]).max() / b[0].max() for a, b in zip(found, expected, strict=True)
        )
        print(f"Risk encoder, {name}: {ours:.2f} s, {theirs / ours:.1f}x ONNX Runtime; within {gap:.0e}")


def detection(preset, exams, folder):
    unfolded = networks.retinanet(preset)
    network, scale = networks.prepared(unfolded, FAST), PRESETS[preset].preprocessing.coarse_scale
    for name, views in exams.items():
        picture, runtime = networks.detection_picture(views[1], preset), 0
        threshold = networks.clear_threshold([network], picture, FAST)
        ours, found = timed(partial(networks.boxes, [network], picture, FAST, preset, threshold))
        plain, expected = timed(partial(networks.boxes, [unfolded], picture, PLAIN, preset, threshold), 1)
        for copy in [picture, reduced(picture, scale)[0]] if scale else [picture]:
            peer = in_onnx_runtime(
                WithoutAnchors(unfolded), batch := as_batch([copy]), folder / "retina.onnx"
            )
            runtime += timed(partial(peer, [batch, batch.flip(3)]), 1)[0]
        print(
            f"Detection, {preset}, {name}: {ours:.2f} s, {plain / ours:.1f}x eager, {runtime / ours:.1f}x "
            f"ONNX Runtime; {networks.agreement(found, expected)}"
        )


def tomosynthesis(preset, slices, folder):
    volume, network = inputs.write_volumes(folder / preset, 1, slices), networks.retinanet(preset)
    architecture, preprocessing = PRESETS[preset].architecture, PRESETS[preset].preprocessing
    card = mammocast.load_detector().card.model_copy(update={"preprocessing": preprocessing.model_dump()})
    detector = RetinaNetDetector(
        card, Ensemble.of(architecture, {Role.TWO_D: [deepcopy(network)]}, 0.5), FAST
    )
    mammogram = load_mammogram(mammocast.inspect(volume).exams[0].images[0])
    crop = Crop.around_breast(mammogram, preprocessing)
    example = as_batch([crop.apply(mammogram.picture)])
    peer = in_onnx_runtime(WithoutAnchors(network), example, folder / "retina.onnx")

    def slice_by_slice():
        """The two passes at the end stand for the projection's flips."""
        frames = pydicom.dcmread(volume / "0.dcm").pixel_array
        peer(as_batch([crop.apply(frames[at] / np.float32(4095))]) for at in [*mammogram.inner_depths, 0, 0])

    ours, _ = timed(lambda: mammocast.predict(volume, tasks="detection", detector=detector))
    theirs, _ = timed(slice_by_slice, 1)
    print(f"Volume of {slices} x 2457 x 1996, {preset}: {ours:.1f} s, {theirs / ours:.1f}x ONNX Runtime")


def varied_exams(folder):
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
    return {label: networks.four_views(path) for label, path in paths.items()}


@torch.no_grad()
def main(parts):
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        exams = varied_exams(folder) if parts != ["volumes"] else {}
        if "risk" in parts:
            risk_encoder(exams, folder)
        for preset in PRESETS:
            if preset in parts:
                detection(preset, exams, folder)
        if "volumes" in parts:
            tomosynthesis("starter", 60, folder)
            tomosynthesis("paper", 10, folder)


if __name__ == "__main__":
    main(sys.argv[1:] or ["risk", *PRESETS, "volumes"])
