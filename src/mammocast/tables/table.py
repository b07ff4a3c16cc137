"""Reading a user's table (CSV, TSV, Excel, Parquet) as text, wherever its header stands."""

import csv
import difflib
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

import charset_normalizer

from mammocast.errors import MammocastError
from mammocast.files import unguard_text
from mammocast.tables.suffixes import PARQUET_SUFFIX, WORKBOOK_SUFFIXES

T = TypeVar("T")
Rows = Iterable[tuple[int, Sequence[str]]]

MAX_TABLE_BYTES = 2 * 2**30
MAX_CELLS, MAX_COLUMNS = 200_000_000, 16_384
_MAX_ROWS_ABOVE_HEADER = 30
# In a workbook's XML, a cell that is not empty.
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_TOTALS = {"total", "totals", "grandtotal", "sum"}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}  # as East Asian keyboards type
_SEPARATORS = ",;\t|"


class TableError(MammocastError):
    """A table that cannot be read without guessing."""


class OtherTableError(TableError):
    """A file that has few or none of the columns asked for, and so may be meant for something else."""


def column_key(name: str) -> str:
    """The spelling by which columns are compared: "Patient ID" and "PatientID" are `patient_id`."""
    return re.sub(r"[\W_]+", "", name).casefold()


@dataclass(frozen=True)
class Table:
    """Cells as stripped text, so that `007` stays `007`.

    Columns that the reader was told of have those names; others keep the file's spelling.
    `row_numbers` count as an editor or spreadsheet does, for messages.
    """

    path: Path
    columns: dict[str, list[str]]
    row_numbers: list[int]
    separator: str = ""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def error(self, index: int, problem: str) -> TableError:
        return TableError(f"{self.path}, row {self.row_numbers[index]}: {problem}")

    def text(self, column: str, *, required: bool = False) -> list[str]:
        """An absent column is all empty."""
        cells = self.columns.get(column, [""] * len(self))
        if required and "" in cells:
            raise self.error(cells.index(""), f"{column} is empty. Fill it in, or remove the row.")
        return cells

    @overload
    def parse(
        self, column: str, parser: Callable[[str], T | None], *, required: Literal[True]
    ) -> list[T]: ...
    @overload
    def parse(self, column: str, parser: Callable[[str], T], *, required: bool = False) -> list[T | None]: ...
    def parse(self, column: str, parser: Callable[[str], Any], *, required: bool = False) -> list[Any]:
        """Parse each distinct cell once. The parser's ValueError says what it expected."""
        cells = self.text(column, required=required)
        parsed: dict[str, Any] = {"": None}
        for cell in dict.fromkeys(cells):
            try:
                if cell:
                    parsed[cell] = parser(cell.translate(_FULL_WIDTH))
                    if required and parsed[cell] is None:
                        raise ValueError("a value is required")
            except ValueError as problem:
                raise self.error(cells.index(cell), f"{column} is {cell[:80]!r}: {problem}.") from None
        return [parsed[cell] for cell in cells]


def read_table(
    path: Path,
    required: Collection[str],
    optional: Collection[str] = (),
    renames: Mapping[str, str] | None = None,
    *,
    keep_others: bool = True,
) -> Table:
    """Read the table whose header best matches the columns named.

    `renames` maps our names to the user's, with "|" between several. Titles above the header, empty rows,
    repeats of the header and a last row of totals are passed over.
    """
    if not path.is_file():
        raise TableError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise TableError(f"{path} is larger than the limit of {MAX_TABLE_BYTES // 2**30} GiB. Split it.")
    ours = {column_key(name): name for name in (*required, *optional)}
    for name, theirs in (renames or {}).items():
        if column_key(name) in ours:
            ours |= dict.fromkeys(map(column_key, (theirs, *theirs.split("|"))), ours[column_key(name)])

    def matches(cells: Sequence[str]) -> int:
        return len({ours[key] for key in map(column_key, cells) if key in ours})

    try:
        readings = _readings(path)
        headers = [
            (matches(cells), -position, -number, cells)
            for position, (_, rows) in enumerate(readings)
            for number, cells in islice(rows(), _MAX_ROWS_ABOVE_HEADER)
            if any(cells)
        ]
        if not headers:
            raise OtherTableError(f"{path} is empty.")
        best, position, header_number, header = max(headers, key=lambda found: found[:3])
        separator, rows = readings[-position]
        if best and not separator and len({found[1] for found in headers if found[0] == best}) > 1:
            raise TableError(f"{path} has several sheets with these columns. Save the one you mean alone.")
        _require_fit(path, 1, len(header))
        names = [ours.get(column_key(cell), cell.strip()) for cell in header]
        _check_header(path, names, required)
        if not keep_others:
            names = [name if name in ours.values() else "" for name in names]
        body = ((number, cells) for number, cells in rows() if number > -header_number and cells != header)
        return _collect(path, names, body, separator)
    except csv.Error as error:
        raise TableError(f"{path} cannot be read as a table ({error}). Check its quotation marks.") from None


