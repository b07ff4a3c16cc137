"""Taking another group's tensors into one of our networks. Whatever does not fit is refused."""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mammocast.models.checkpoint import MisfitError


class TakenTensors(dict[str, Tensor]):
    """Gives each tensor once, so that what is left over shows."""

    def __init__(self, arrays: Mapping[str, NDArray[np.float32]]) -> None:
        super().__init__((name, torch.from_numpy(array)) for name, array in arrays.items())

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            raise MisfitError(f"it lacks the tensor {name}")
        return self.pop(name)

    def require_only(self, unused_prefixes: Collection[str]) -> None:
        for name in self:
            if not name.startswith(tuple(unused_prefixes)) and not name.endswith("num_batches_tracked"):
                raise MisfitError(f"it has a tensor, {name[:80]}, that the network has no place for")


def require_fit(weights: Mapping[str, Tensor], network: nn.Module) -> None:
    for name, expected in network.state_dict().items():
        if weights[name].shape != expected.shape:
            raise MisfitError(
                f"{name} has the shape {tuple(weights[name].shape)}, not {tuple(expected.shape)}"
            )
        if not weights[name].isfinite().all():
            raise MisfitError(f"{name} is not finite")
