"""Pictures of importances, trees and learning curves. Names are always drawn as plain text."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._base.arguments import integer, keywords_by_position
from ._base.errors import XGBoostError, warn, wrong_type
from ._base.optional_imports import require
from ._core.booster import booster_of
from ._describe.tree_picture import PLAIN_TEXT, draw, extent, read_boxes, to_dot
from ._io.files import Path

__all__ = ["plot_importance", "plot_learning_curve", "plot_tree", "to_graphviz"]

_YES_COLOR, _NO_COLOR = "#FF0000", "#0000FF"
_LARGEST_FIGURE_INCHES = 40


@keywords_by_position
def plot_importance(
    booster: Any,
    *,
    ax: Any = None,
    height: float = 0.2,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Importance score",
    ylabel: str | None = "Features",
    fmap: Path = "",
    importance_type: str = "weight",
    max_num_features: int | None = None,
    grid: bool = True,
    show_values: bool = True,
    values_format: str = "{v}",
    **kwargs: Any,
) -> Any:
    """Draws a bar for each feature in use, the most important on top, and returns the axes.

    `booster` is a Booster, an estimator or a dict of scores. `kwargs` go to `Axes.barh`.
    """
    if isinstance(booster, Mapping):
        scores = booster
    else:
        scores = booster_of("booster", booster).get_score(
            fmap=fmap, importance_type=importance_type
        )
    if not scores:
        raise XGBoostError("The model has no splits, so no feature has an importance.")
    if any(np.ndim(score) > 0 for score in scores.values()):
        raise XGBoostError(
            "Each feature has a weight for each output. Pass a dict of one output's."
        )
    for name, limits in (("xlim", xlim), ("ylim", ylim)):
        if limits is not None and np.shape(limits) != (2,):
            raise XGBoostError(f"{name} is {limits!r}, but must be a (low, high) pair.")
    ranked = sorted(scores.items(), key=lambda item: abs(item[1]))
    if max_num_features is not None:
        ranked = ranked[-integer("max_num_features", max_num_features, 1) :]
    names, values = zip(*ranked, strict=True)

    if ax is None:
        ax = _new_axes("plot_importance", height=0.22 * len(names) + 1)
    places = range(len(names))
    ax.barh(places, values, **{"align": "center", "height": height, **kwargs})
    ax.set_yticks(places, [str(name) for name in names], **PLAIN_TEXT)
    if show_values:
        beside = {"xytext": (3, 0), "textcoords": "offset points", "va": "center", **PLAIN_TEXT}
        for place, value in enumerate(values):
            short = value if values_format != "{v}" else float(f"{value:.6g}")
            ax.annotate(values_format.format(v=short), (value, place), **beside)
    low, high = 1.2 * min(0, *values), 1.2 * max(0, *values)  # linear weights have signs
    ax.set_xlim((low, high if high > low else 1) if xlim is None else xlim)
    ax.set_ylim((-1, len(names)) if ylim is None else ylim)
    for label, text in ((ax.set_title, title), (ax.set_xlabel, xlabel), (ax.set_ylabel, ylabel)):
        if text is not None:
            label(text)
    ax.grid(grid)
    ax.set_axisbelow(True)
    return ax


@keywords_by_position
def to_graphviz(
    booster: Any,
    *,
    fmap: Path = "",
    num_trees: int | None = None,
    rankdir: str | None = None,
    yes_color: str | None = None,
    no_color: str | None = None,
    condition_node_params: Mapping[str, Any] | None = None,
    leaf_node_params: Mapping[str, Any] | None = None,
    with_stats: bool = False,
    tree_idx: int = 0,
    **kwargs: Any,
) -> Any:
    """One tree as a `graphviz.Source`. `kwargs` are attributes of the graph."""
    graphviz = require("graphviz", "to_graphviz")
    tree = _tree_number(tree_idx, num_trees)
    boxes = read_boxes(booster_of("booster", booster), tree, fmap, with_stats)
    source = to_dot(
        boxes,
        {"rankdir": _direction(rankdir), **kwargs},
        (yes_color or _YES_COLOR, no_color or _NO_COLOR),
        condition_node_params or {},
        leaf_node_params or {},
    )
    return graphviz.Source(source)


@keywords_by_position
def plot_tree(
    booster: Any,
    *,
    fmap: Path = "",
    num_trees: int | None = None,
    rankdir: str | None = None,
    ax: Any = None,
    with_stats: bool = False,
    tree_idx: int = 0,
    **kwargs: Any,
) -> Any:
    """Draws one tree with Matplotlib alone, and returns the axes.

    `kwargs` may be `to_graphviz`'s `yes_color`, `no_color`, `condition_node_params` and
    `leaf_node_params`, of whose entries "fillcolor" and "color" count.
    """
    colors = kwargs.pop("yes_color", None) or _YES_COLOR, kwargs.pop("no_color", None) or _NO_COLOR
    styles = [kwargs.pop(f"{kind}_node_params", None) or {} for kind in ("condition", "leaf")]
    if kwargs:
        warn(f"plot_tree does not run Graphviz, so it cannot use {', '.join(kwargs)}.")
    tree = _tree_number(tree_idx, num_trees)
    boxes = read_boxes(booster_of("booster", booster), tree, fmap, with_stats)
    direction = _direction(rankdir)
    if ax is None:
        width, height = extent(boxes, direction)
        ax = _new_axes("plot_tree", width / 7, height / 7)
    draw(ax, boxes, direction, colors, styles[0], styles[1])
    return ax


def plot_learning_curve(
    results: Any,
    *,
    metric: str | None = None,
    best_iteration: int | None = None,
    ax: Any = None,
    title: str | None = "Learning curve",
) -> Any:
    """Draws a metric, by default the last, against the round, and returns the axes.

    `results` is the `evals_result` of `train`, a fitted estimator, or the table from `cv`, whose
    standard deviations become bands. A line marks `best_iteration`, which an estimator supplies.
    """
    first_round = 0
    if hasattr(results, "evals_result"):
        if best_iteration is None:
            best_iteration = getattr(results, "best_iteration", None)
        first_round, results = getattr(results, "_earlier_rounds", 0), results.evals_result()
    curves = _curves(results)
    metrics = list(dict.fromkeys(name for _, name in curves))
    if not metrics:
        raise XGBoostError("results holds no scores. Train with evals or eval_set.")
    if metric is None:
        metric = metrics[-1]
    elif metric not in metrics:
        raise XGBoostError(f"metric is {metric!r}, but must be one of {metrics}.")

    if ax is None:
        ax = _new_axes("plot_learning_curve")
    lines = []
    for (data, name), (means, deviations) in curves.items():
        if name == metric:
            rounds = first_round + np.arange(len(means))
            lines += ax.plot(rounds, means, label=data, marker="o" if len(means) == 1 else "")
            if deviations is not None:
                band = {"color": lines[-1].get_color(), "alpha": 0.2, "linewidth": 0}
                ax.fill_between(rounds, means - deviations, means + deviations, **band)
    if best_iteration is not None:
        label = f"best round ({best_iteration})"
        lines.append(ax.axvline(best_iteration, color="0.4", linestyle=":", label=label))
    # Blank at first, since a legend leaves out any label that begins with an underscore.
    for text, line in zip(ax.legend(lines, [" "] * len(lines)).get_texts(), lines, strict=True):
        text.set(text=line.get_label(), **PLAIN_TEXT)
    ax.set_xlabel("Round")
    ax.set_ylabel(metric, **PLAIN_TEXT)
    ax.locator_params(axis="x", integer=True)
    if title is not None:
        ax.set_title(title)
    ax.grid(alpha=0.3)
    return ax


def _curves(results: Any) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray | None]]:
    """(scores, their deviations or None) by (data set, metric)."""
    if not hasattr(results, "items"):
        raise wrong_type("results", results, "an evals_result, an estimator or the result of cv")
    curves: dict[tuple[str, str], tuple[np.ndarray, np.ndarray | None]] = {}
    for key, entry in results.items():
        if isinstance(entry, Mapping):
            for metric, scores in entry.items():
                table = np.asarray(scores, float)
                curves[key, metric] = (
                    (table[:, 0], table[:, 1]) if table.ndim == 2 else (table, None)
                )
        elif str(key).endswith("-mean"):
            stem = key.removesuffix("-mean")
            data, _, metric = stem.partition("-")
            spread = np.asarray(results[f"{stem}-std"], float) if f"{stem}-std" in results else None
            curves[data, metric] = np.asarray(entry, float), spread
    return curves


def _tree_number(tree_idx: int, num_trees: int | None) -> int:
    if num_trees is None:
        return tree_idx
    if tree_idx not in (0, num_trees):
        raise XGBoostError(
            f"tree_idx is {tree_idx} and num_trees is {num_trees}, but give only one."
        )
    warn("num_trees is the old name of tree_idx.", FutureWarning)
    return num_trees


def _direction(rankdir: str | None) -> str:
    if rankdir not in (None, "TB", "BT", "LR", "RL", "UT"):
        raise XGBoostError(f"rankdir is {rankdir!r}, but must be TB, BT, LR or RL.")
    return "TB" if rankdir is None or rankdir == "UT" else rankdir  # old programs say UT


def _new_axes(user: str, width: float = 0, height: float = 0) -> Any:
    """On a figure of the usual size, or larger if that many inches are needed."""
    pyplot = require("matplotlib.pyplot", user)
    wanted = np.minimum((width, height), _LARGEST_FIGURE_INCHES)
    size = np.maximum(pyplot.rcParams["figure.figsize"], wanted)
    return pyplot.subplots(figsize=size, layout="tight")[1]
