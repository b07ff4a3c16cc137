"""Tables of scores: ours, Mirai's prediction file, or any model's."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from mammocast.cohort.birads import birads_categories, most_suspicious
from mammocast.cohort.outcomes import OUTCOME_COLUMNS, JoinRules, find_column
from mammocast.tables.cells import is_missing, numbers
from mammocast.tables.links import Numbers
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.table import Table, column_key

# A model's columns by the year that each predicts.
ScoreColumns = dict[int, str]
NO_YEAR = 0
OWN_MODEL = ""
BREAST_COLUMNS = {"L": "left_score", "R": "right_score"}

_MIRAI_ID = "patient_exam_id"
_NOT_SCORES = (
    _MIRAI_ID,
    "notes",
    "note_codes",
    "models",
    "views_scored",
    "marked_side",
    "marked_quadrant",
    *BREAST_COLUMNS.values(),
)
_YEARLY_RISK = re.compile(r"(?:(.+?)_)?(?:risk_?([1-5])_?y(?:ears?|r)?|([1-5])_?y(?:ears?|r)?_?risk)")
_SCORE = re.compile(r"(?:detection_?|(.+)_)?score")
_PERCENT = re.compile(r"%|(?<![a-z])(pct|percent)(?![a-z])", re.I)


def read_scores(path: Path, rules: JoinRules, also: Sequence[str] = ()) -> Table:
    # Score columns keep the file's spelling, which may show a percent sign, unless they are mapped.
    mapped = [
        name for name in rules.dialect.columns if _YEARLY_RISK.fullmatch(name) or _SCORE.fullmatch(name)
    ]
    table = rules.read(path, (*_NOT_SCORES, *OUTCOME_COLUMNS, *mapped, *also))
    if _MIRAI_ID not in table or "exam_id" in table:
        return table

    def split(cell: str) -> list[str]:
        if cell.count("\t") != 1:
            raise ValueError("expected the patient, a tab and the exam, as Mirai writes them")
        return [part.strip() for part in cell.split("\t")]

    patients, exams = zip(*table.parse(_MIRAI_ID, split, required=True), strict=True)
    return replace(table, columns=table.columns | {"patient_id": list(patients), "exam_id": list(exams)})


def other_columns(table: Table) -> list[str]:
    """Those that could be scores."""
    return [name for name in table.columns if name not in (*IDENTITY_COLUMNS, *OUTCOME_COLUMNS, *_NOT_SCORES)]


def recognised_scores(table: Table, *, yearly: bool) -> dict[str, ScoreColumns]:
    """By model: `risk_5y` and `score` are the table's own, and `tc_risk_5y` and `tc_score` are "tc"."""
    models: dict[str, ScoreColumns] = defaultdict(dict)
    for column in other_columns(table):
        words = re.sub(r"[\W_]+", "_", _PERCENT.sub("", column)).strip("_").casefold()
        if match := (_YEARLY_RISK if yearly else _SCORE).fullmatch(words):
            year = int(match[2] or match[3]) if yearly else NO_YEAR
            if (twin := models[match[1] or OWN_MODEL].setdefault(year, column)) != column:
                raise table.error(0, f"the columns {twin} and {column} mean the same. Rename or remove one.")
    return dict(sorted(models.items(), key=lambda item: item[0] != OWN_MODEL))


def matching_columns(table: Table, pattern: str) -> list[str]:
    """A column's name, or a pattern such as `AI_*`."""
    if "*" in pattern:
        return [name for name in other_columns(table) if fnmatchcase(name.casefold(), pattern.casefold())]
    return list(filter(None, [find_column(table, pattern)]))


def is_in_percent(column: str) -> bool:
    return bool(_PERCENT.search(column))


def is_birads(column: str) -> bool:
    return "birads" in column_key(column)


def birads_ranks(categories: Sequence[int | None]) -> Numbers:
    """1 to 7 by suspicion, so that a recall (0) ranks between 3 and 4."""
    ranks = {one: sum(most_suspicious((one, other)) == one for other in range(7)) for one in range(7)}
    return np.array([np.nan if one is None else ranks[one] for one in categories], float)


def score_values(table: Table, column: str) -> Numbers:
    """One for each row, NaN where it is empty."""
    if is_birads(column):
        return birads_ranks(birads_categories(table, column))
    cells = table.text(column)
    if any(cell.endswith("%") for cell in cells):
        for row, cell in enumerate(cells):
            if cell.strip("0.,") and not cell.endswith("%") and not is_missing(cell):
                raise table.error(row, f"{column} is {cell!r}, but other rows have a % sign. Use one scale.")
    return np.array(numbers(table, column), float)