def _readings(path: Path) -> list[tuple[str, Callable[[], Rows]]]:
    """The ways to see the file as numbered rows: one for each sheet, or for each separator."""
    if path.suffix.lower() in (*WORKBOOK_SUFFIXES, PARQUET_SUFFIX):
        return [("", lambda sheet=sheet: enumerate(sheet, 1)) for sheet in _sheets(path)]  # type: ignore[misc]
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

    return [(separator, lambda each=separator: rows(each)) for separator in _SEPARATORS]  # type: ignore[misc]


def _sheets(path: Path) -> list[list[list[str]]]:
    import fastexcel
    import polars as pl

    def as_text(frame: pl.DataFrame) -> list[list[str]]:
        return [list(row) for row in frame.select(pl.all().cast(pl.String).fill_null("")).iter_rows()]

    try:
        if path.suffix.lower() == PARQUET_SUFFIX:
            unread = pl.scan_parquet(path, glob=False)
            _require_fit(path, unread.select(pl.len()).collect().item(), len(unread.collect_schema()))
            frame = unread.collect()
            return [[frame.columns, *as_text(frame)]]
        if zipfile.is_zipfile(path):
            _require_small_workbook(path)
        book = fastexcel.read_excel(path)
        return [
            as_text(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars())
            for name in book.sheet_names
        ]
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
            columns = (reduce(lambda left, letter: 26 * left + letter - 64, one, 0) for one in last_rows)
            _require_fit(path, max(map(int, last_rows.values()), default=0), max(columns, default=0))


def _require_fit(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise TableError(
            f"{path} reaches to row {rows:,} and column {columns:,}, over the limits of {MAX_COLUMNS:,} "
            f"columns and {MAX_CELLS:,} cells. Remove stray cells or columns that are not needed."
        )


def _check_header(path: Path, names: list[str], required: Collection[str]) -> None:
    for name in required:
        if name not in names:
            near = difflib.get_close_matches(name, [name for name in names if name not in required], 1, 0.5)
            is_mostly_there = 2 * len(set(required) & set(names)) > len(required)
            raise (TableError if is_mostly_there else OtherTableError)(
                f"{path} has no column {name}. Its columns are: {', '.join(names)[:300]}. "
                f'Rename one, or map it with --column {name}="{near[0] if near else "Your Column"}".'
            )
    for name, count in Counter(names).items():
        if name and count > 1:
            raise TableError(f"{path} has two columns that both mean {name}. Remove or rename one.")


def _collect(path: Path, names: list[str], body: Rows, separator: str) -> Table:
    columns: dict[int, list[str]] = {position: [] for position, name in enumerate(names) if name}
    row_numbers = []
    shared: dict[str, str] = {}  # most cells repeat, so a large table needs far fewer strings than cells
    for number, cells in body:
        if not "".join(cells).strip():
            continue
        if "".join(cells[len(names) :]).strip():
            raise TableError(
                f"{path}, row {number}: {len(cells)} cells under a header of {len(names)}. "
                f"Put quotation marks round values that contain {separator!r}."
            )
        row_numbers.append(number)
        _require_fit(path, len(row_numbers), len(columns))
        for position, column in columns.items():
            cell = cells[position] if position < len(cells) else ""
            if (clean := shared.get(cell)) is None:
                clean = shared[cell] = unguard_text(cell.strip())
            column.append(clean)
    last_row = (column[-1] for column in columns.values() if row_numbers)
    if column_key(next(filter(None, last_row), "")) in _TOTALS:
        row_numbers.pop()
        for column in columns.values():
            column.pop()
    if not row_numbers:
        raise TableError(f"{path} has a header but no rows.")
    named = {names[position]: cells for position, cells in columns.items()}
    return Table(path, named, row_numbers, separator)
