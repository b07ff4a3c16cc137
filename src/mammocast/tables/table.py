"""Reading a user's table (CSV, TSV, Excel, Parquet or a data frame) as text, wherever its header stands."""

import csv
import difflib
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import Any, Literal, overload

from mammocast.files import unguard_text
from mammocast.tables.errors import MAX_TABLE_BYTES, column_mapping, require_size_within_limits
from mammocast.tables.errors import OtherTableError as OtherTableError
from mammocast.tables.errors import TableError as TableError
from mammocast.tables.file_formats import Rows, layouts, read_parquet
from mammocast.tables.frames_in import frame_columns
from mammocast.tables.source import TableSource, is_frame, path_of
from mammocast.tables.suffixes import PARQUET_SUFFIX

_MAX_ROWS_ABOVE_HEADER = 30
_TOTALS = {"total", "totals", "grandtotal", "sum"}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}  # as East Asian keyboards type


def column_key(name: str) -> str:
    """The spelling by which columns are compared: "Patient ID" and "PatientID" are `patient_id`."""
    return re.sub(r"[\W_]+", "", name).casefold()


@dataclass(frozen=True)
class Table:
    """Cells as stripped text, so that `007` stays `007`.

    Columns that the reader was told of have those names; others keep the file's spelling.
    `row_numbers` are for messages. They count as an editor or spreadsheet does, or from 0 in a data frame.
    A data frame is not `is_file`, and its `path` is only a name for messages.
    """

    path: Path
    columns: dict[str, list[str]]
    row_numbers: list[int]
    separator: str = ""
    is_file: bool = True

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def beside(self, name: str) -> Path | None:
        """The file of this name in the table's folder, if there is one. A data frame has no folder."""
        path = self.path.with_name(name)
        return path if self.is_file and path.is_file() else None

    def error(self, index: int, problem: str) -> TableError:
        return TableError(f"{self.path}, row {self.row_numbers[index]}: {problem}")

    def text(self, column: str, *, required: bool = False) -> list[str]:
        """An absent column is all empty."""
        cells = self.columns.get(column, [""] * len(self))
        if required and "" in cells:
            raise self.error(cells.index(""), f"{column} is empty. Fill it in, or remove the row.")
        return cells

    @overload
    def parse[T](
        self, column: str, parser: Callable[[str], T | None], *, required: Literal[True]
    ) -> list[T]: ...
    @overload
    def parse[T](
        self, column: str, parser: Callable[[str], T], *, required: bool = False
    ) -> list[T | None]: ...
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
    source: TableSource,
    required: Collection[str],
    optional: Collection[str] = (),
    renames: Mapping[str, str] | None = None,
    *,
    keep_others: bool = True,
    name: str = "",
) -> Table:
    """Read a file or a data frame. In a file, the header is the row that best matches the columns named.

    `renames` maps our names to the user's, with "|" between several. `name`, such as "outcomes", stands for a
    data frame in messages. Titles above the header, empty rows, repeats of the header and a last row of
    totals are passed over.
    """
    wanted = _WantedColumns(required, optional, renames or {}, keep_others)
    if (path := path_of(source)) is None:
        if not is_frame(source):
            raise TableError(
                f"Expected a table's path or a pandas or polars data frame, but got {type(source).__name__}."
            )
        label = Path(" ".join(filter(None, ("the", name, "data frame"))))
        return _read_frame(source, label, wanted, is_file=False)
    if not path.is_file():
        raise TableError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise TableError(f"{path} is larger than the limit of {MAX_TABLE_BYTES // 2**30} GiB. Split it.")
    if path.suffix.lower() == PARQUET_SUFFIX:
        return _read_frame(read_parquet(path), path, wanted, is_file=True)
    try:
        return _read_rows(path, wanted)
    except csv.Error as error:
        raise TableError(f"{path} cannot be read as a table ({error}). Check its quotation marks.") from None


