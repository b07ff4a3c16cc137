"""What an outcomes table says of each exam: cancer, the times to it, and where it lay."""

from typing import NamedTuple

import numpy as np

from mammocast.cohort.birads import NEGATIVE, birads_categories
from mammocast.cohort.design import DETECTION_MODE, EXCLUSION_COLUMNS, RECALLED, DetectionMode
from mammocast.cohort.outcomes import Outcomes
from mammocast.cohort.pathology import PATHOLOGIES, Pathology
from mammocast.cohort.registry import BOTH_BREASTS, SIDES
from mammocast.errors import option
from mammocast.tables.cells import choices, flags, numbers
from mammocast.tables.errors import column_mapping
from mammocast.tables.links import Numbers
from mammocast.tables.table import Table, TableError, column_key

DAYS_PER_YEAR = 365.25
# Mirai writes 100 for "never", and others write 99 or 999.
_NEVER_FROM_YEARS = 60
_MOST_YEARS = {"cancer": 9999, "last_followup": 100}
# Leap days, and years rounded to two decimals.
_SLACK_YEARS = 0.01
_WHOLE_YEAR = 1 - 1e-9

_TOPOGRAPHY_CODES = {"upper_inner": 2, "lower_inner": 3, "upper_outer": 4, "lower_outer": 5}  # ICD-O C50
QUADRANT_SPELLINGS = {
    spelling: name
    for name, code in _TOPOGRAPHY_CODES.items()
    for initials in [name[0] + name[6]]
    for spelling in (name, f"{name} quadrant", initials, f"{initials}q", f"C50.{code}")
} | dict.fromkeys(("central", "retroareolar", "subareolar", "C50.0", "C50.1"), "central")


class Times(NamedTuple):
    """Years for each exam. No cancer is NaN in the first; an exam outside the analysis is NaN in both."""

    to_cancer: Numbers
    followed: Numbers


class Place(NamedTuple):
    exam: int
    side: str | None
    quadrant: str | None


def cancer_labels(outcomes: Outcomes) -> Numbers:
    """1, 0, or NaN outside the detection analysis. In an image table, one malignant image makes a cancer."""
    table = outcomes.table
    _require_any(table, "cancer", "pathology")
    if "cancer" not in table:
        pathologies = choices(table, "pathology", PATHOLOGIES)
        return outcomes.own.largest(
            [found == Pathology.MALIGNANT if found else None for found in pathologies]
        )
    remedy = f"Correct one or, if each row is a breast, give {option('per_breast')}."
    return outcomes.own.numbers("cancer", np.array(flags(table, "cancer"), float), remedy)


def recalls(outcomes: Outcomes) -> Numbers:
    """1 where the radiologists recalled the exam, 0 where they did not, and NaN where it is not known.

    Without a column `recalled`, any BI-RADS but 1 and 2 is a recall.
    """
    table = outcomes.table
    if RECALLED in table:
        return outcomes.own.largest(flags(table, RECALLED))
    return outcomes.own.largest(
        [None if one is None else one not in NEGATIVE for one in birads_categories(table)]
    )


def detection_modes(outcomes: Outcomes) -> list[DetectionMode | None]:
    """How each exam's cancer was found. None where there is no cancer, or the table does not say."""
    modes = choices(outcomes.table, DETECTION_MODE, {mode.value: mode for mode in DetectionMode})
    return [DetectionMode(mode) if mode else None for mode in outcomes.own.text(DETECTION_MODE, modes)]


def exclusion_reasons(outcomes: Outcomes, task: str) -> list[str]:
    """Why `cohort build` gave each exam no outcome for "detection" or for "risk". Empty if it gave one."""
    column = EXCLUSION_COLUMNS[task]
    return outcomes.own.text(column, outcomes.table.text(column))


def times(outcomes: Outcomes) -> Times:
    table = outcomes.table
    for end in _MOST_YEARS:
        _require_any(table, f"years_to_{end}", f"days_to_{end}")
    to_cancer, followed = _years(table, "cancer"), _years(table, "last_followup")
    # An empty cell here says "no cancer", which another row of the exam must not contradict.
    never = (to_cancer >= _NEVER_FROM_YEARS) | (np.isnan(to_cancer) & ~np.isnan(followed))
    to_cancer = outcomes.own.numbers("the time to cancer", np.where(never, np.inf, to_cancer))
    to_cancer[np.isinf(to_cancer)] = np.nan
    followed = outcomes.own.numbers("the time to the last follow-up", followed)
    return Times(to_cancer, np.where(np.isnan(followed), to_cancer, followed))


def _years(table: Table, end: str) -> Numbers:
    """Days give the exact time. They are kept inside the stated year, which counts anniversaries."""
    years_column, days_column, most = f"years_to_{end}", f"days_to_{end}", _MOST_YEARS[end]
    years = np.array(numbers(table, years_column, low=0, high=most, unit="years"), float)
    days = numbers(table, days_column, low=0, high=most * DAYS_PER_YEAR, unit="days")
    exact = np.array(days, float) / DAYS_PER_YEAR
    if np.isnan(exact).all():
        return years
    is_whole = bool((years[~np.isnan(years)] % 1 == 0).all())
    start = np.floor(years)
    conflict = (exact < start - _SLACK_YEARS) | (exact > start + 1 + _SLACK_YEARS)
    for row in np.flatnonzero(conflict & (np.minimum(years, exact) < _NEVER_FROM_YEARS))[:1].tolist():
        raise table.error(
            row,
            f"{days_column} makes {exact[row]:.2f} years, but {years_column} is {years[row]:g}. "
            "Correct one, or remove one of the columns.",
        )
    if is_whole:
        exact = np.where(np.isnan(years), exact, np.clip(exact, years, years + _WHOLE_YEAR))
    mid_year = 0.5 if is_whole and end == "cancer" else 0
    return np.where(np.isnan(exact), years + mid_year, exact)


def cancer_places(outcomes: Outcomes) -> list[Place]:
    """One for each row and side. A quadrant that is not one of the five, such as "overlapping", is None."""
    table = outcomes.table
    if outcomes.rules.per_breast or "view" in table or "file_path" in table:
        return []  # laterality is then the image's, not the cancer's
    by_key = {column_key(spelling): name for spelling, name in QUADRANT_SPELLINGS.items()}
    sides, quadrants = choices(table, "laterality", SIDES), table.text("quadrant")
    return [
        Place(exam, str(side), None if sides[row] == BOTH_BREASTS else by_key.get(column_key(quadrants[row])))
        for row, exam in outcomes.own.pairs()
        if sides[row]
        for side in ("LR" if sides[row] == BOTH_BREASTS else [sides[row]])
    ]


def _require_any(table: Table, *columns: str) -> None:
    if not any(column in table for column in columns):
        raise TableError(
            f"{table.path} has no column {' or '.join(columns)}. Its columns are: "
            f"{', '.join(table.columns)[:300]}. Map one with {column_mapping(columns[0])}, "
            "or make the table from a registry with `mammocast cohort build`."
        )
