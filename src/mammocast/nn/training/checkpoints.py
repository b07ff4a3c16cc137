"""A training stage's state on disk: all that a resumed run needs, and at the end the chosen weights."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mammocast.files import atomic_path

_RUNNING, _FINISHED = "running.safetensors", "finished.safetensors"


def is_finished(folder: Path) -> bool:
    return (folder / _FINISHED).exists()


class Checkpoint:
    """A stage's saved state. Creating it restores the network and optimiser, if `folder` holds any."""

    def __init__(self, folder: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self._folder, self._network, self._optimiser = folder, network, optimiser
        self._best: dict[str, Tensor] = {}
        self.step, self.is_finished = 0, is_finished(folder)
        self.rate_cuts = self.validations_without_gain = 0
        if (path := folder / (_FINISHED if self.is_finished else _RUNNING)).exists():
            self._restore(load_file(path))

    def keep_if_best(self, rating: float, step: int) -> None:
        """Keep the current weights if no earlier ones were rated higher."""
        self.validations_without_gain += 1
        if not self._best or rating >= self._best["rating"].item():
            self.validations_without_gain = 0
            self._best = {name: tensor.cpu().clone() for name, tensor in self._weights(step).items()}
            self._best["rating"] = torch.tensor(rating, dtype=torch.float64)

    def go_back_and_cut_rate(self) -> None:
        self._network.load_state_dict(under("network/", self._best))
        self.rate_cuts, self.validations_without_gain = self.rate_cuts + 1, 0

    def save(self, step: int) -> None:
        tensors = self._weights(step) | {f"best/{name}": tensor for name, tensor in self._best.items()}
        tensors["plateau"] = torch.tensor([self.rate_cuts, self.validations_without_gain])
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
        self._write(_RUNNING, tensors)

    def finish(self, step: int) -> None:
        self._write(_FINISHED, self._best or self._weights(step))
        (self._folder / _RUNNING).unlink(missing_ok=True)

    def _weights(self, step: int) -> dict[str, Tensor]:
        return self._network.state_dict(prefix="network/") | {"step": torch.tensor(step)}

    def _write(self, name: str, tensors: Mapping[str, Tensor]) -> None:
        with atomic_path(self._folder / name) as draft:
            save_file({key: tensor.contiguous() for key, tensor in tensors.items()}, draft)

    def _restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.step, self._best = int(tensors["step"]), under("best/", tensors)
        self._network.load_state_dict(under("network/", tensors))
        if "plateau" in tensors:
            self.rate_cuts, self.validations_without_gain = tensors["plateau"].tolist()
        parameters = self._optimiser.param_groups[0]["params"]
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in under("optimiser/", tensors).items():
            index, name = key.split("/")
            # Fused Adam walks memory directly, so its moments must be laid out as their parameter is.
            laid_out = torch.empty_like(parameters[int(index)]).copy_(tensor) if tensor.ndim else tensor
            state[int(index)][name] = laid_out
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
