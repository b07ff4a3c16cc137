"""A labelled cohort, and its outcomes table."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import product
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from mammocast.cohort.design import (
    DESIGN,
    DESIGN_RULES,
    DETECTION_MODE,
    EXCLUSION_COLUMNS,
    RECALLED,
    design_rules,
)
from mammocast.cohort.detection_labels import DetectionOutcome
from mammocast.cohort.exam_list import ListedExam
from mammocast.cohort.outcomes import TIME_COLUMNS
from mammocast.cohort.registry import TUMOUR_COLUMNS
from mammocast.cohort.risk_outcomes import RiskOutcome
from mammocast.cohort.rules import CohortRules, Design
from mammocast.cohort.splits import SPLIT_COLUMN, Split
from mammocast.tables.frames_out import as_pandas, typed_frame
from mammocast.tables.ids import STUDY_UIDS
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.missing import is_missing
from mammocast.tables.table import column_key

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

# Carried columns become numbers in a data frame if nothing is lost by it. 007 stays text.
_NUMBER_TYPES = {int: r"0|-?[1-9]\d{0,14}", float: r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?"}


@dataclass(frozen=True, slots=True)
class LabelledExam:
    """An exam with its outcomes. If either counts a cancer, `tumour` holds the registry's description."""

    exam: ListedExam
    detection: DetectionOutcome
    risk: RiskOutcome
    split: Split | None
    tumour: Mapping[str, str] | None = None


class Column(NamedTuple):
    """A column of the outcomes table. One that is carried from a user's table has no `type` of its own."""

    name: str
    type: type | None
    cell: Callable[[LabelledExam], Any]


EXAM_COLUMNS = tuple(
    Column(name, date if name == "exam_date" else str, attrgetter(f"exam.identity.{name}"))
    for name in IDENTITY_COLUMNS
)


@dataclass(frozen=True)
class Cohort:
    """The result of `build_cohort`. It can be given wherever an outcomes table can.

    Attributes:
        exams: Every listed exam with its outcomes or the reasons why it has none, in the order of the list.
        rules: The definitions that were used.
        subgroup_names: The columns that were carried over from the list of exams.
        tumour_columns: The columns that were carried over from the registry.
        notes: What the user should know of her tables.
    """

    exams: list[LabelledExam]
    rules: CohortRules
    subgroup_names: tuple[str, ...]
    tumour_columns: tuple[str, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Cohort of {len(self.exams):,} listed exams, {self.rules.design} design>"

    def to_polars(self) -> pl.DataFrame:
        """The outcomes table as a polars data frame, with typed columns."""
        columns, rows = self.outcomes_table()
        cells = list(rows)
        types = {
            column.name: column.type or _type_of({row[at] for row in cells})
            for at, column in enumerate(columns)
        }
        numeric = [
            at for at, column in enumerate(columns) if not column.type and types[column.name] is not str
        ]
        for row, at in product(cells, numeric):
            row[at] = None if row[at] and is_missing(row[at]) else row[at]
        return typed_frame(types, cells)

    def to_pandas(self) -> pd.DataFrame:
        """The outcomes table as a pandas data frame, with typed columns."""
        return as_pandas(self.to_polars())

    def outcomes_table(self) -> tuple[list[Column], Iterator[list[Any]]]:
        """The table's columns and rows.

        An excluded exam keeps a row with empty outcomes, so that it is not taken for a failure to join. A row
        with a patient alone would speak for all her exams, and so is not written.
        """
        columns = [*EXAM_COLUMNS, *self.outcome_columns(), *self._carried_columns()]
        if any(len(one.exam.identity.study_uids) > 1 for one in self.exams):
            columns.append(Column(STUDY_UIDS, str, lambda one: " | ".join(one.exam.identity.study_uids)))
        named = (
            one
            for one in self.exams
            if one.exam.identity.patient_id and any(column.cell(one) for column in EXAM_COLUMNS[1:])
        )
        return columns, ([column.cell(one) for column in columns] for one in named)

    def outcome_columns(self) -> list[Column]:
        """The columns that `cohort build` works out, apart from those that it copies."""
        rules = design_rules(self.rules)
        of_design = [Column("exam_label", str, attrgetter("detection.label"))]
        if self.rules.design == Design.CONSECUTIVE:
            of_design = [
                Column(RECALLED, int, attrgetter("exam.was_recalled")),
                Column(DETECTION_MODE, str, attrgetter("detection.mode")),
            ]
        return [
            Column("cancer", int, attrgetter("detection.cancer")),
            *(Column(name, int, attrgetter(f"risk.{name}")) for name in TIME_COLUMNS),
            *of_design,
            *(Column(name, str, attrgetter(f"{task}.exclusion")) for task, name in EXCLUSION_COLUMNS.items()),
            Column(DESIGN, str, lambda _: self.rules.design),
            Column(DESIGN_RULES, str, lambda _: rules),
            Column("birads", int, attrgetter("exam.birads")),
            *[Column(SPLIT_COLUMN, str, attrgetter("split"))] * any(one.split for one in self.exams),
        ]

    def _carried_columns(self) -> list[Column]:
        """The registry alone describes the tumour. Other names that both tables use are told apart."""
        reserved = set(map(column_key, TUMOUR_COLUMNS)).intersection(map(column_key, self.tumour_columns))
        subgroups = {
            name: at for at, name in enumerate(self.subgroup_names) if column_key(name) not in reserved
        }
        taken = set(map(column_key, subgroups))

        def of_tumour(name: str) -> Column:
            written = f"registry_{name}" if column_key(name) in taken else name
            return Column(written, None, lambda one: one.tumour[name] if one.tumour else None)

        def of_exam(name: str) -> Column:
            return Column(name, None, lambda one: one.exam.subgroups[subgroups[name]])

        return [*map(of_tumour, self.tumour_columns), *map(of_exam, subgroups)]


def _type_of(cells: set[str | None]) -> type:
    filled = [cell for cell in cells if cell and not is_missing(cell)]
    fitting = (
        kind for kind, pattern in _NUMBER_TYPES.items() if all(re.fullmatch(pattern, cell) for cell in filled)
    )
    return next(fitting, str) if filled else str
