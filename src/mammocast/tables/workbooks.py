"""Reading a workbook's sheets as rows of text, with the values that its user sees in them."""

import io
import re
import zipfile
from functools import reduce
from pathlib import Path
from typing import Any

from mammocast.tables.errors import MAX_TABLE_BYTES, TableError, require_size_within_limits

# In a sheet's XML: a cell that is not empty, by its column and row, and the rest of such a cell.
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_REST_OF_CELL = re.compile(rb"[^>]*>.*?</c>", re.DOTALL)
_MERGED_RANGE = re.compile(rb'<mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_ERROR_TYPE = re.compile(rb'(<c [^>]*\bt=)"e"')
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'(<c r="\w+")(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_UNREAD_IN_OPEN_DOCUMENT = re.compile(rb'value-type="error"|number-rows-spanned="(?!1")')
# fastexcel rounds a number to this many decimals when it turns it into text.
_DECIMALS_IN_TEXT = 9


def read_sheets(path: Path) -> list[list[tuple[str, ...]]]:
    import fastexcel

    book = fastexcel.read_excel(_as_shown(path) if zipfile.is_zipfile(path) else path)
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

    return [
        tuple(map(unrounded, *row, strict=True))
        for row in zip(texts.iter_rows(), numbers.iter_rows(), strict=True)
    ]


def _as_shown(path: Path) -> bytes:
    """A copy of the workbook in which failed formulas and merged cells have values.

    fastexcel reads both as empty, and an empty date of diagnosis means that there was no cancer.
    """
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        if sum(part.file_size for part in book.infolist()) > MAX_TABLE_BYTES:
            raise TableError(f"{path} unpacks to over {MAX_TABLE_BYTES // 2**30} GiB. Save it as CSV.")
        for name in dict.fromkeys(book.namelist()):
            part = book.read(name)
            if name == "content.xml" and _UNREAD_IN_OPEN_DOCUMENT.search(part):
                raise TableError(f"{path} has failed formulas or merged rows. Save it as an .xlsx workbook.")
            if "worksheets/" in name and name.endswith(".xml"):
                part = _with_errors_as_text(_with_merged_rows_filled(path, part))
            copy.writestr(name, part)
    return content.getvalue()


def _with_errors_as_text(sheet: bytes) -> bytes:
    """Programs that write formulas leave them without a value until a spreadsheet has opened the file."""
    sheet = _FORMULA_WITHOUT_VALUE.sub(rb'\1 t="str"><v>#UNCALCULATED!</v></c>', sheet)
    return _ERROR_TYPE.sub(rb'\1"str"', sheet)


def _with_merged_rows_filled(path: Path, sheet: bytes) -> bytes:
    """Copy each cell that spans several rows into all of them, in a sheet that is within the limits."""
    spans = {(column, first): int(last) for column, first, last in _MERGED_RANGE.findall(sheet)}
    last_rows, merged = {}, []
    for cell in _FILLED_CELL.finditer(sheet):
        last_rows[cell[1]] = cell[2]
        if cell.groups() in spans:
            merged.append(cell)
    # One stray cell in a sheet's far corner would have the reader lay out all 17 billion.
    rows = max(map(int, last_rows.values()), default=0)
    columns = (reduce(lambda left, letter: 26 * left + letter - 64, name, 0) for name in last_rows)
    require_size_within_limits(path, rows, max(columns, default=0))

    copies, size = [], len(sheet)
    for cell in merged:
        rest = _REST_OF_CELL.match(sheet, cell.end(2))
        below = range(int(cell[2]) + 1, min(spans[cell[1], cell[2]], rows) + 1)
        if rest and (size := size + len(below) * len(rest[0])) > MAX_TABLE_BYTES:
            raise TableError(f"{path} has too many merged cells. Save it as CSV.")
        copies += [b'<row r="%d"><c r="%s%d%s</row>' % (row, cell[1], row, rest[0]) for row in below if rest]
    return sheet.replace(b"</sheetData>", b"".join(copies) + b"</sheetData>")
