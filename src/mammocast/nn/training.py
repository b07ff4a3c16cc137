"""The training loop. A run that is killed goes on from its checkpoint, to the same weights."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric.loggers.tensorboard import TensorBoardLogger
from torch import nn
from torch.utils.data import DataLoader, Dataset

from mammocast.errors import MammocastError
from mammocast.nn.checkpoints import Checkpoint
from mammocast.nn.schedule import Schedule
from mammocast.nn.workers import Workers

_SECONDS_BETWEEN_CHECKPOINTS = 120
_STEPS_BETWEEN_LOGS = 25


@dataclass(frozen=True)
class Stage:
    """`network(batch)` returns named losses, whose sum is minimised.

    The weights kept are those that `validate` rates highest, or without it the last. With `may_keep_start`,
    the weights that the stage began with compete too.
    """

    name: str
    network: nn.Module
    draw_batch: Callable[[np.random.Generator, int], Any]
    schedule: Schedule
    validate: Callable[[], float] | None = None
    may_keep_start: bool = False


class _Batches(Dataset[Any]):
    """A step's batch depends on the seed, the process, the stage and the step alone."""

    def __init__(self, stage: Stage, seed: int, rank: int) -> None:
        self._draw, self._size = stage.draw_batch, stage.schedule.batch_size
        self._seed = (seed, rank, *stage.name.encode())

    def __getitem__(self, step: int) -> Any:
        return self._draw(np.random.default_rng([*self._seed, step]), self._size)


def run_stage(stage: Stage, folder: Path, workers: Workers, seed: int) -> int:
    """Train `stage.network` in place, and return the step whose weights it holds.

    A stage that has finished only loads its weights.
    """
    schedule, fabric = stage.schedule, workers.fabric
    stage.network.to(workers.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    trained = [parameter for parameter in stage.network.parameters() if parameter.requires_grad]
    adam = torch.optim.AdamW(trained, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    checkpoint = Checkpoint(folder, stage.network, adam)
    fabric.barrier()  # all have read the checkpoint before any replaces it
    if checkpoint.is_finished:
        return checkpoint.step
    network, optimiser = fabric.setup(stage.network, adam)
    logger = TensorBoardLogger(folder, name="", version="", default_hp_metric=False)

    def validate(step: int) -> None:
        if stage.validate:
            stage.network.eval()
            logger.log_metrics({"validation": (rating := stage.validate())}, step)
            checkpoint.keep_if_best(rating, step)
        network.train()

    network.train()
    if stage.may_keep_start and not checkpoint.step:
        validate(0)
    steps = range(checkpoint.step, schedule.steps)
    batches = DataLoader(
        _Batches(stage, seed, workers.rank),
        batch_size=None,
        sampler=steps,
        num_workers=0 if workers.device.type == "cpu" else 4,  # on a CPU the network needs every core
    )
    saved_at = time.monotonic()
    recent: list[dict[str, float]] = []
    for step, batch in enumerate(workers.progress(batches, stage.name, len(steps)), steps.start + 1):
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

        if step == schedule.steps or step % _STEPS_BETWEEN_LOGS == 0:
            logger.log_metrics({name: np.mean([one[name] for one in recent]).item() for name in losses}, step)
            recent.clear()
        if step == schedule.steps or step % (schedule.validate_every or schedule.steps) == 0:
            validate(step)
        if workers.is_first and time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            checkpoint.save(step)
            saved_at = time.monotonic()
    logger.finalize("success")
    if workers.is_first:
        checkpoint.finish(schedule.steps)
    fabric.barrier()
    # Read back, so that every process holds the first one's batch statistics, as a resumed run would.
    return Checkpoint(folder, stage.network, adam).step
