"""Small SVG charts, which stay readable on a phone."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.optional_imports import require
from .._describe.readable_axes import format_ticks, percent_tick
from .blocks import Chart

MODEL, SECOND = "#1f63c4", "#d9730d"
BASELINE: dict[str, Any] = {"color": "#6b7280", "linestyle": "--", "linewidth": 1.2}
# As pixels, since a thousand SVG circles would make the page large.
DOTS: dict[str, Any] = {"s": 9, "alpha": 0.35, "linewidths": 0, "color": MODEL, "rasterized": True}
MOST_DOTS = 2000

_STYLE = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": "#9ca3af",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9.5,
    "grid.color": "#eceef1",
    "legend.fontsize": 9,
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "isoboost",  # or the ids, and so the page, would differ from run to run
    "text.parse_math": False,
}


@contextlib.contextmanager
def chart_style() -> Iterator[None]:
    """Sets the user's own Matplotlib settings aside."""
    style = require("matplotlib.style", "A report", "isoboost[report]")
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_axes(across: str, up: str, shares: str = "") -> Any:
    """`shares` names the axes, "x" or "y", that are in percent."""
    figure = require("matplotlib.figure", "A report").Figure((4.1, 3.1), layout="tight")
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        format_ticks(axis, percent_tick if name in shares else None)
    return axes


def finish(axes: Any, title: str, caption: str) -> Chart:
    if axes.get_legend() is None and axes.get_legend_handles_labels()[1]:
        axes.legend()
    picture = io.BytesIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    axes.figure.savefig(picture, format="svg", dpi=150, metadata=unsigned)
    encoded = base64.b64encode(picture.getvalue()).decode()
    return Chart(title, caption, f"data:image/svg+xml;base64,{encoded}")


def equal_groups(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's group, from 0 in rising order. Groups are of like size, and part no tie."""
    edges = np.unique(values)
    if len(edges) > count:
        edges = np.unique(np.quantile(values, np.arange(count) / count, method="lower"))
        if len(edges) == 1:  # nearly all are the least value
            edges = np.append(edges, values[values > edges[0]].min())
    return np.asarray(np.searchsorted(edges, values, side="right") - 1)


def group_means(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the groups that have any weight."""
    totals = np.bincount(groups, weights)
    return np.asarray(np.bincount(groups, weights * values)[totals > 0] / totals[totals > 0])
