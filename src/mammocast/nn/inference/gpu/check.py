"""Whether a GPU gives the CPU's numbers, on a small network with every kind of layer that the models have."""

from copy import deepcopy
from functools import cache

import torch
from torch import Tensor, nn

from mammocast.nn.inference.engine import Engine, dense
from mammocast.nn.resnet import ResNet

# Of the largest value. Float32 stays ten times below it, and TF32 lies several times above it.
TOLERANCE = 5e-5
# A GPU runs a shape plainly, then records it, and from then on replays it.
_ROUNDS = 3


class _Probe(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.resnet = ResNet(18, stages=2)
        self.narrow = nn.Sequential(
            *(nn.Conv2d(128, 48, 1), nn.SiLU(), nn.Conv2d(48, 48, 3, 2, 1, groups=48)),
            *(nn.Conv2d(48, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 18, 3, padding=1)),
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        stages = self.resnet(pictures)
        return [*stages, self.narrow(dense(stages[-1]))]


@cache
def gpu_fault(engine: Engine) -> str | None:
    """Say what is wrong with the engine's numbers, or return None if they are the CPU's."""
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they are
        torch.default_generator.manual_seed(0)
        network, rounds = _Probe().eval().requires_grad_(False), torch.randn(_ROUNDS, 2, 1, 1, 150, 110)
    expected = torch.cat([_flat(network(picture)) for pictures in rounds for picture in pictures])
    try:
        engine.prepare(copy := deepcopy(network))
        batches = [batch for pictures in rounds for batch in engine.batches(list(pictures))]
        found = torch.cat([*engine.each(lambda batch: _flat(engine.run(copy, batch)).cpu(), batches)])
    except Exception as error:  # drivers, cuDNN and Triton's compiler share no narrower kind of error
        return f"it cannot run the networks ({str(error).strip().partition('\n')[0] or type(error).__name__})"
    gap = float((found - expected).abs().max() / expected.abs().max())
    return None if gap <= TOLERANCE else f"its numbers differ from the CPU's by {gap:.0e} of the largest"


def _flat(outputs: list[Tensor]) -> Tensor:
    return torch.cat([dense(maps).flatten(1) for maps in outputs], dim=1)
