"""What an evaluation returns. `metrics.csv` is made from the report's own cells, so the two cannot differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mammocast.models.card import ModelCard
from mammocast.stats.arrays import Floats
from mammocast.tables.ids import ExamIds
from mammocast.tables.matching import IDENTITY_COLUMNS

EVERYONE = "all"

Style = Literal["decimal", "percent", "difference", "points", "p", "significant"]


@dataclass(frozen=True)
class Metric:
    """An undefined statistic has no value, and `note` says why. `n` exams were used, `cancers` among them."""

    model: str
    subgroup: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    n: int
    cancers: int
    notes: tuple[str, ...] = ()
    style: Style = "decimal"

    @property
    def note(self) -> str:
        return "; ".join(self.notes)

    @property
    def interval(self) -> tuple[float, float]:
        """For plotting: NaN where there is none."""
        return (math.nan, math.nan) if self.low is None or self.high is None else (self.low, self.high)


# A row of one cell is a heading.
Row = Sequence[Metric | str | int]


@dataclass(frozen=True)
class Table:
    """A shaded table is a matrix of counts."""

    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""
    shaded: bool = False


@dataclass(frozen=True, eq=False)
class Series:
    """Intervals are pairs of low and high ends. Series with one `colour` number are drawn alike."""

    kind: Literal["line", "faint line", "points", "cloud"]
    label: str
    x: Sequence[float] | Floats
    y: Sequence[float] | Floats
    colour: int | None = None
    x_intervals: Sequence[tuple[float, float]] | None = None
    y_intervals: Sequence[tuple[float, float]] | None = None


@dataclass(frozen=True)
class Plot:
    """In a forest plot, `rows` name the whole values of y."""

    kind: Literal["roc", "froc", "calibration", "forest", "map"]
    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    rows: Sequence[str] = ()


@dataclass(frozen=True)
class Figure:
    """`name` is its file's."""

    name: str
    caption: str
    plots: Sequence[Plot]


@dataclass(frozen=True)
class Listing:
    """A table too long for the report, written as `name`.csv."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


Block = Table | Figure | Listing | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True, slots=True)
class LeftOut:
    """An exam of `table` that is in no statistic. `cancer` is None where its outcome is not known."""

    exam: ExamIds
    table: str
    reason: str
    detail: str = ""
    cancer: bool | None = None
    side: str = ""


@dataclass(frozen=True)
class Evaluation:
    """`phantom_note` is empty unless phantom exams were analysed."""

    task: str
    summary: str
    models: Sequence[str]
    sections: Sequence[Section]
    left_out: Sequence[LeftOut]
    warnings: Sequence[str]
    cards: Sequence[ModelCard]
    phantom_note: str

    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    @property
    def metrics(self) -> list[Metric]:
        """The rows of `metrics.csv`."""
        tables = (block for block in self.blocks() if isinstance(block, Table))
        cells = (cell for table in tables for row in table.rows for cell in row if isinstance(cell, Metric))
        return [noted(cell, "phantom result" if self.phantom_note else "") for cell in dict.fromkeys(cells)]

    def metric(self, name: str, model: str | None = None, subgroup: str = EVERYONE) -> Metric:
        """Without `model`, the first that has this metric."""
        for one in self.metrics:
            if (one.metric, one.subgroup) == (name, subgroup) and model in (None, one.model):
                return one
        raise KeyError((name, model, subgroup))


def noted(metric: Metric, note: str) -> Metric:
    return replace(metric, notes=(*metric.notes, note)) if note else metric


def identity_cells(exam: ExamIds) -> list[object]:
    return [getattr(exam, name) for name in IDENTITY_COLUMNS]
