"""Each model's networks on a GPU, beside the same modules in plain PyTorch there. The target is 3x.

Both go from one exam's prepared pictures in the CPU's memory to results there. Plain PyTorch takes one
picture at a time, with its batch norms as trained. It is timed in float32, and with TF32, which is PyTorch's
default but gives other numbers. Differences are from the CPU's results.
"""

import tempfile
from functools import partial
from pathlib import Path

import inputs
import networks
import torch

from mammocast.detection.gmic.network import GmicNetwork
from mammocast.detection.gmic.window import place_window
from mammocast.detection.training.presets import PRESETS
from mammocast.nn.inference.devices import choose_engine
from mammocast.nn.inference.engine import Engine
from mammocast.nn.resnet import ResNet
from mammocast.risk.explanation import encode_views

CPU = Engine(torch.device("cpu"))
REPEATS = 8


class Eager(Engine):
    def prepare(self, network):
        network.to(self.device)

    def batches(self, pictures):
        return [picture.to(self.device) for picture in pictures]


def risk(views):
    encoder, pictures = ResNet(18).eval(), networks.risk_pictures(views)

    def on(engine):
        copy = networks.prepared(encoder, engine)
        return lambda: torch.cat([view.features for view in encode_views(copy, pictures, engine)]).cpu()

    return on


def detection(preset, count, views):
    network, pictures = networks.retinanet(preset), [networks.detection_picture(one, preset) for one in views]

    def on(engine):
        search = partial(networks.boxes, [networks.prepared(network, engine) for _ in range(count)])
        return lambda: torch.cat([search(one, engine, preset, threshold=1).scores for one in pictures])

    return on


def gmic(views):
    members = torch.nn.ModuleList(GmicNetwork() for _ in range(5)).eval()
    windows = [place_window(view.picture, view.image.view, False).standardised() for view in views]

    def on(engine):
        copies = networks.prepared(members, engine)

        @torch.inference_mode()
        def scores(batch, network):
            return network(batch, engine).scores

        def of_view(window):
            (batch,) = engine.batches([torch.from_numpy(window)[None, None]])
            return torch.cat(list(engine.each(partial(scores, batch), copies)))

        return lambda: torch.cat([of_view(window) for window in windows])

    return on


def models(views):
    torch.manual_seed(0)
    yield "Risk encoder", risk(views)
    yield "starter, 2 networks", detection("starter", 2, views)
    yield "GMIC, 5 networks", gmic(views)
    yield "paper, 3 networks", detection("paper", PRESETS["paper"].ensemble_size, views)


def measured(work, expected):
    """The best time, and the largest difference as a share of the largest value."""
    seconds, found = networks.timed(work, REPEATS)
    return seconds, (found - expected).abs().max() / expected.max()


@torch.no_grad()
def main():
    if (engine := choose_engine()).device.type != "cuda":
        return print("There is no usable GPU here.")
    print(torch.cuda.get_device_name(), engine)
    with tempfile.TemporaryDirectory() as name:
        views = networks.four_views(inputs.write_views(Path(name) / "exam", inputs.usual_views(Path(name))))
    for label, on in models(views):
        expected, plain = on(CPU)(), on(Eager(engine.device, plain=True))
        ours, gap = measured(on(engine), expected)
        print(f"{label}: {1000 * ours:.1f} ms an exam, within {gap:.0e}")
        for precision in ("TF32", "float32"):
            torch.backends.cudnn.allow_tf32 = precision == "TF32"
            theirs, gap = measured(plain, expected)
            print(f"    {theirs / ours:.1f}x plain in {precision} ({1000 * theirs:.1f} ms, within {gap:.0e})")
    return None


if __name__ == "__main__":
    main()
