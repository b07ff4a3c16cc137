import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from mammocast import MammocastError
from mammocast.nn.training.loop import Stage, run_stage
from mammocast.nn.training.schedule import Schedule
from mammocast.nn.training.workers import Workers
from tests.support.running import torchrun

SCHEDULE = Schedule(steps=6, batch_size=1, learning_rate=0.1, validate_every=2)


class Climber(nn.Module):
    """Adam raises its weight by the learning rate at every step."""

    def __init__(self):
        super().__init__()
        self.height = nn.Parameter(torch.zeros(()))

    def forward(self, batch):
        return {"loss": -self.height * batch}


@pytest.mark.parametrize(
    ("peak", "may_keep_start", "step"), [(0.41, False, 4), (9, False, 6), (-1, False, 2), (-1, True, 0)]
)
def test_the_weights_that_validate_best_are_kept(tmp_path, peak, may_keep_start, step):
    for _ in ("training", "loading"):
        network = Climber()
        stage = Stage(
            "climb",
            network,
            lambda *_: torch.ones(()),
            SCHEDULE,
            lambda network=network: -abs(network.height.item() - peak),
            may_keep_start,
        )
        assert run_stage(stage, tmp_path, Workers(torch.device("cpu")), 0) == step
        assert network.height.item() == pytest.approx(0.1 * step)


@pytest.mark.parametrize(("seconds", "step"), [(0, 1), (1000, 2)])
def test_divergence_is_found_before_any_weights_are_saved_or_validated(seconds, step, tmp_path, monkeypatch):
    monkeypatch.setattr("mammocast.nn.training.loop._SECONDS_BETWEEN_CHECKPOINTS", seconds)
    stage = Stage("climb", Climber(), lambda *_: torch.tensor(np.nan), SCHEDULE)
    with pytest.raises(MammocastError, match=f"step {step} of climb"):
        run_stage(stage, tmp_path, Workers(torch.device("cpu")), 0)
    assert not list(tmp_path.glob("*.safetensors"))


@pytest.mark.skipif(sys.platform != "linux", reason="loader processes are forked")
def test_loader_processes_give_the_same_results_and_weights_as_a_thread(tmp_path):
    heights = []
    for loaders in (0, 2):
        workers, network = Workers(torch.device("cpu")), Climber()
        workers.loaders = loaders
        assert workers.map(lambda item: (item,), "abc", "", needs_device=False) == [("a",), ("b",), ("c",)]
        stage = Stage("climb", network, lambda rng, _: torch.tensor(rng.normal()), SCHEDULE)
        run_stage(stage, tmp_path / str(loaders), workers, 0)
        heights.append(network.height.item())
    assert heights[0] == heights[1]


TWO_PROCESSES = """
import pathlib, sys, torch
from mammocast.nn.training.schedule import Schedule
from mammocast.nn.training.loop import Stage, run_stage
from mammocast.nn.training.workers import Workers

class Fit(torch.nn.Linear):
    def forward(self, target):
        return {"loss": (self.bias[0] - target) ** 2}

workers, draws = Workers(torch.device("cpu")), []
def draw(rng, _):
    draws.append(rng.random())
    return torch.tensor([1.0, 5.0][workers.rank])

schedule = Schedule(steps=150, batch_size=1, learning_rate=0.2, anneal=True)
network = Fit(1, 1)
network.weight.requires_grad_(False)
run_stage(Stage("fit", network, draw, schedule), pathlib.Path(sys.argv[1]), workers, 0)
assert workers.map(lambda item: (item, workers.rank), "abc", "") == [("a", 0), ("b", 1), ("c", 0)]
assert len(set(workers.map(lambda _: draws[0], "ab", ""))) == 2
"""


def test_two_processes_draw_apart_and_average_their_gradients(tmp_path):
    (tmp_path / "fit.py").write_text(TWO_PROCESSES)
    torchrun(tmp_path / "fit.py", tmp_path)
    assert load_file(tmp_path / "finished.safetensors")["network/bias"].item() == pytest.approx(3, abs=0.02)


def test_without_a_gain_the_best_weights_come_back_and_the_rate_is_cut(tmp_path):
    network, heights = Climber(), []

    def validate():
        heights.append(network.height.item())
        return -abs(heights[-1] - 0.22)

    schedule = SCHEDULE.model_copy(update={"validate_every": 1, "patience": 2})
    run_stage(
        Stage("climb", network, lambda *_: torch.ones(()), schedule, validate),
        tmp_path,
        Workers(torch.device("cpu")),
        0,
    )
    assert heights == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.21, 0.22])


def test_pieces_make_one_update(tmp_path):
    network = Climber()
    stage = Stage("climb", network, lambda *_: torch.tensor([-3.0, 1, 1]), SCHEDULE, pieces=torch.unbind)
    run_stage(stage, tmp_path, Workers(torch.device("cpu")), 0)
    assert network.height.item() == pytest.approx(-0.6)
