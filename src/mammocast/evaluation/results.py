"""The parts of an evaluation: its estimates, tables, figures and sections.

`metrics.csv` is made from the cells of the report's tables, so the two cannot differ.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mammocast.evaluation.numbers import Style, estimate_text, p_text, threshold_text
from mammocast.models.card import ModelCard
from mammocast.notes import Note
from mammocast.stats.arrays import Floats
from mammocast.tables.ids import ExamIds
from mammocast.tables.matching import IDENTITY_COLUMNS

EVERYONE = "all"


@dataclass(frozen=True)
class Metric:
    """One estimate with its 95% interval, as in a row of `metrics.csv`.

    Attributes:
        model: The model, reader or comparison that it describes.
        subgroup: "all", or a subgroup such as "density=d".
        metric: Its name, such as "auc".
        value: None if the statistic is undefined. `note` then says why.
        low: The lower end of the interval, if there is one.
        high: The upper end of the interval, if there is one.
        n: The number of exams that it was computed from.
        cancers: How many of them had cancer.
        notes: Cautions about it.
        style: How it is written as text.
        is_upper_bound: Whether it is a P value at the smallest that the resamples can show.
    """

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
    is_upper_bound: bool = False

    @property
    def text_parts(self) -> tuple[str, str]:
        """The value as the report writes it, and its interval in brackets."""
        if self.value is None:
            return "undefined", ""
        if self.style == "p":
            return p_text(self.value, is_upper_bound=self.is_upper_bound), ""
        if self.style == "threshold":
            return threshold_text(self.value), ""
        return estimate_text(
            self.value, [end for end in (self.low, self.high) if end is not None], self.style
        )

    @property
    def text(self) -> str:
        """The estimate for use in a sentence, such as "81.2% (78.0 to 84.1)"."""
        return " ".join(self.text_parts).strip()

    @property
    def as_p(self) -> str:
        """A P value for use in a sentence, such as "P = 0.020" or "P < 0.001"."""
        return f"P = {self.text}" if self.text[0].isalnum() else f"P {self.text[0]} {self.text[1:]}"

    @property
    def note(self) -> str:
        return "; ".join(self.notes)

    @property
    def interval(self) -> tuple[float, float]:
        """The interval for plotting, with NaN for both ends if there is none."""
        return (math.nan, math.nan) if self.low is None or self.high is None else (self.low, self.high)


# A row of one cell is a heading.
Row = Sequence[Metric | str | int]


@dataclass(frozen=True)
class Table:
    """The first column names each row. A shaded table is a matrix of counts."""

    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""
    shaded: bool = False


@dataclass(frozen=True, eq=False)
class Series:
    """Intervals are pairs of low and high ends. Series with one `colour` number are drawn alike."""

    kind: Literal["line", "dashed line", "faint line", "line with points", "points", "cloud"]
    label: str
    x: Sequence[float] | Floats
    y: Sequence[float] | Floats
    colour: int | None = None
    x_intervals: Sequence[tuple[float, float]] | None = None
    y_intervals: Sequence[tuple[float, float]] | None = None
    point_labels: Sequence[str] = ()


@dataclass(frozen=True)
class Plot:
    """One pair of axes. A "chart" has free axes, and in a "forest" plot `rows` name the whole values of y.

    An axis in percent takes fractions. A reference is a value at which a faint line is drawn.
    """

    kind: Literal["chart", "roc", "froc", "calibration", "forest", "map"]
    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    rows: Sequence[str] = ()
    x_percent: bool = False
    y_percent: bool = False
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    x_reference: float | None = None
    y_reference: float | None = None


@dataclass(frozen=True)
class FlowChart:
    """Boxes from top to bottom. Between each box and the next, its lines of `exclusions` branch off."""

    boxes: Sequence[str]
    exclusions: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Figure:
    """A figure of the report, which is also written as figures/`name`.svg."""

    name: str
    caption: str
    plots: Sequence[Plot | FlowChart]


@dataclass(frozen=True)
class Listing:
    """A table too long for the report, written as `name`.csv."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


Block = Table | Figure | Listing | str


@dataclass(frozen=True)
class Section:
    """One section of an evaluation's report.

    `findings` are sentences for the report's first screen. `tripod` are the TRIPOD+AI items it meets.
    """

    title: str
    blocks: Sequence[Block]
    findings: Sequence[str] = ()
    tripod: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class LeftOut:
    """An exam of `table` that is in no statistic. `cancer` is None where its outcome is not known."""

    exam: ExamIds
    table: str
    reason: Note
    detail: str = ""
    cancer: bool | None = None
    side: str = ""


@dataclass(frozen=True)
class Analysis:
    """Everything that an evaluation found. `phantom_note` is empty unless phantom exams were analysed."""

    task: str
    summary: str
    models: Sequence[str]
    sections: Sequence[Section]
    left_out: Sequence[LeftOut]
    warnings: Sequence[str]
    cards: Sequence[ModelCard]
    phantom_note: str

    @property
    def findings(self) -> list[str]:
        """What was found, in the sentences that open the report."""
        return [finding for section in self.sections for finding in section.findings]

    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    @property
    def metrics(self) -> list[Metric]:
        """The rows of `metrics.csv`."""
        tables = (block for block in self.blocks() if isinstance(block, Table))
        cells = (cell for table in tables for row in table.rows for cell in row if isinstance(cell, Metric))
        return [noted(cell, "phantom result" if self.phantom_note else "") for cell in dict.fromkeys(cells)]

    def metric(self, name: str, model: str | None = None, subgroup: str = EVERYONE) -> Metric:
        """Look up one estimate.

        Args:
            name: The metric, such as "auc" or "c_index_uno".
            model: The model, reader or comparison. By default, the first that has this metric.
            subgroup: "all", or a subgroup such as "density=d".

        Returns:
            The estimate. A KeyError is raised if the evaluation has none of that name.
        """
        for metric in self.metrics:
            if (metric.metric, metric.subgroup) == (name, subgroup) and model in (None, metric.model):
                return metric
        raise KeyError((name, model, subgroup))


def noted(metric: Metric, note: str) -> Metric:
    return replace(metric, notes=(*metric.notes, note)) if note else metric


def identity_cells(exam: ExamIds) -> list[object]:
    return [getattr(exam, name) for name in IDENTITY_COLUMNS]
