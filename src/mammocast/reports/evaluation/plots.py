"""Drawing one plot of an evaluation on Matplotlib axes."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from mammocast.evaluation.results import Plot, Series

# Okabe and Ito's colours, which the colour-blind can tell apart. Black is last, so it is also number -1.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C6D31", "#000000")
_MARKERS = "os^Dv<>o"
GREY, FAINT, BAND = "#8A8F98", "#C9CDD3", "#F3F4F6"
_REFERENCE: dict[str, Any] = {"color": FAINT, "linewidth": 0.8, "linestyle": "--", "zorder": 0}
_LEGEND_LETTERS, _ROW_LETTERS = 44, 30
# A larger legend would cover the curves of an ROC plot.
_MOST_ENTRIES_INSIDE, _MOST_LETTERS_INSIDE = 5, 28


def legend_lines(plot: Plot) -> int:
    """The lines of a legend that stands below the axes, where it hides no data. 0 means that it is inside."""
    labels = [series.label for series in plot.series if series.label]
    fits = len(labels) <= _MOST_ENTRIES_INSIDE and all(len(label) <= _MOST_LETTERS_INSIDE for label in labels)
    if fits and plot.kind in ("roc", "froc", "calibration"):
        return 0
    return -(-len(labels) // _legend_columns(labels))


def _legend_columns(labels: list[str]) -> int:
    return 2 if max(map(len, labels), default=0) < _LEGEND_LETTERS // 2 - 2 else 1


def shortened(name: str, letters: int) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(printable) <= letters:
        return printable
    return f"{printable[: letters - 11]}\N{HORIZONTAL ELLIPSIS}{printable[-10:]}"


def draw_plot(axes: Axes, plot: Plot) -> None:
    drawn = [(_draw_series(axes, series), shortened(series.label, _LEGEND_LETTERS)) for series in plot.series]
    axes.set_title(shortened(plot.title, _LEGEND_LETTERS))
    axes.set(xlabel=textwrap.fill(plot.x_label, 44), ylabel=textwrap.fill(plot.y_label, 40))
    if plot.kind == "map":
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
    elif plot.kind in ("chart", "forest"):
        _free_axes(axes, plot)
    else:
        _square_axes(axes, plot)
    if named := [(artist, label) for artist, label in drawn if label]:
        artists, labels = map(list, zip(*named, strict=True))
        style: dict[str, Any] = {
            "frameon": False,
            "handlelength": 1.6,
            "markerscale": 1 + (plot.kind == "map"),
        }
        if legend_lines(plot):
            axes.figure.legend(
                artists, labels, loc="outside lower center", ncols=_legend_columns(labels), **style
            )
        else:
            axes.legend(artists, labels, loc="lower right", **style)
    if not any(len(series.x) for series in plot.series):
        axes.text(0.5, 0.6, "undefined", color=GREY, ha="center", transform=axes.transAxes)


def _free_axes(axes: Axes, plot: Plot) -> None:
    if plot.x_reference is not None:
        axes.axvline(plot.x_reference, **_REFERENCE)
    if plot.y_reference is not None:
        axes.axhline(plot.y_reference, **_REFERENCE)
    for axis, in_percent in ((axes.xaxis, plot.x_percent), (axes.yaxis, plot.y_percent)):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(
            (lambda share, _: f"{100 * share:z.6g}%") if in_percent else StrMethodFormatter("{x:z,.10g}")
        )
    axes.set(xlim=plot.x_range, ylim=plot.y_range)
    if plot.kind == "forest":
        axes.set_yticks(range(len(plot.rows)), [shortened(row, _ROW_LETTERS) for row in plot.rows])
        axes.set_ylim(len(plot.rows) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        for row in range(0, len(plot.rows), 2):
            axes.axhspan(row - 0.5, row + 0.5, color=BAND, linewidth=0, zorder=-1)


def _square_axes(axes: Axes, plot: Plot) -> None:
    top = min(1.0, max(*axes.get_xlim(), *axes.get_ylim())) if plot.kind == "calibration" else 1.0
    right = max(0.05, min(8, axes.get_xlim()[1])) if plot.kind == "froc" else top
    if plot.kind != "froc":
        axes.plot([0, top], [0, top], **_REFERENCE)
    if plot.kind == "calibration":
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(PercentFormatter(1, decimals=0 if top >= 0.06 else None))
    axes.set(xlim=(-0.01 * right, 1.01 * right), ylim=(-0.01 * top, 1.01 * top))
    axes.set_box_aspect(1)


def _draw_series(axes: Axes, series: Series) -> Any:
    """Draw the series, and return the artist that stands for it in the legend."""
    number = None if series.colour is None else series.colour % len(_COLOURS)
    colour = GREY if number is None else _COLOURS[number]
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    if series.kind == "cloud":
        shade = FAINT if number is None else colour
        return axes.scatter(x, y, 7, shade, alpha=0.7, linewidths=0, rasterized=len(x) > 500)
    if series.kind == "faint line":
        return axes.plot(x, y, color=FAINT, linewidth=0.9)[0]
    # Intervals are drawn from end to end, since a percentile interval need not hold its estimate.
    if series.x_intervals:
        axes.hlines(y, *np.transpose(series.x_intervals), color=colour, linewidth=1, zorder=3)
    if series.y_intervals:
        axes.vlines(x, *np.transpose(series.y_intervals), color=colour, linewidth=1, zorder=3)
    for label, point in zip(series.point_labels, zip(x, y, strict=True), strict=False):
        axes.annotate(label, point, (4, -9), textcoords="offset points", color=colour, fontsize=8)
    is_dashed = series.kind == "dashed line" or (series.colour or 0) >= len(_COLOURS)
    has_points = series.kind in ("points", "line with points")
    return axes.plot(
        x,
        y,
        color=colour,
        linestyle="none" if series.kind == "points" else "--" if is_dashed else "-",
        linewidth=1.4,
        marker=_MARKERS[number or 0] if has_points else "none",
        markersize=5,
        markeredgecolor="white",
        markeredgewidth=0.5,
        zorder=2 + has_points * (1 + (number is not None)),
    )[0]
