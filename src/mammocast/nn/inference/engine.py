"""How a trained network is run: by the fast path on a CPU's cores, in batches on a GPU, or plainly."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mammocast.nn.inference.cores import core_count, in_threads
from mammocast.notes import Note

# A tensor, or the `CompactMaps` that stand in for one.
Maps = Any
Forward = Callable[[Maps], list[Maps]]

# Below this, finding the background takes longer than computing it.
_FEWEST_PIXELS_TO_COMPACT = 40_000


@dataclass(frozen=True)
class Engine:
    """Runs networks on one device.

    Attributes:
        device: Where they run.
        plain: Whether torch alone does the work, in the caller's thread. The network may then be in training.
        notes: What a model that runs here must put on every exam.
    """

    device: torch.device
    plain: bool = False
    notes: tuple[Note, ...] = ()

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
        if self._is_cpu:
            return in_threads("cpu", core_count(), function, items)
        return in_threads("gpu", 1, partial(self._on_gpu, function), items)

    def run(self, forward: Forward, batch: Tensor) -> list[Maps]:
        """Compute a list of maps from a batch, by the fast path where it applies."""
        return forward(self.compactor(batch)(batch))

    def batches(self, pictures: Sequence[Tensor]) -> list[Tensor]:
        """From pictures of one shape, (1, channel, row, column). On a CPU, batches would only take memory."""
        if self._is_cpu:
            return list(pictures)
        return [torch.cat([picture.to(self.device) for picture in pictures])]

    def compactor(self, batch: Tensor) -> Callable[[Maps], Maps]:
        """What turns this batch, or maps made from it, into the form that is quickest to go on from."""
        if self.plain or not self._is_cpu or batch.numel() < _FEWEST_PIXELS_TO_COMPACT:
            return lambda maps: maps
        from mammocast.nn.inference.fast.maps import CompactMaps

        return lambda maps: CompactMaps.of(maps) if isinstance(maps, Tensor) else maps

    def _on_gpu[T, R](self, function: Callable[[T], R], item: T) -> R:
        with torch.cuda.device(self.device):
            return function(item)

    @property
    def _is_cpu(self) -> bool:
        return self.device.type == "cpu"


def dense(maps: Maps) -> Tensor:
    return maps if isinstance(maps, Tensor) else maps.dense()
