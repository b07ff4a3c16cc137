"""The processes that train together: one, or as many as torchrun started."""

import atexit
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any

import joblib
import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.precision.amp import MixedPrecision
from lightning_fabric.strategies.ddp import DDPStrategy
from torch.utils.data import DataLoader, Dataset

from mammocast.nn.inference.cores import in_threads
from mammocast.nn.training.schedule import Precision
from mammocast.progress import Progress, silent

# A process may wait long for the others while they decode a cohort.
_PATIENCE = timedelta(days=2)
# Each loader holds two batches in shared memory, and a GPU has no use for more.
_MAX_LOADERS = 16


class _Autocast(MixedPrecision):
    """Fabric's own plugin rounds the whole batch to bfloat16, which moves a target box by several pixels."""

    def convert_input(self, data: Any) -> Any:
        return data


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class _Results[T, R](Dataset[R]):
    def __init__(self, work: Callable[[T], R], items: Sequence[T]) -> None:
        self._work, self._items = work, items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> R:
        return self._work(self._items[index])


class Workers:
    """The processes that train together, as one of them sees them: its rank, device and precision.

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
        # The processes that prepare data. A network on a CPU needs the cores itself, and only Linux can fork.
        spare_cores = min(max(joblib.cpu_count() // on_this_machine - 2, 1), _MAX_LOADERS)
        self.loaders = spare_cores if device.type == "cuda" and sys.platform == "linux" else 0

    def ahead[T, R](self, work: Callable[[T], R], items: Sequence[T]) -> Iterable[R]:
        """Work through the items in order, on spare cores and ahead of the caller. `work` may use no GPU."""
        if not self.loaders:
            return in_threads("loading", 1, work, items)
        return DataLoader(
            _Results(work, items),
            batch_size=None,
            collate_fn=lambda result: result,
            num_workers=self.loaders,
            pin_memory=self.device.type == "cuda",
            multiprocessing_context="fork",  # since `work` cannot be pickled
        )

    def map[T, R](
        self, work: Callable[[T], R], items: Sequence[T], label: str, *, needs_device: bool = True
    ) -> list[R]:
        """Share the items among the processes, and give every process all the results in order.

        Progress is shown under `label`, unless that is empty.
        """
        mine = items[self.rank :: self.count]
        progress = self.progress if label and mine else silent
        results = map(work, mine) if needs_device else self.ahead(work, mine)
        shares = [list(progress(results, label, len(mine)))] * self.count
        if self.count > 1:
            torch.distributed.all_gather_object(shares, shares[0])
        return [shares[at % self.count][at // self.count] for at in range(len(items))]
