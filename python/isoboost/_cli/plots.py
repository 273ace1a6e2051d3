"""Draws --plot's file, with no display."""

import io
import os
from collections.abc import Mapping
from typing import Any

from .._base.optional_imports import require
from .._io.files import write_file
from ..plotting import plot_importance, plot_learning_curve
from .arguments import UsageError
from .output import printable
from .replacing import stamp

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
    command: str = "explain",
) -> None:
    metrics = list(next(iter(history.values()))) if history else []
    panels = len(metrics) + 1
    figure = require("matplotlib.figure", "--plot").Figure((5.5 * panels, 5), layout="constrained")
    *curves, bars = figure.subplots(1, panels, squeeze=False)[0]
    for axes, metric in zip(curves, metrics, strict=True):
        plot_learning_curve(history, metric=metric, best_iteration=best_iteration, ax=axes)
    if used := {printable(name): value for name, value in importances.items() if value > 0}:
        style: dict[str, Any] = {
            "height": 0.6,
            "values_format": "{v:.4g}",
            "ylabel": None,
            "grid": False,
        }
        plot_importance(used, ax=bars, max_num_features=_MOST_FEATURES, xlabel=measure, **style)
    else:
        bars.set_title("No feature is used")
    picture = io.BytesIO()
    figure.savefig(picture, format=_format(path), dpi=120, metadata={"Creator": stamp(command)})
    write_file(path, picture.getvalue())


def _format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
