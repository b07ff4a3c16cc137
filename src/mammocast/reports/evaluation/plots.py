"""An evaluation's figures, as SVG with text that stays editable."""

import io
import math
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mammocast.evaluation.results import Figure, Plot, Series

# Okabe and Ito's colours, which the colour-blind can tell apart. Black is last, so it is also number -1.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C6D31", "#000000")
_MARKERS = "os^Dv<>o"
_GREY, _FAINT = "#8A8F98", "#C9CDD3"
_PLOTS_IN_A_ROW = 3
_STYLE: dict[str, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "legend.fontsize": 8,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mammocast",
    "text.parse_math": False,  # names come from users' tables
}


def as_svg(figure: Figure, heading: str = "") -> str:
    count = len(figure.plots)
    columns, rows = min(count, _PLOTS_IN_A_ROW), math.ceil(count / _PLOTS_IN_A_ROW)
    side = 4.2 if count == 1 else 3.5
    size = (columns * side, rows * side + 0.3 * (rows - 1))
    if (first := figure.plots[0]).kind == "forest":
        size = (8, 1.1 + len(first.rows) * (0.16 + 0.07 * len(first.series)))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The viewer's fonts draw the text, so a letter that ours lack is no loss.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Canvas(figsize=size, layout="constrained")
        for number, plot in enumerate(figure.plots, 1):
            _draw(canvas.add_subplot(rows, columns, number), plot)
        if heading:
            canvas.suptitle(heading, color=_GREY)
        svg = io.StringIO()
        canvas.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _short(name: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(printable) <= 56 else f"{printable[:40]}\N{HORIZONTAL ELLIPSIS}{printable[-14:]}"


def _draw(axes: Axes, plot: Plot) -> None:
    drawn = [(_draw_series(axes, series), _short(series.label)) for series in plot.series]
    axes.set(title=_short(plot.title), xlabel=plot.x_label, ylabel=plot.y_label)
    legend: dict[str, Any] = {"loc": "lower right", "frameon": False, "handlelength": 1.4}
    if plot.kind == "forest":
        axes.set_yticks(range(len(plot.rows)), [*map(_short, plot.rows)])
        low, high = axes.get_xlim()
        axes.set(
            ylim=(len(plot.rows) - 0.5, -0.5), xlim=(max(min(low, 0.48), -0.01), min(max(high, 0.6), 1.01))
        )
        axes.axvline(0.5, color=_FAINT, linewidth=0.8, linestyle="--", zorder=0)
        for row in range(0, len(plot.rows), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#F3F4F6", linewidth=0, zorder=-1)
        axes.tick_params(axis="y", length=0)
        legend |= {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    elif plot.kind == "map":
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        legend |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 2, "markerscale": 2}
    else:
        _square_axes(axes, plot)
    if named := [(artist, label) for artist, label in drawn if label]:
        axes.legend([artist for artist, _ in named], [label for _, label in named], **legend)
    if not plot.series:
        axes.text(0.5, 0.6, "undefined", color=_GREY, ha="center", transform=axes.transAxes)


def _square_axes(axes: Axes, plot: Plot) -> None:
    top = min(1.0, max(*axes.get_xlim(), *axes.get_ylim())) if plot.kind == "calibration" else 1.0
    right = max(0.05, min(8, axes.get_xlim()[1])) if plot.kind == "froc" else top
    if plot.kind != "froc":
        axes.plot([0, top], [0, top], color=_FAINT, linewidth=0.8, linestyle="--", zorder=0)
    if plot.kind == "calibration":
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(PercentFormatter(1, decimals=0 if top >= 0.05 else None))
    axes.set(xlim=(-0.01 * right, 1.01 * right), ylim=(-0.01 * top, 1.01 * top))
    axes.set_box_aspect(1)


def _draw_series(axes: Axes, series: Series) -> Any:
    number = None if series.colour is None else series.colour % len(_COLOURS)
    colour = _GREY if number is None else _COLOURS[number]
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    if series.kind == "cloud":
        shade = _FAINT if number is None else colour
        return axes.scatter(x, y, 7, shade, alpha=0.7, linewidths=0, rasterized=len(x) > 500)
    if series.kind != "points":
        is_faint = series.kind == "faint line"
        dashes = "--" if (series.colour or 0) >= len(_COLOURS) else "-"
        return axes.plot(
            x, y, dashes, color=_FAINT if is_faint else colour, linewidth=0.9 if is_faint else 1.4
        )[0]
    # Drawn from end to end, since a percentile interval need not hold its estimate.
    if series.x_intervals:
        axes.hlines(y, *np.transpose(series.x_intervals), color=colour, linewidth=1, zorder=3)
    if series.y_intervals:
        axes.vlines(x, *np.transpose(series.y_intervals), color=colour, linewidth=1, zorder=3)
    marker = _MARKERS[number or 0]
    return axes.plot(
        x,
        y,
        marker,
        color=colour,
        markersize=4.5,
        markeredgecolor="white",
        markeredgewidth=0.5,
        zorder=3 + (number is not None),
    )[0]
