"""Replaying a network's kernels as a CUDA graph. Launching them from Python takes longer than most run."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

# A graph keeps its memory, so no more are recorded once this process holds this share of the GPU's.
_MOST_MEMORY_SHARE = 0.25


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Tensor
    outputs: list[Tensor]


@dataclass
class _Recordings:
    """A network's graphs. They share working memory, which is safe since one thread runs them in turn."""

    pool: Any = field(default_factory=torch.cuda.graph_pool_handle)
    by_call: dict[Hashable, _Recording | None] = field(default_factory=dict)


_of_network: WeakKeyDictionary[nn.Module, _Recordings] = WeakKeyDictionary()


@torch.inference_mode()
def replayed(function: Callable[[Tensor], list[Tensor]], network: nn.Module, batch: Tensor) -> list[Tensor]:
    """Call `function`, which must be the same for every call with this network, and use only the GPU.

    A shape's first call runs plainly, and so compiles and chooses its kernels. Its second is recorded.
    """
    recordings = _of_network.setdefault(network, _Recordings())
    if (call := (batch.shape, batch.device)) not in recordings.by_call:
        recordings.by_call[call] = None
        return function(batch)
    if not (recording := recordings.by_call[call]):
        memory = torch.cuda.get_device_properties(batch.device).total_memory
        if torch.cuda.memory_reserved(batch.device) > _MOST_MEMORY_SHARE * memory:
            return function(batch)
        recording = recordings.by_call[call] = _recorded(function, batch.clone(), recordings.pool)
    recording.batch.copy_(batch)
    recording.graph.replay()
    return [output.clone() for output in recording.outputs]  # the next replay overwrites them


def _recorded(function: Callable[[Tensor], list[Tensor]], batch: Tensor, pool: Any) -> _Recording:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(_recording_stream(batch.device)):
        # Other threads go on using the GPU meanwhile.
        graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            outputs = function(batch)
        finally:
            graph.capture_end()
    return _Recording(graph, batch, outputs)


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream cannot be recorded, and memory is reused only within one stream."""
    return torch.cuda.Stream(device)
