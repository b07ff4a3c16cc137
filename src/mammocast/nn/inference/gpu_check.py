"""Whether a GPU gives the CPU's numbers, on a small network with every kind of layer that the models have."""

from functools import cache
from itertools import chain, pairwise

import torch
from torch import Tensor, nn

from mammocast.nn.inference.engine import Engine
from mammocast.nn.resnet import ResNet

# Of a map's largest value. Float32 rounds to far less, and the ten bits of TF32 to several times more.
TOLERANCE = 5e-5
_WIDTHS = 1, 32, 16, 128, 48, 16, 64, 18


class _Probe(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.resnet = ResNet(18, stages=2)
        self.layers = nn.ModuleList(nn.Conv2d(*widths, 3, padding=1) for widths in pairwise(_WIDTHS))
        self.layers.insert(3, nn.Sequential(nn.SiLU(), nn.Conv2d(128, 128, 3, 2, 1, groups=128)))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps = [pictures]
        for layer in self.layers:
            maps.append(layer(maps[-1]))
        return [*self.resnet(pictures), *maps[1:]]


@cache
def gpu_fault(engine: Engine) -> str | None:
    """Say what is wrong with the engine's numbers, or return None if they are the CPU's."""
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they are
        torch.default_generator.manual_seed(0)
        network, batches = _Probe().eval().requires_grad_(False), torch.randn(1, 2, 1, 90, 70)
    expected = [maps for batch in batches for maps in network(batch)]

    def outputs(batch: Tensor) -> list[Tensor]:
        return [maps.cpu() for maps in engine.run(network, batch.to(engine.device))]

    try:
        engine.prepare(network)
        found = [*chain.from_iterable(engine.each(outputs, batches))]
    except Exception as error:  # drivers and cuDNN share no narrower kind of error
        return f"it cannot run the networks ({str(error).strip().partition('\n')[0] or type(error).__name__})"
    gaps = [
        (ours - right).abs().max() / right.abs().max() for ours, right in zip(found, expected, strict=True)
    ]
    gap = float(torch.stack(gaps).max())
    return None if gap <= TOLERANCE else f"its numbers differ from the CPU's by {gap:.0e} of the largest"
