"""The training loop. A run that is killed goes on from its checkpoint, to the same weights."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from lightning_fabric.loggers.tensorboard import TensorBoardLogger
from torch import Tensor, nn

from mammocast.errors import MammocastError
from mammocast.nn.training.checkpoints import Checkpoint
from mammocast.nn.training.schedule import Schedule
from mammocast.nn.training.workers import Workers

_SECONDS_BETWEEN_CHECKPOINTS = 120
_STEPS_BETWEEN_LOGS = 25


@dataclass(frozen=True)
class Stage:
    """One stage of a training: a network, its batches and its schedule.

    `network(batch)` returns named losses, whose sum is minimised.

    The weights kept are those that `validate` rates highest, or without it the last. With `may_keep_start`,
    the weights that the stage began with compete too.

    A step has a batch and an update for each of `turns`, whose keywords go to the network. `pieces` splits a
    batch that is too large for memory; the pieces' losses must add up to the batch's.
    """

    name: str
    network: nn.Module
    draw_batch: Callable[[np.random.Generator, int], Any]
    schedule: Schedule
    validate: Callable[[], float] | None = None
    may_keep_start: bool = False
    turns: Sequence[Mapping[str, Any]] = ({},)
    pieces: Callable[[Any], Sequence[Any]] | None = None


def _draw(stage: Stage, seed: int, rank: int, step: int) -> tuple[list[Any], int]:
    """A step's batches and dropout depend on the seed, the process, the stage and the step alone."""
    rng = np.random.default_rng([seed, rank, *stage.name.encode(), step])
    return [stage.draw_batch(rng, stage.schedule.batch_size) for _ in stage.turns], int(rng.integers(2**62))


def run_stage(stage: Stage, folder: Path, workers: Workers, seed: int) -> int:
    """Train `stage.network` in place, and return the step whose weights it holds.

    A stage that has finished only loads its weights.
    """
    schedule, fabric = stage.schedule, workers.fabric
    stage.network.to(workers.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    trained = [parameter for parameter in stage.network.parameters() if parameter.requires_grad]
    kind = torch.optim.Adam if schedule.decay_as_l2_penalty else torch.optim.AdamW
    adam = kind(trained, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    checkpoint = Checkpoint(folder, stage.network, adam)
    fabric.barrier()  # all have read the checkpoint before any replaces it
    if checkpoint.is_finished:
        return checkpoint.step
    network, optimiser = fabric.setup(stage.network, adam)
    logger = TensorBoardLogger(folder, name="", version="", default_hp_metric=False)
    # These stay on the device until they are logged, since reading one makes Python wait for a GPU.
    recent: dict[str, list[Tensor]] = defaultdict(list)
    waits: list[float] = []

    def validate(step: int) -> None:
        if stage.validate:
            stage.network.eval()
            logger.log_metrics({"validation": (rating := stage.validate())}, step)
            checkpoint.keep_if_best(rating, step)
            if checkpoint.validations_without_gain == schedule.patience:
                checkpoint.go_back_and_cut_rate()
        network.train()

    def update(batch: Any, turn: Mapping[str, Any]) -> None:
        totals: dict[str, Tensor] = {}
        optimiser.zero_grad()
        for piece in stage.pieces(batch) if stage.pieces else [batch]:
            losses = network(fabric.to_device(piece), **turn)
            fabric.backward(torch.stack(list(losses.values())).sum())
            totals |= {name: totals.get(name, 0) + loss.detach() for name, loss in losses.items()}
        if schedule.max_gradient_norm:
            totals["gradient_norm"] = nn.utils.clip_grad_norm_(trained, schedule.max_gradient_norm)
        optimiser.step()
        for name, total in totals.items():
            recent[name].append(total)

    def log(step: int) -> None:
        means = {name: torch.stack(values).float().mean().item() for name, values in recent.items()}
        if not math.isfinite(sum(means.values())):
            raise MammocastError(
                f"Training diverged by step {step} of {stage.name}. Lower its learning_rate."
            )
        logger.log_metrics(means | {"waiting_for_data": fmean(waits)}, step)
        recent.clear()
        waits.clear()

    network.train()
    if stage.may_keep_start and not checkpoint.step:
        validate(0)
    steps = range(checkpoint.step, schedule.steps)
    batches = workers.ahead(partial(_draw, stage, seed, workers.rank), steps)
    saved_at = asked_at = time.monotonic()
    for step, (drawn, dropout_seed) in enumerate(
        workers.progress(batches, stage.name, len(steps)), steps.start + 1
    ):
        waited = time.monotonic() - asked_at
        torch.manual_seed(dropout_seed)
        adam.param_groups[0]["lr"] = schedule.rate_at(step - 1) / 10**checkpoint.rate_cuts
        for batch, turn in zip(drawn, stage.turns, strict=True):
            update(batch, turn)
        waits.append(waited / (time.monotonic() - asked_at))
        validates = step == schedule.steps or step % (schedule.validate_every or schedule.steps) == 0
        saves = workers.is_first and time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
        if validates or saves or step % _STEPS_BETWEEN_LOGS == 0:  # so weights that diverged are never kept
            log(step)
        if validates:
            validate(step)
        if saves:
            checkpoint.save(step)
            saved_at = time.monotonic()
        asked_at = time.monotonic()
    logger.finalize("success")
    if workers.is_first:
        checkpoint.finish(schedule.steps)
    fabric.barrier()
    # Read back, so that every process holds the first one's batch statistics, as a resumed run would.
    return Checkpoint(folder, stage.network, adam).step
