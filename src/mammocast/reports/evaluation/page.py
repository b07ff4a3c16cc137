"""The files of an evaluation: its tables, its figures, and one page that holds them all."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mammocast.evaluation.results import Analysis, Figure, Table
from mammocast.files import write_csv, write_text
from mammocast.reports.evaluation.layout import laid_out
from mammocast.reports.evaluation.tables import data_tables
from mammocast.reports.pages import environment

REPORT = "report.html"
FIGURES = "figures"
_TITLES = {
    "detection": "Cancer detection",
    "risk": "Five-year risk",
    "readers": "Radiologists and models",
    "workflow": "AI in the screening workflow",
}


class Picture(NamedTuple):
    """Data URLs of a whole figure, and of each of its plots, which the page arranges to fit its width."""

    whole: str
    panels: Sequence[str]


def figure_heading(analysis: Analysis) -> str:
    return "Phantom results" if analysis.phantom_note else ""


def write_report(
    folder: Path, analysis: Analysis, inputs: Sequence[str], settings: Mapping[str, object]
) -> None:
    for name, table in data_tables(analysis).items():
        write_csv(folder / f"{name}.csv", list(table.columns), table.rows)
    figures = (block for block in analysis.blocks() if isinstance(block, Figure))
    pictures = {figure.name: _write_figure(folder, figure, figure_heading(analysis)) for figure in figures}
    page = render("report.html", analysis, pictures=pictures, inputs=inputs, settings=settings)
    write_text(folder / REPORT, page)


def render(template: str, analysis: Analysis, **values: Any) -> str:
    templates = environment()
    templates.tests |= {
        "table": lambda block: isinstance(block, Table),
        "figure": lambda block: isinstance(block, Figure),
    }
    return templates.get_template(f"evaluation/{template}").render(
        title=_TITLES[analysis.task] + " on phantoms" * bool(analysis.phantom_note),
        evaluation=analysis,
        laid_out=laid_out,
        **values,
    )


def _write_figure(folder: Path, figure: Figure, heading: str) -> Picture:
    from mammocast.reports.evaluation.figures import svgs_of  # Matplotlib is slow to import.

    whole, panels = svgs_of(figure.plots, heading)
    write_text(folder / FIGURES / f"{figure.name}.svg", whole)
    return Picture(_data_url(whole), [*map(_data_url, panels)])


def _data_url(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
