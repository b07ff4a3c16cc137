"""The training loop. A run that is killed goes on from its checkpoint, to the same weights."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from lightning_fabric.loggers.tensorboard import TensorBoardLogger
from pydantic import PositiveFloat, PositiveInt
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from mammocast.errors import MammocastError
from mammocast.files import atomic_path
from mammocast.nn.card import Settings
from mammocast.progress import Progress

_SECONDS_BETWEEN_CHECKPOINTS = 120
_STEPS_BETWEEN_LOGS = 25


class Schedule(Settings):
    """Adam. With `anneal` the rate warms up over a twentieth of the steps, then falls as a cosine."""

    steps: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    anneal: bool = False
    max_gradient_norm: PositiveFloat | None = None

    def rate_at(self, step: int) -> float:
        if not self.anneal:
            return self.learning_rate
        warm_up = min(1, 20 * (step + 1) / self.steps)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


@dataclass(frozen=True)
class Stage:
    """`network(batch)` returns named losses, whose sum is minimised."""

    name: str
    network: nn.Module
    draw_batch: Callable[[np.random.Generator, int], Any]
    schedule: Schedule


class _Batches(Dataset[Any]):
    """A step's batch depends on the seed, the stage and the step alone."""

    def __init__(self, stage: Stage, seed: int) -> None:
        self._draw, self._size = stage.draw_batch, stage.schedule.batch_size
        self._seed = (seed, *stage.name.encode())

    def __getitem__(self, step: int) -> Any:
        return self._draw(np.random.default_rng([*self._seed, step]), self._size)


def run_stage(stage: Stage, work: Path, device: torch.device, seed: int, progress: Progress) -> None:
    """Train `stage.network` in place. A stage that has finished only loads its weights."""
    schedule, checkpoint = stage.schedule, work / f"{stage.name}.safetensors"
    logger = TensorBoardLogger(work, name="logs", version=stage.name, default_hp_metric=False)
    fabric = Fabric(accelerator=device.type, devices=[device.index or 0] if device.type == "cuda" else 1)
    stage.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    adam = torch.optim.Adam(stage.network.parameters(), schedule.learning_rate, fused=True)
    done = _restore(checkpoint, stage.network, adam) if checkpoint.exists() else 0
    network, optimiser = fabric.setup(stage.network, adam)
    network.train()

    batches = DataLoader(
        _Batches(stage, seed),
        batch_size=None,
        sampler=range(done, schedule.steps),
        num_workers=0 if device.type == "cpu" else 4,  # on a CPU the network needs every core
    )
    saved_at = time.monotonic()
    recent: list[dict[str, float]] = []
    for step, batch in enumerate(progress(batches, stage.name, schedule.steps - done), done + 1):
        adam.param_groups[0]["lr"] = schedule.rate_at(step - 1)
        losses = network(fabric.to_device(batch))
        recent.append({name: loss.item() for name, loss in losses.items()})
        if not math.isfinite(sum(recent[-1].values())):
            raise MammocastError(
                f"Training diverged at step {step} of {stage.name}. Lower its learning_rate."
            )
        optimiser.zero_grad()
        fabric.backward(torch.stack(list(losses.values())).sum())
        if schedule.max_gradient_norm:
            fabric.clip_gradients(network, optimiser, max_norm=schedule.max_gradient_norm)
        optimiser.step()

        is_last = step == schedule.steps
        if is_last or step % _STEPS_BETWEEN_LOGS == 0:
            logger.log_metrics({name: np.mean([one[name] for one in recent]).item() for name in losses}, step)
            recent.clear()
        if is_last or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            _save(checkpoint, stage.network, adam, step)
            saved_at = time.monotonic()
    logger.finalize("success")


def _save(path: Path, network: nn.Module, adam: torch.optim.Adam, step: int) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for index, state in adam.state_dict()["state"].items():
        tensors |= {f"adam/{index}/{name}": tensor for name, tensor in state.items()}
    with atomic_path(path) as draft:
        save_file(
            {name: one.contiguous() for name, one in tensors.items()} | {"step": torch.tensor(step)}, draft
        )


def _restore(path: Path, network: nn.Module, adam: torch.optim.Adam) -> int:
    tensors = load_file(path)
    step = int(tensors.pop("step"))
    parameters = list(network.parameters())
    weights: dict[str, Tensor] = {}
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        owner, *index, name = key.split("/")
        if owner == "network":
            weights[name] = tensor
            continue
        # Fused Adam walks memory directly, so its moments must be laid out as their parameter is.
        laid_out = torch.empty_like(parameters[int(index[0])]).copy_(tensor) if tensor.ndim else tensor
        state.setdefault(int(index[0]), {})[name] = laid_out
    network.load_state_dict(weights)
    adam.load_state_dict(adam.state_dict() | {"state": state})
    return step
