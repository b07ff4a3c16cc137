"""Why a table cannot be read, and the limits on its size."""

from pathlib import Path

from mammocast.errors import MammocastError, option

MAX_TABLE_BYTES = 2 * 2**30
MAX_CELLS, MAX_COLUMNS = 200_000_000, 16_384


class TableError(MammocastError):
    """A table that cannot be read without guessing."""


class OtherTableError(TableError):
    """A file that has few or none of the columns asked for, and so may be meant for something else."""


def column_mapping(ours: str, theirs: str = "Your Column") -> str:
    """How the caller would say that her column `theirs` is our column `ours`, for a message."""
    flag = f'--column {ours}="{theirs}"'
    return flag if option("dialect", flag) == flag else f'`Dialect(columns={{"{ours}": "{theirs}"}})`'


def require_size_within_limits(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise TableError(
            f"{path} reaches to row {rows:,} and column {columns:,}, over the limits of {MAX_COLUMNS:,} "
            f"columns and {MAX_CELLS:,} cells. Remove stray cells or columns that are not needed."
        )
