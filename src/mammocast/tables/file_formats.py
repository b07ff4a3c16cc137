"""Reading text files, workbooks and Parquet files into rows of text."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import charset_normalizer

from mammocast.tables.errors import MAX_TABLE_BYTES, OtherTableError, TableError, require_size_within_limits
from mammocast.tables.suffixes import WORKBOOK_SUFFIXES

if TYPE_CHECKING:
    import polars as pl

# Each row with its number, counted as an editor or a spreadsheet does.
Rows = Iterable[tuple[int, Sequence[str]]]

_SEPARATORS = ",;\t|"
# In a workbook's XML, a cell that is not empty.
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
# fastexcel rounds a number to this many decimals when it turns it into text.
_DECIMALS_IN_TEXT = 9


class Layout(NamedTuple):
    """One way to see a file as rows: a sheet of a workbook, or a text file split at one separator."""

    separator: str
    rows: Callable[[], Rows]


def layouts(path: Path) -> list[Layout]:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return [Layout("", partial(enumerate, sheet, 1)) for sheet in _sheets(path)]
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


def read_parquet(path: Path) -> "pl.DataFrame":
    import polars as pl

    with _damage_as_error(path):
        unread = pl.scan_parquet(path, glob=False)
        rows = unread.select(pl.len()).collect().item()
        require_size_within_limits(path, rows, len(unread.collect_schema()))
        return unread.collect()


def _sheets(path: Path) -> list[list[tuple[str, ...]]]:
    import fastexcel

    with _damage_as_error(path):
        if zipfile.is_zipfile(path):
            _require_small_workbook(path)
        book = fastexcel.read_excel(path)
        return [_sheet_rows(book, name) for name in book.sheet_names]


def _sheet_rows(book: Any, name: str) -> list[tuple[str, ...]]:
    """The sheet is read as numbers too, so that a score of 1e-12 does not become 0."""
    texts, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )

    def unrounded(text: str | None, number: float | None) -> str:
        is_rounded = number is not None and round(number, _DECIMALS_IN_TEXT) != number
        return f"{number:.15g}" if is_rounded and re.fullmatch(r"-?\d+(\.\d+)?", text or "") else text or ""

    return [tuple(map(unrounded, *row)) for row in zip(texts.iter_rows(), numbers.iter_rows(), strict=True)]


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


def _require_small_workbook(path: Path) -> None:
    """One stray cell in a sheet's far corner would have the reader lay out all 17 billion."""
    with zipfile.ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > MAX_TABLE_BYTES:
            raise TableError(f"{path} unpacks to over {MAX_TABLE_BYTES // 2**30} GiB. Save it as CSV.")
        for name in (name for name in book.namelist() if "worksheets/" in name):
            last_rows = {cell[1]: cell[2] for cell in _FILLED_CELL.finditer(book.read(name))}
            columns = (reduce(lambda left, letter: 26 * left + letter - 64, name, 0) for name in last_rows)
            rows = max(map(int, last_rows.values()), default=0)
            require_size_within_limits(path, rows, max(columns, default=0))