class _WantedColumns:
    """The columns that the caller named, under every spelling that a header may use for them."""

    def __init__(
        self, required: Collection[str], optional: Collection[str], renames: Mapping[str, str], keep: bool
    ) -> None:
        self._required, self._keeps_others = required, keep
        self._ours = ours = {column_key(name): name for name in (*required, *optional)}
        for name, theirs in renames.items():
            if column_key(name) in ours:
                ours |= dict.fromkeys(map(column_key, (theirs, *theirs.split("|"))), ours[column_key(name)])

    def count_in(self, cells: Sequence[str]) -> int:
        return len({self._ours[key] for key in map(column_key, cells) if key in self._ours})

    def names(self, path: Path, header: Sequence[str]) -> list[str]:
        """Our name for each column of the header. A column that is not to be read has an empty name."""
        require_size_within_limits(path, 1, len(header))
        names, required = [self._ours.get(column_key(cell), cell.strip()) for cell in header], self._required
        for missing in (name for name in required if name not in names):
            near = difflib.get_close_matches(
                missing, [name for name in names if name not in required], 1, 0.5
            )
            is_mostly_there = 2 * len(set(required) & set(names)) > len(required)
            raise (TableError if is_mostly_there else OtherTableError)(
                f"{path} has no column {missing}. Its columns are: {', '.join(names)[:300]}. "
                f"Rename one, or map it with {column_mapping(missing, *near)}."
            )
        for name, count in Counter(names).items():
            if name and count > 1:
                raise TableError(f"{path} has two columns that both mean {name}. Remove or rename one.")
        return [name if self._keeps_others or name in self._ours.values() else "" for name in names]


def _read_frame(frame: object, path: Path, wanted: _WantedColumns, *, is_file: bool) -> Table:
    typed, height = frame_columns(frame)
    require_size_within_limits(path, height, len(typed))
    names = wanted.names(path, [name for name, _ in typed])
    columns = {name: cells() for name, (_, cells) in zip(names, typed, strict=True) if name}
    filled = [any(row) for row in zip(*columns.values(), strict=True)]
    if not any(filled):
        raise TableError(f"{path} has no rows.")
    if not all(filled):
        columns = {name: list(compress(cells, filled)) for name, cells in columns.items()}
    return Table(path, columns, list(compress(range(height), filled)), is_file=is_file)


def _read_rows(path: Path, wanted: _WantedColumns) -> Table:
    candidates = layouts(path)
    headers = [
        (wanted.count_in(cells), -position, -number, cells)
        for position, layout in enumerate(candidates)
        for number, cells in islice(layout.rows(), _MAX_ROWS_ABOVE_HEADER)
        if any(cells)
    ]
    if not headers:
        raise OtherTableError(f"{path} is empty.")
    best, position, header_number, header = max(headers, key=lambda found: found[:3])
    separator, rows = candidates[-position]
    if best and not separator and len({found[1] for found in headers if found[0] == best}) > 1:
        raise TableError(f"{path} has several sheets with these columns. Save the one you mean alone.")
    names = wanted.names(path, header)
    body = ((number, cells) for number, cells in rows() if number > -header_number and cells != header)
    return _collect(path, names, body, separator)


def _collect(path: Path, names: list[str], body: Rows, separator: str) -> Table:
    columns: dict[int, list[str]] = {position: [] for position, name in enumerate(names) if name}
    row_numbers = []
    first_of_width: dict[int, int] = {}
    shared: dict[str, str] = {}  # most cells repeat, so a large table needs far fewer strings than cells

    def too_wide(number: int, width: int) -> TableError:
        return TableError(
            f"{path}, row {number}: {width} cells under a header of {len(names)}. "
            f"Put quotation marks round values that contain {separator!r}."
        )

    for number, cells in body:
        if not "".join(cells).strip():
            continue
        if "".join(cells[len(names) :]).strip():
            raise too_wide(number, len(cells))
        first_of_width.setdefault(max(len(cells), len(names)), number)
        row_numbers.append(number)
        require_size_within_limits(path, len(row_numbers), len(columns))
        for position, column in columns.items():
            cell = cells[position] if position < len(cells) else ""
            if (clean := shared.get(cell)) is None:
                clean = shared[cell] = unguard_text(cell.strip())
            column.append(clean)
    # A bare 12,5 moves the rest of its row one column on, even where the cell that falls off is empty.
    if separator == "," and len(first_of_width) > 1:
        raise too_wide(first_of_width[max(first_of_width)], max(first_of_width))
    if row_numbers and _ends_with_totals(columns.values()):
        row_numbers.pop()
        for column in columns.values():
            column.pop()
    if not row_numbers:
        raise TableError(f"{path} has a header but no rows.")
    named = {names[position]: cells for position, cells in columns.items()}
    return Table(path, named, row_numbers, separator)


def _ends_with_totals(columns: Collection[list[str]]) -> bool:
    """Whether the last row only sums the others. A patient may be called Sum, so the word is not enough.

    The row must also leave a cell empty that every other row fills, and hold nothing else but numbers.
    """
    label, *others = [column[-1] for column in columns if column[-1]] or [""]
    return (
        column_key(label) in _TOTALS
        and any(not column[-1] and all(column[:-1]) for column in columns)
        and all(re.fullmatch(r"-?[\d\s.,']+%?", cell) for cell in others)
    )
