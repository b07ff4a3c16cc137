"""The training loop. A run that is killed goes on from its checkpoint, to the same weights."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from lightning_fabric.loggers.tensorboard import TensorBoardLogger
from torch import nn
from torch.utils.data import DataLoader, Dataset

from mammocast.errors import MammocastError
from mammocast.nn.inference.cores import in_threads
from mammocast.nn.training.checkpoints import Checkpoint
from mammocast.nn.training.schedule import Schedule
from mammocast.nn.training.workers import Workers

_SECONDS_BETWEEN_CHECKPOINTS = 120
_STEPS_BETWEEN_LOGS = 25


@dataclass(frozen=True)
class Stage:
    """`network(batch)` returns named losses, whose sum is minimised.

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


class _Batches(Dataset[Any]):
    """A step's batches and dropout depend on the seed, the process, the stage and the step alone."""

    def __init__(self, stage: Stage, seed: int, rank: int) -> None:
        self._draw, self._size = stage.draw_batch, stage.schedule.batch_size
        self._seed, self._turns = (seed, rank, *stage.name.encode()), stage.turns

    def __getitem__(self, step: int) -> Any:
        rng = np.random.default_rng([*self._seed, step])
        return [self._draw(rng, self._size) for _ in self._turns], int(rng.integers(2**62))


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
    recent: dict[str, list[float]] = defaultdict(list)

    def validate(step: int) -> None:
        if stage.validate:
            stage.network.eval()
            logger.log_metrics({"validation": (rating := stage.validate())}, step)
            checkpoint.keep_if_best(rating, step)
            if checkpoint.validations_without_gain == schedule.patience:
                checkpoint.go_back_and_cut_rate()
        network.train()

    def update(batch: Any, turn: Mapping[str, Any], step: int) -> None:
        totals: dict[str, float] = defaultdict(float)
        optimiser.zero_grad()
        for piece in stage.pieces(batch) if stage.pieces else [batch]:
            losses = network(fabric.to_device(piece), **turn)
            fabric.backward(torch.stack(list(losses.values())).sum())
            for name, loss in losses.items():
                totals[name] += loss.item()
        if not math.isfinite(sum(totals.values())):
            raise MammocastError(
                f"Training diverged at step {step} of {stage.name}. Lower its learning_rate."
            )
        if schedule.max_gradient_norm:
            fabric.clip_gradients(network, optimiser, max_norm=schedule.max_gradient_norm)
        optimiser.step()
        for name, total in totals.items():
            recent[name].append(total)

    network.train()
    if stage.may_keep_start and not checkpoint.step:
        validate(0)
    steps = range(checkpoint.step, schedule.steps)
    source = _Batches(stage, seed, workers.rank)
    batches: Iterable[Any] = (
        # By fork, since what draws a batch cannot be pickled.
        DataLoader(
            source, None, sampler=steps, num_workers=4, pin_memory=True, multiprocessing_context="fork"
        )
        if workers.device.type == "cuda" and sys.platform == "linux"
        else in_threads("batches", 1, source.__getitem__, steps)  # a CPU's network needs the other cores
    )
    saved_at = asked_at = time.monotonic()
    for step, (drawn, dropout_seed) in enumerate(
        workers.progress(batches, stage.name, len(steps)), steps.start + 1
    ):
        waited = time.monotonic() - asked_at
        torch.manual_seed(dropout_seed)
        adam.param_groups[0]["lr"] = schedule.rate_at(step - 1) / 10**checkpoint.rate_cuts
        for batch, turn in zip(drawn, stage.turns, strict=True):
            update(batch, turn, step)
        recent["waiting_for_data"].append(waited / (time.monotonic() - asked_at))
        if step == schedule.steps or step % _STEPS_BETWEEN_LOGS == 0:
            logger.log_metrics({name: fmean(losses) for name, losses in recent.items()}, step)
            recent.clear()
        if step == schedule.steps or step % (schedule.validate_every or schedule.steps) == 0:
            validate(step)
        if workers.is_first and time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            checkpoint.save(step)
            saved_at = time.monotonic()
        asked_at = time.monotonic()
    logger.finalize("success")
    if workers.is_first:
        checkpoint.finish(schedule.steps)
    fabric.barrier()
    # Read back, so that every process holds the first one's batch statistics, as a resumed run would.
    return Checkpoint(folder, stage.network, adam).step
