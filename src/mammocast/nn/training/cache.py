"""What training works out once for each image, and keeps on disk."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mammocast.files import atomic_path


def file_stamp(path: Path) -> tuple[int, int] | None:
    """The file's size and modification time, which change when its content does."""
    if not path.exists():
        return None
    facts = path.stat()
    return facts.st_size, facts.st_mtime_ns


def save_array(path: Path, array: NDArray[np.generic]) -> None:
    with atomic_path(path) as draft:
        np.save(draft, array)
