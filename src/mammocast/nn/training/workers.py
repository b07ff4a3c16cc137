"""The processes that train together: one, or as many as torchrun started."""

import atexit
import os
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.precision.amp import MixedPrecision
from lightning_fabric.strategies.ddp import DDPStrategy

from mammocast.nn.training.schedule import Precision
from mammocast.progress import Progress, silent

# A process may wait long for the others while they decode a cohort.
_PATIENCE = timedelta(days=2)


class _Autocast(MixedPrecision):
    """Fabric's own plugin rounds the whole batch to bfloat16, which moves a target box by several pixels."""

    def convert_input(self, data: Any) -> Any:
        return data


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Workers:
    """This process's place among those that train, with its device and precision.

    `has_idle_weights` says that a batch may leave some weights without a gradient.
    """

    def __init__(
        self,
        device: torch.device,
        progress: Progress = silent,
        precision: Precision = "32-true",
        *,
        has_idle_weights: bool = False,
    ) -> None:
        count, on_this_machine = (int(os.environ.get(name, 1)) for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"))
        layout: dict[str, Any] = {
            "devices": [device.index or 0] if device.type == "cuda" else 1,
            "plugins": [LightningEnvironment()],  # or a SLURM job's variables would be taken for a launch
        }
        if torch.distributed.is_torchelastic_launched():
            # Gloo's threads need Python to free the last exchange's tensors, and abort once it exits.
            # A barrier here would hang after an error in one process.
            atexit.register(time.sleep, 1)
            layout = {
                "devices": on_this_machine,
                "num_nodes": count // on_this_machine,
                "strategy": DDPStrategy(timeout=_PATIENCE, find_unused_parameters=has_idle_weights),
            }
        if precision == "bf16-mixed" or (precision == "auto" and _has_bfloat16(device)):
            layout.setdefault("plugins", []).append(_Autocast("bf16-mixed", device.type))
        self.fabric = Fabric(accelerator=device.type, **layout)
        self.fabric.launch()
        self.device, self.rank, self.count = (
            self.fabric.device,
            self.fabric.global_rank,
            self.fabric.world_size,
        )
        self.is_first = self.rank == 0
        self.progress = progress if self.is_first else silent

    def map[T, R](self, work: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
        """Share the items among the processes, and give every process all the results in order.

        Progress is shown under `label`, unless that is empty.
        """
        mine = items[self.rank :: self.count]
        progress = self.progress if label and mine else silent
        shares = [[work(item) for item in progress(mine, label, len(mine))]] * self.count
        if self.count > 1:
            torch.distributed.all_gather_object(shares, shares[0])
        return [shares[at % self.count][at // self.count] for at in range(len(items))]
