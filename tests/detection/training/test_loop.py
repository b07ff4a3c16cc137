import sys

import pytest
import torch

from mammocast import MammocastError
from mammocast.nn.training.loop import Stage, run_stage
from mammocast.nn.training.schedule import Schedule
from mammocast.nn.training.workers import Workers

SCHEDULE = Schedule(steps=6, batch_size=2, learning_rate=0.1, max_gradient_norm=1)


class Squares(torch.nn.Linear):
    def forward(self, batch):
        return {"squares": super().forward(batch).square().mean()}


def draw(rng, size):
    return torch.from_numpy(rng.random((size, 3), "float32"))


@pytest.mark.skipif(sys.platform != "linux", reason="loader processes are forked")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_loader_processes_give_the_same_results_and_weights_as_a_thread(tmp_path):
    weights = []
    for loaders in (0, 2):
        torch.manual_seed(0)
        workers, network = Workers(torch.device("cpu")), Squares(3, 1)
        workers.loaders = loaders
        assert workers.map(lambda item: (item,), range(5), "", needs_device=False) == [(n,) for n in range(5)]
        run_stage(Stage("squares", network, draw, SCHEDULE), tmp_path / str(loaders), workers, 0)
        weights.append(network.weight)
    assert torch.equal(*weights)


@pytest.mark.parametrize("seconds_between_checkpoints", [0, 1000])
def test_weights_that_diverged_are_never_saved(seconds_between_checkpoints, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "mammocast.nn.training.loop._SECONDS_BETWEEN_CHECKPOINTS", seconds_between_checkpoints
    )
    stage = Stage("squares", Squares(3, 1), lambda rng, size: draw(rng, size) / 0, SCHEDULE)
    with pytest.raises(MammocastError, match="diverged"):
        run_stage(stage, tmp_path, Workers(torch.device("cpu")), 0)
    assert not list(tmp_path.glob("*.safetensors"))
