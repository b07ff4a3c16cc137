"""How a trained network is run: by the fast path on a CPU's cores, or plainly, in batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mammocast.nn.inference.cores import core_count, in_threads

# A tensor, or the `CompactMaps` that stand in for one.
Maps = Any

# Below this, finding the background takes longer than computing it.
_FEWEST_PIXELS_TO_COMPACT = 40_000


@dataclass(frozen=True)
class Engine:
    """With `plain`, torch alone does the work, in the caller's thread; the network may be in training."""

    device: torch.device
    plain: bool = False

    def prepare(self, network: nn.Module) -> None:
        """Fold each batch norm into its convolution. The network can no longer be trained or saved."""
        network.eval().requires_grad_(False)
        for module in list(network.modules()):
            for (conv_name, conv), (norm_name, norm) in pairwise([*module.named_children()]):
                # Our ResNet and timm both declare a norm right after the convolution that feeds it.
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(module, conv_name, fuse_conv_bn_eval(conv, norm).requires_grad_(False))
                    setattr(module, norm_name, getattr(norm, "act", nn.Identity()))  # timm's hold one
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def each[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """On the cores, or one at a time on a GPU, whose memory must hold them."""
        if self.plain:
            return map(function, items)
        return in_threads(str(self.device), core_count() if self._is_cpu else 1, function, items)

    def batches(self, pictures: Sequence[Tensor]) -> list[Tensor]:
        """From pictures of one shape, (1, channel, row, column). On a CPU, batches would only take memory."""
        if self._is_cpu:
            return list(pictures)
        return [torch.cat(list(pictures)).pin_memory().to(self.device, non_blocking=True)]

    def compactor(self, batch: Tensor) -> Callable[[Maps], Maps]:
        """What turns this batch, or maps made from it, into the form that is quickest to go on from."""
        if self.plain or not self._is_cpu or batch.numel() < _FEWEST_PIXELS_TO_COMPACT:
            return lambda maps: maps
        from mammocast.nn.inference.fast.maps import CompactMaps

        return lambda maps: CompactMaps.of(maps) if isinstance(maps, Tensor) else maps

    @property
    def _is_cpu(self) -> bool:
        return self.device.type == "cpu"


def dense(maps: Maps) -> Tensor:
    return maps if isinstance(maps, Tensor) else maps.dense()
