"""Compiling loops with Numba, on machines that can keep the result and on those that cannot."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

from mammocast.files import short_hash


def compiled[Loop: Callable[..., Any]](loop: Loop, **options: bool) -> Loop:
    """Compile on first use. The result is kept in NUMBA_CACHE_DIR, the package's folder or the home.

    If none of those can be written to, each run compiles again. A shared temporary folder will not do,
    since other users could plant code in it.
    """
    # Numba notices a change to the loop's own file, but not to what it calls in the files beside it.
    loop.__qualname__ += f"_{_hash_of_sources(Path(loop.__code__.co_filename).parent)}"
    try:
        return njit(cache=True, **options)(loop)
    except RuntimeError:
        return njit(**options)(loop)


@cache
def _hash_of_sources(folder: Path) -> str:
    return short_hash(*(path.read_bytes() for path in sorted(folder.glob("*.py"))))[:8]
