"""The files of an evaluation: its tables, its figures, and one page that holds them all."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

from mammocast.evaluation.results import Evaluation, Figure, Listing, Table
from mammocast.files import write_csv, write_text
from mammocast.reports.evaluation.plots import as_svg
from mammocast.reports.evaluation.tables import LEFT_OUT, METRICS, laid_out, write_left_out, write_metrics
from mammocast.reports.pages import environment

REPORT = "report.html"
FIGURES = "figures"
_TITLES = {"detection": "Cancer detection", "risk": "Five-year risk", "readers": "Reader study"}


def write_report(
    folder: Path, evaluation: Evaluation, inputs: Sequence[Path], settings: Mapping[str, object]
) -> None:
    write_metrics(folder / METRICS, evaluation.metrics)
    write_left_out(folder / LEFT_OUT, evaluation.left_out)
    pictures = {}
    for block in evaluation.blocks():
        if isinstance(block, Listing):
            write_csv(folder / f"{block.name}.csv", block.header, block.rows)
        elif isinstance(block, Figure):
            svg = as_svg(block, "Phantom results" if evaluation.phantom_note else "")
            write_text(folder / FIGURES / f"{block.name}.svg", svg)
            pictures[block.name] = base64.b64encode(svg.encode()).decode()

    templates = environment()
    templates.tests |= {
        "table": lambda block: isinstance(block, Table),
        "figure": lambda block: isinstance(block, Figure),
    }
    page = templates.get_template("evaluation/report.html").render(
        title=_TITLES[evaluation.task] + " on phantoms" * bool(evaluation.phantom_note),
        evaluation=evaluation,
        pictures=pictures,
        laid_out=laid_out,
        inputs=inputs,
        settings=settings,
    )
    write_text(folder / REPORT, page)
