"""Working memory that is used again, since getting fresh pages takes longer than filling them."""

import ctypes
import math
import weakref
from collections import deque

import numpy as np

from mammocast.nn.inference.cores import core_count
from mammocast.nn.inference.fast.loops import Floats

CACHE_LINE_FLOATS = 16
# The C library reuses smaller blocks itself.
_SMALLEST_KEPT_FLOATS = 2**17
_MOST_IDLE_FLOATS_A_CORE = 2**25
_MOST_OVERSIZE = 4
# So that the next picture's maps fit too, although they are a little larger.
_HEADROOM = 1.25

# A deque needs no lock, which the finaliser could meet in the hands of its own thread.
_idle: deque[Floats] = deque()


def aligned(*shape: int) -> Floats:
    """Uninitialised floats that start on a line of the cache. Unlike torch, NumPy asks for huge pages."""
    size = math.prod(shape)
    room = np.empty(size + CACHE_LINE_FLOATS, np.float32)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room)) // room.itemsize % CACHE_LINE_FLOATS
    return room[start : start + size].reshape(shape)


def borrowed(*shape: int) -> Floats:
    """Like `aligned`, but the memory is kept for another call once no array refers to it."""
    if (size := math.prod(shape)) < _SMALLEST_KEPT_FLOATS:
        return aligned(*shape)
    blocks = _take_idle()
    fitting = [at for at, block in enumerate(blocks) if size <= len(block) <= _MOST_OVERSIZE * size]
    best = min(fitting, key=lambda at: len(blocks[at]), default=None)
    block = aligned(int(_HEADROOM * size)) if best is None else blocks.pop(best)
    _idle.extend(blocks)
    # Through a buffer, so that every view of the loan keeps the loan alive and not only the block.
    loan = np.frombuffer(block.data, np.float32, size)
    weakref.finalize(loan, _give_back, block).atexit = False
    return loan.reshape(shape)


def _give_back(block: Floats) -> None:
    """Beyond the limit, the blocks that have been idle for longest go back to the system."""
    blocks = [*_take_idle(), block]
    while sum(map(len, blocks)) > _MOST_IDLE_FLOATS_A_CORE * core_count():
        del blocks[0]
    _idle.extend(blocks)


def _take_idle() -> list[Floats]:
    blocks = []
    try:
        while True:
            blocks.append(_idle.popleft())
    except IndexError:
        return blocks
