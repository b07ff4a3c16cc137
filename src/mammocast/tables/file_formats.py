"""Reading text files, workbooks and Parquet files into rows of text."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import charset_normalizer

from mammocast.tables.errors import OtherTableError, TableError, require_size_within_limits
from mammocast.tables.suffixes import WORKBOOK_SUFFIXES
from mammocast.tables.workbooks import read_sheets

if TYPE_CHECKING:
    import polars as pl

# Each row with its number, counted as an editor or a spreadsheet does.
Rows = Iterable[tuple[int, Sequence[str]]]

_SEPARATORS = ",;\t|"


class Layout(NamedTuple):
    """One way to see a file as rows: a sheet of a workbook, or a text file split at one separator."""

    separator: str
    rows: Callable[[], Rows]


def layouts(path: Path) -> list[Layout]:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        with _damage_as_error(path):
            return [Layout("", partial(enumerate, sheet, 1)) for sheet in read_sheets(path)]
    decoded = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise OtherTableError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    content = str(decoded).lstrip("\ufeff").encode() + b"\n\n"  # a StringIO takes four bytes a character

    def rows(separator: str) -> Iterator[tuple[int, list[str]]]:
        lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for cells in reader:
            yield reader.line_num, cells
        if cells and separator in cells[-1]:  # the last, empty line was swallowed, and other rows with it
            raise csv.Error("a quotation mark is never closed")

    return [Layout(separator, partial(rows, separator)) for separator in _SEPARATORS]


def read_parquet(path: Path) -> pl.DataFrame:
    import polars as pl

    with _damage_as_error(path):
        unread = pl.scan_parquet(path, glob=False)
        rows = unread.select(pl.len()).collect().item()
        require_size_within_limits(path, rows, len(unread.collect_schema()))
        return unread.collect()


@contextmanager
def _damage_as_error(path: Path) -> Iterator[None]:
    import polars as pl

    try:
        yield
    except TableError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # a damaged file raises every kind
        cause = str(error).partition("\n")[0][:200]
        raise TableError(f"{path} cannot be read ({cause}). Save it again.") from None
