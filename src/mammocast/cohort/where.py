"""Which cells a user means when she keeps only the rows with some value."""

import re

from mammocast.cohort.birads import birads_category
from mammocast.tables.table import Table, column_key


def cells_meant(table: Table, column: str, wanted: str) -> set[str]:
    """The column's cells that equal `wanted`, or else one of the values between its commas.

    Letter case does not matter, 2.0 is 2, and BI-RADS 4 includes 4a.
    """
    is_birads = "birads" in column_key(column)

    def plain(text: str) -> str:
        text = re.sub(r"^(\d+)\.0+$", r"\1", text.strip().casefold())
        return {"true": "1", "false": "0"}.get(text, text)

    cells = set(table.text(column))
    if exact := {cell for cell in cells if plain(cell) == plain(wanted) and not is_birads}:
        return exact
    values = set(map(plain, wanted.split(",")))
    return {
        cell
        for cell in cells
        if plain(cell) in values or (is_birads and str(birads_category(cell)) in values)
    }
