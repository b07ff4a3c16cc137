"""What the `evaluate_*` functions return."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mammocast.errors import MammocastError
from mammocast.evaluation.results import Analysis, Figure
from mammocast.reports.evaluation.page import figure_heading, render
from mammocast.reports.evaluation.tables import data_tables
from mammocast.tables.frames_out import as_pandas, typed_frame

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd
    import polars as pl


@dataclass(frozen=True, repr=False)
class Evaluation(Analysis):
    """The results of validating models or readers against outcomes. A notebook shows them as tables.

    Attributes:
        task: "detection", "risk", "readers" or "workflow".
        summary: The exams, patients and cancers that were analysed.
        models: The names of the models.
        sections: The report's sections, with their tables and figures.
        left_out: Each exam that is in no statistic, with the reason.
        warnings: What the reader of these results should know.
        cards: The cards of those models that have one.
        phantom_note: Empty, unless phantom exams were analysed.

    Example:
        ```python
        evaluation = mammocast.evaluate_detection("results", "outcomes.csv")
        print(evaluation.findings, evaluation.metric("auc").value)
        evaluation.to_pandas().query("subgroup == 'all'")
        evaluation.figure("roc").savefig("roc.pdf")
        ```
    """

    def to_polars(self, table: str = "metrics") -> pl.DataFrame:
        """Give one of the evaluation's CSV files as a polars frame with typed columns.

        Args:
            table: The file's name without its suffix, such as "metrics", "left_out" or "calibration_bins".

        Returns:
            The frame. What is undefined or not known is null.
        """
        return typed_frame(*_chosen("table", table, data_tables(self)))

    def to_pandas(self, table: str = "metrics") -> pd.DataFrame:
        """Give the same table as `to_polars`, as a pandas frame."""
        return as_pandas(self.to_polars(table))

    @property
    def figure_names(self) -> list[str]:
        """The names that `figure` takes."""
        return list(self._figures())

    def figure(self, name: str) -> matplotlib.figure.Figure:
        """Draw one of the report's figures.

        Args:
            name: One of `figure_names`, such as "roc".

        Returns:
            A new Matplotlib figure, which can be changed and saved.
        """
        from mammocast.reports.evaluation.figures import draw_figure  # Matplotlib is slow to import.

        return draw_figure(_chosen("figure", name, self._figures()).plots, figure_heading(self))

    def _figures(self) -> dict[str, Figure]:
        return {block.name: block for block in self.blocks() if isinstance(block, Figure)}

    def __repr__(self) -> str:
        return f"<Evaluation ({self.task}) of {', '.join(self.models) or 'readers'}: {self.summary}>"

    def _repr_html_(self) -> str:
        return render("notebook.html", self)


def _chosen[T](kind: str, name: str, choices: Mapping[str, T]) -> T:
    if name not in choices:
        raise MammocastError(f"This evaluation has no {kind} {name!r}. Choose from: {', '.join(choices)}.")
    return choices[name]
