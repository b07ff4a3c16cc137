"""What happened after each exam, for the endpoint that the user chose."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mammocast.cohort.outcome_columns import Times, cancer_labels, times
from mammocast.cohort.outcomes import TIME_COLUMNS, Outcomes, find_column
from mammocast.errors import MammocastError, option
from mammocast.evaluation.options import Endpoint
from mammocast.models.tasks import Task
from mammocast.models.thresholds import has_whole_years
from mammocast.stats.arrays import Flags, Floats
from mammocast.stats.risk_labels import RiskLabels, risk_labels
from mammocast.tables.cells import flags, is_missing
from mammocast.tables.errors import column_mapping
from mammocast.tables.table import Table, TableError

_TUMOUR_COLUMNS = ("invasive", "behaviour", "behavior", "subtype", "histology", "morphology", "cancer_type")
# ICD-O writes the behaviour as 2 for in situ and 3 for invasive. ICD-10 has D05 and C50.
_NO_INVASION = re.compile(r"\b(non|no|not|without|pre)\W*(evidence of |stromal )?(micro\W?)?invas\w*", re.I)
_INVASIVE = re.compile(r"invas|infiltrat|\b(idc|ilc|nst)\b|(^|/)3$|^c50", re.I)
_IN_SITU = re.compile(r"\b[dl]cis\b|in\W?situ|(^|/)2$|^d05", re.I)
_KIND_OF_CANCER = re.compile(f"{_INVASIVE.pattern}|{_IN_SITU.pattern}", re.I)


@dataclass(frozen=True, eq=False)
class Truth:
    """The outcome of each exam of the outcomes table. For risk, `cancer` is a cancer within five years.

    `in_situ` and `unclassified` mark the cancers that an invasive endpoint does not count. For detection
    their exams have no `known` outcome, and for risk their follow-up ends at the diagnosis. `times` and
    `ever_cancer` count every kind of cancer, and detection has `times` only if the table gives them.
    `invasive` is set only under that endpoint, and also marks cancers that came later than its window.
    """

    known: Flags
    cancer: Flags
    ever_cancer: Flags
    in_situ: Flags
    unclassified: Flags
    invasive: Flags
    times: Times | None
    labels: RiskLabels | None = None
    to_cancer: Floats | None = None

    @classmethod
    def of(cls, outcomes: Outcomes, task: Task, endpoint: Endpoint) -> Truth:
        if task == "detection":
            labels = cancer_labels(outcomes)
            known, any_cancer, given = ~np.isnan(labels), labels == 1, _times_if_given(outcomes)
            ever = any_cancer | ~np.isnan(given.to_cancer) if given else any_cancer
        else:
            to_cancer, followed = years = times(outcomes)
            known, any_cancer = ~np.isnan(followed), ~np.isnan(to_cancer)
        invasive = _invasiveness(outcomes, any_cancer) if endpoint == "invasive" else np.ones(len(outcomes))
        in_situ, unclassified = any_cancer & (invasive == 0), any_cancer & np.isnan(invasive)
        is_other = in_situ | unclassified
        kinds = in_situ, unclassified, (invasive == 1) & (endpoint == "invasive")
        if task == "detection":
            return cls(known & ~is_other, any_cancer & ~is_other, ever, *kinds, given)
        followed, to_cancer = np.where(is_other, to_cancer, followed), np.where(is_other, np.nan, to_cancer)
        risk = risk_labels(to_cancer, np.nan_to_num(followed))
        return cls(known, risk.event, any_cancer, *kinds, years, risk, to_cancer)

    @property
    def task(self) -> Task:
        return "risk" if self.labels else "detection"

    @property
    def has_whole_years(self) -> bool:
        """Whether the times of cancers are known only to the year."""
        return self.to_cancer is not None and has_whole_years(self.to_cancer)

    def cancers_within(self, months: float) -> Flags | None:
        """The exams that a cancer follows this soon, or None if whole years cannot show them."""
        if self.to_cancer is None or (self.has_whole_years and months % 12):
            return None
        return self.to_cancer < months / 12


def _times_if_given(outcomes: Outcomes) -> Times | None:
    """Detection does not need the times, so their absence or their faults do not stop it."""
    try:
        return times(outcomes) if any(column in outcomes.table for column in TIME_COLUMNS) else None
    except TableError:
        return None


def _invasiveness(outcomes: Outcomes, any_cancer: Flags) -> Floats:
    """1 where any of an exam's tumours is invasive, 0 where all are in situ, and NaN where it is not said."""
    table, problems = outcomes.table, []
    cancer_rows = set(outcomes.own.rows[any_cancer[outcomes.own.exams]].tolist())
    mapped = outcomes.rules.dialect.columns.get("invasive")
    for name in mapped.split("|") if mapped else _TUMOUR_COLUMNS:
        if column := find_column(table, name):
            try:
                invasive = outcomes.own.largest(_are_invasive(table, column, cancer_rows))
            except TableError as problem:  # A subtype may be molecular, and the behaviour in another column.
                problems.append(problem)
                continue
            if not np.isnan(invasive[any_cancer]).all():
                return invasive
    raise MammocastError(
        f"{option('endpoint')} invasive needs a column that says which cancers are invasive: invasive (yes "
        f"or no), or subtype (such as invasive or DCIS). Map yours with {column_mapping('invasive')}."
        + (f" {problems[0]}" if problems else "")
    )


def _are_invasive(table: Table, column: str, cancer_rows: set[int]) -> list[bool | None]:
    """The rows of other exams may describe a later cancer, or hold anything else."""
    cells = [
        cell if row in cancer_rows or _KIND_OF_CANCER.search(cell) else ""
        for row, cell in enumerate(table.text(column))
    ]
    of_cancers = Table(table.path, {column: cells}, table.row_numbers)
    if "invas" in column.casefold() and not any(map(_INVASIVE.search, set(cells))):
        with suppress(TableError):
            return flags(table, column)
        return flags(of_cancers, column)

    def parse(cell: str) -> bool | None:
        if _INVASIVE.search(_NO_INVASION.sub("", cell)):
            return True
        if _IN_SITU.search(cell) or _NO_INVASION.search(cell):
            return False
        if is_missing(cell):
            return None
        raise ValueError("it says neither invasive nor in situ")

    return of_cancers.parse(column, parse)
