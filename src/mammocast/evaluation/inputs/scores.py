"""Tables of scores: ours, Mirai's prediction file, or any model's."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from mammocast.cohort.birads import birads_categories, most_suspicious
from mammocast.cohort.outcomes import OUTCOME_COLUMNS, JoinRules, find_column
from mammocast.cohort.risk_factors import DENSITIES
from mammocast.exams.results import Equipment
from mammocast.models.tasks import RISK_COLUMNS, TASKS, Task
from mammocast.tables.cells import choices, flags, is_missing, numbers
from mammocast.tables.links import Numbers
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.source import TableSource
from mammocast.tables.table import Table, column_key

# A model's columns by the year that each predicts.
ScoreColumns = dict[int, str]
NO_YEAR = 0
OWN_MODEL = ""
BREAST_COLUMNS = {"L": "left_score", "R": "right_score"}

_MIRAI_ID = "patient_exam_id"
# A further model has these columns too, each ending in its name.
_BESIDE_A_SCORE = (
    *BREAST_COLUMNS.values(),
    *(task.flag_column for task in TASKS.values()),
    *("marked_side", "marked_quadrant"),
)
_NOT_SCORES = (
    *(_MIRAI_ID, "study_uids", "notes", "note_codes", "models", "views_scored", "age_years"),
    *Equipment._fields,
    *_BESIDE_A_SCORE,
)
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false"}
DENSITY_GRADES = {
    **DENSITIES,
    **dict.fromkeys(("fatty", "almost entirely fatty"), 1),
    **dict.fromkeys(("scattered", "scattered fibroglandular"), 2),
    **dict.fromkeys(("heterogeneous", "heterogeneously dense"), 3),
    **dict.fromkeys(("extreme", "extremely dense"), 4),
}
_YEARLY_RISK = re.compile(r"(?:(.+?)_)?(?:risk_?([1-5])_?y(?:ears?|r)?|([1-5])_?y(?:ears?|r)?_?risk)")
_SCORE = re.compile(r"(?:detection_?|(.+)_)?score")
_PERCENT = re.compile(r"%|(?<![a-z])(pct|percent)(?![a-z])", re.I)


def read_scores(source: TableSource, rules: JoinRules, also: Sequence[str], name: str) -> Table:
    # Score columns keep the file's spelling, which may show a percent sign, unless they are mapped.
    mapped = [
        ours for ours in rules.dialect.columns if _YEARLY_RISK.fullmatch(ours) or _SCORE.fullmatch(ours)
    ]
    table = rules.read(source, (*_NOT_SCORES, *OUTCOME_COLUMNS, *mapped, *also), name)
    if _MIRAI_ID not in table or "exam_id" in table:
        return table

    def split(cell: str) -> list[str]:
        if cell.count("\t") != 1:
            raise ValueError("expected the patient, a tab and the exam, as Mirai writes them")
        return [part.strip() for part in cell.split("\t")]

    patients, exams = zip(*table.parse(_MIRAI_ID, split, required=True), strict=True)
    return replace(table, columns=table.columns | {"patient_id": list(patients), "exam_id": list(exams)})


def other_columns(table: Table) -> list[str]:
    """The columns that could be scores."""
    known, prefixes = (
        {*IDENTITY_COLUMNS, *OUTCOME_COLUMNS, *_NOT_SCORES},
        tuple(f"{name}_" for name in _BESIDE_A_SCORE),
    )
    return [name for name in table.columns if name not in known and not name.startswith(prefixes)]


def further_suffixes(table: Table, task: Task, recorded: Collection[str] = ()) -> list[str]:
    """The endings of the columns of a run's further models, such as "_gmic" in `detection_score_gmic`.

    The table or the run's record must show that the ending is a model's, since "_lower" would not be.
    """
    first, *beside = (*TASKS[task].columns, TASKS[task].flag_column)
    listed = set(table.text("models"))
    return [
        suffix
        for suffix in (name.removeprefix(first) for name in table.columns if name.startswith(f"{first}_"))
        if suffix in recorded
        or any(column + suffix in table for column in beside if column in _BESIDE_A_SCORE)
        or any(f"{task}: {suffix[1:]} " in cell for cell in listed)
    ]


def own_columns(table: Table, task: Task, suffix: str) -> ScoreColumns:
    """The score columns of the table's own model or, with a suffix, of one of its further models."""
    if not suffix:
        return recognised_scores(table, task).get(OWN_MODEL, {})
    columns = dict(enumerate(RISK_COLUMNS, 1)) if task == "risk" else {NO_YEAR: TASKS[task].columns[0]}
    return {year: column + suffix for year, column in columns.items() if column + suffix in table}


def recognised_scores(table: Table, task: Task) -> dict[str, ScoreColumns]:
    """Each model's columns. `risk_5y` is the table's own model's, and `tc_risk_5y` is the model tc's."""
    yearly = task == "risk"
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
    """Whether the column holds BI-RADS assessments, as opposed to BI-RADS density or anything else."""
    return "birads" in column_key(column) and not is_density(column)


def is_density(column: str) -> bool:
    return "density" in column_key(column)


def birads_ranks(categories: Sequence[int | None]) -> Numbers:
    """1 to 7 by suspicion, so that a recall (0) ranks between 3 and 4."""
    ranks = {one: sum(most_suspicious((one, other)) == one for other in range(7)) for one in range(7)}
    return np.array([np.nan if one is None else ranks[one] for one in categories], float)


def score_values(table: Table, column: str) -> Numbers:
    """A number for each row, with NaN for none. BI-RADS, density grades and yes or no become ranks."""
    if is_birads(column):
        return birads_ranks(birads_categories(table, column))
    cells = table.text(column)
    words = {cell.casefold() for cell in set(cells) if cell and not is_missing(cell)}
    if words & _YES_OR_NO:
        return np.array(flags(table, column), float)
    if is_density(column) and any(word[0].isalpha() for word in words):
        return np.array(choices(table, column, DENSITY_GRADES), float)
    if any(cell.endswith("%") for cell in cells):
        for row, cell in enumerate(cells):
            if cell.strip("0.,") and not cell.endswith("%") and not is_missing(cell):
                raise table.error(row, f"{column} is {cell!r}, but other rows have a % sign. Use one scale.")
    return np.array(numbers(table, column), float)
