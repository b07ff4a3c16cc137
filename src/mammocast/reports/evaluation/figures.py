"""An evaluation's figures, as Matplotlib figures and as SVG with text that stays editable."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, batched
from typing import Any

import matplotlib
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from mammocast.evaluation.results import FlowChart, Plot
from mammocast.reports.evaluation.flow_chart import LINE_INCHES, draw_flow_chart, height_in_lines
from mammocast.reports.evaluation.plots import GREY, draw_plot, legend_lines

# A plot is about as wide as a phone, so that its text keeps its size there.
_PLOT_INCHES, _WIDE_PLOT_INCHES = 3.45, 4.2
_HEADING_INCHES, _LEGEND_LINE_INCHES = 0.22, 0.17
_PLOTS_IN_A_ROW, _POINTS_PER_INCH = 3, 72
# Where an id or a reference to one starts. Ids must differ between the plots of one file.
_ID_IN_A_TAG = re.compile(r'(?: id="|href="#|url\(#)(?=[^<>]*>)')
_STYLE: dict[str, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "legend.fontsize": 8.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mammocast",
    "text.parse_math": False,  # Names come from users' tables, and may hold dollar signs.
}


class NotebookFigure(Canvas):
    """A Matplotlib figure that a notebook shows even if pyplot was never imported."""

    def _repr_svg_(self) -> str:
        return as_svg(self)


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The viewer's fonts draw the text, so a letter that ours lack is no loss.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def draw_figure(plots: Sequence[Plot | FlowChart], heading: str = "") -> Canvas:
    """Draw plots side by side, or forest plots one above the other."""
    columns, width, heights = _grid(plots)
    with _style():
        canvas = NotebookFigure(
            (columns * width, sum(heights) + _HEADING_INCHES * bool(heading)), layout="constrained"
        )
        panels = canvas.subfigures(len(heights), columns, squeeze=False, height_ratios=heights)
        for panel, plot in zip(panels.flat, plots, strict=False):
            if isinstance(plot, FlowChart):
                draw_flow_chart(panel.add_subplot(), plot)
            else:
                draw_plot(panel.add_subplot(), plot)
        if heading:
            canvas.suptitle(heading, color=GREY, fontsize=9)
    return canvas


def _grid(plots: Sequence[Plot | FlowChart]) -> tuple[int, float, list[float]]:
    """The number of columns, and in inches their width and the height of each row."""
    is_stacked = any(isinstance(plot, FlowChart) or plot.kind == "forest" for plot in plots)
    columns = 1 if is_stacked else min(len(plots), _PLOTS_IN_A_ROW)
    heights = [max(map(_height, row)) for row in batched(plots, columns, strict=False)]
    return columns, _WIDE_PLOT_INCHES if is_stacked else _PLOT_INCHES, heights


def _height(plot: Plot | FlowChart) -> float:
    if isinstance(plot, FlowChart):
        return LINE_INCHES * height_in_lines(plot) + 0.1
    legend = _LEGEND_LINE_INCHES * (lines + 1) if (lines := legend_lines(plot)) else 0
    title = _HEADING_INCHES * bool(plot.title)
    if plot.kind == "forest":
        return 0.55 + title + legend + len(plot.rows) * (0.15 + 0.06 * len(plot.series))
    return _PLOT_INCHES - 0.15 + title + legend


def as_svg(canvas: Canvas) -> str:
    with _style():
        canvas.savefig(svg := io.StringIO(), format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def svgs_of(plots: Sequence[Plot | FlowChart], heading: str) -> tuple[str, list[str]]:
    """The whole figure, and each plot alone. Drawing is slow, so the whole is put together from the plots."""
    panels = [_plot_as_svg(plot, heading) for plot in plots]
    if len(panels) == 1:
        return panels[0], panels
    columns, width, heights = _grid(plots)
    tops = [0, *accumulate(_POINTS_PER_INCH * (row + _HEADING_INCHES * bool(heading)) for row in heights)]
    width, groups = _POINTS_PER_INCH * width, []
    for number, panel in enumerate(panels):
        content = panel[panel.index(">", panel.index("<svg")) + 1 : panel.rindex("</svg>")]
        content = _ID_IN_A_TAG.sub(rf"\g<0>plot{number}_", content)
        row, column = divmod(number, columns)
        groups.append(f'<g transform="translate({column * width:g} {tops[row]:g})">{content}</g>')
    across, down = f"{columns * width:g}", f"{tops[-1]:g}"
    whole = (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{across}pt" height="{down}pt" viewBox="0 0 {across} {down}">'
        f'<rect width="{across}" height="{down}" fill="white"/>{"".join(groups)}</svg>\n'
    )
    return whole, panels


def _plot_as_svg(plot: Plot | FlowChart, heading: str) -> str:
    canvas = draw_figure([plot], heading)
    with _style():
        # Saving a figure that still has its layout engine would draw it twice.
        ConstrainedLayoutEngine().execute(canvas)
        canvas.set_layout_engine(None)
    return as_svg(canvas)
