"""Draws --plot's file, with no display."""

import io
import os
from collections.abc import Mapping
from typing import Any

from .._base.optional_imports import require
from .._describe.readable_axes import format_ticks, label_metric_axis
from .._describe.tree_picture import PLAIN_TEXT
from .._io.files import write_file
from .._scoring.words import plain, short_number
from ..plotting import plot_importance, plot_learning_curve
from .arguments import UsageError

_FORMATS = ("png", "svg", "pdf")
_MOST_FEATURES = 20


def plot_path(given: str | None, model: str) -> str | None:
    """Also finds out, before any work, whether it can be drawn."""
    if given is None:
        return None
    path = given or os.path.splitext(model)[0] + ".png"
    if _format(path) not in _FORMATS:
        raise UsageError(f"--plot is {path!r}, but must end in .png, .svg or .pdf.")
    require("matplotlib.figure", "--plot")
    return path


def draw(
    path: str,
    importances: Mapping[str, float],
    measure: str,
    history: Mapping[str, Mapping[str, Any]] | None = None,
    best_iteration: int | None = None,
) -> None:
    metrics = list(next(iter(history.values()))) if history else []
    panels = len(metrics) + 1
    figure = require("matplotlib.figure", "--plot").Figure((5.5 * panels, 5), layout="constrained")
    *curves, bars = figure.subplots(1, panels, squeeze=False)[0]
    for axes, metric in zip(curves, metrics, strict=True):
        plot_learning_curve(history, metric=metric, best_iteration=best_iteration, ax=axes)
        label_metric_axis(axes, metric)
    if used := {name: value for name, value in importances.items() if value > 0}:
        style: dict[str, Any] = {"height": 0.6, "show_values": False, "ylabel": None, "grid": False}
        plot_importance(used, ax=bars, max_num_features=_MOST_FEATURES, xlabel=measure, **style)
        names = [plain(label.get_text(), 32) for label in bars.get_yticklabels()]
        bars.set_yticks(bars.get_yticks(), names, **PLAIN_TEXT)
        sizes, total = [bar.get_width() for bar in bars.patches], sum(used.values())
        labels = [f"{short_number(size, 3)} ({size / total:.0%})" for size in sizes]
        bars.bar_label(bars.containers[0], labels, padding=3)
        bars.set_xlim(0, 1.45 * max(sizes))
        format_ticks(bars.xaxis)
    else:
        bars.set_title("No feature is used")
    save(figure, path)


def save(figure: Any, path: str) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=_format(path), dpi=120)
    write_file(path, picture.getvalue())


def _format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
