"""Draws how each feature moves one row's prediction."""

from typing import Any

import numpy as np

from .._base.optional_imports import require
from .._core.facts import objective_facts
from .._core.matrix import DMatrix
from .._describe.feature_values import FeatureValues
from .._describe.readable_axes import format_ticks
from .._describe.tree_picture import PLAIN_TEXT
from .._io.sheet import DATE
from .._scoring.words import number, percent, plain
from .inputs import Model
from .plots import save
from .predict import output_names

_MOST_FEATURES, _MOST_OUTPUTS = 12, 4
_UP, _DOWN = "#d1495b", "#1f63c4"


def date_features(model: Model) -> list[str]:
    return [feature.name for feature in model.recipe.features if feature.kind == DATE]


def draw_waterfall(path: str, model: Model, row: DMatrix, contributions: np.ndarray) -> None:
    """`contributions` has a line for each output. Of classes, only the likeliest is drawn."""
    values = FeatureValues(model.booster, row, model.feature_names(), date_features(model))
    panels = _panels(model, row, contributions.sum(axis=1, dtype=np.float64))
    height = 0.34 * min(len(values.used), _MOST_FEATURES + 1) + 2
    figure = require("matplotlib.figure", "--plot").Figure(
        (8, height * len(panels)), layout="constrained"
    )
    for place, (output, title, unit) in enumerate(panels):
        axes = figure.add_subplot(len(panels), 1, place + 1)
        _draw_steps(axes, values, contributions[output].astype(np.float64))
        axes.set_title(title, **PLAIN_TEXT)
        axes.set_xlabel(unit, **PLAIN_TEXT)
    save(figure, path)


def _panels(model: Model, row: DMatrix, margins: np.ndarray) -> list[tuple[int, str, str]]:
    """Each one's output, title and axis label."""
    facts, names = objective_facts(model.objective), output_names(model, len(margins))
    if facts.task == "multiclass":
        best, odds = int(margins.argmax()), np.exp(margins - margins.max())
        title = f"Why '{plain(names[best], 30)}' has a probability of {percent(1 / odds.sum())}"
        return [(best, title, "Margin of this class (higher is likelier)")]
    predictions, panels = model.booster.predict(row, strict_shape=True)[0].tolist(), []
    for output, predicted in enumerate(predictions[:_MOST_OUTPUTS]):
        name = plain(names[output], 30)
        if facts.task == "binary" and facts.predicts == "probability":
            name = name if len(margins) > 1 else plain((model.recipe.classes or [1])[-1], 30)
            title = f"Why '{name}' has a probability of {percent(predicted)}"
            unit = f"Log odds of '{name}' (0 is a probability of 50%)"
        else:
            which = f" for {name}" if len(margins) > 1 else ""
            title = f"Why the prediction{which} is {number(predicted, 4)}"
            linked = not np.isclose(predicted, margins[output], 1e-3, 1e-5 * np.abs(margins).max())
            unit = "Margin, from which the prediction follows" if linked else "Prediction"
        panels.append((output, title, unit))
    return panels


def _draw_steps(axes: Any, values: FeatureValues, contributions: np.ndarray) -> None:
    """From the bias at the top, by the largest step first, to the margin at the bottom."""
    bias, effects = contributions[-1], contributions[:-1]
    order = np.argsort(-np.abs(effects), kind="stable")[: np.count_nonzero(effects)]
    shown, rest = np.split(order, [_MOST_FEATURES + (len(order) == _MOST_FEATURES + 1)])
    features = map(values.feature, shown.tolist())
    labels = [
        f"{plain(f.name, 28)} = {plain(f.spell(f.values[0], abs(f.values[0]) / 1e5), 24)}"
        for f in features
    ]
    steps = effects[shown]
    if len(rest):
        labels, steps = (
            [*labels, f"{len(rest):,} other features"],
            np.append(steps, effects[rest].sum()),
        )
    totals, places = bias + np.append(0, steps.cumsum()), np.arange(1, len(steps) + 1)

    axes.use_sticky_edges = False
    bars = axes.barh(places, steps, 0.65, totals[:-1], color=np.where(steps > 0, _UP, _DOWN))
    axes.bar_label(bars, [number(step, sign="+") for step in steps], padding=3)
    starts = np.arange(len(totals))
    axes.vlines(totals, starts, starts + 1, color="0.4", linewidth=0.8)
    resolution = float(np.abs(steps).max(initial=0)) / 100
    for total, place in ((bias, 0), (totals[-1], len(totals))):
        axes.plot(total, place, "o", color="black")
        beside = {"xytext": (7, 0), "textcoords": "offset points", "va": "center", "weight": "bold"}
        axes.annotate(number(total, step=resolution), (total, place), **beside)
    axes.set_yticks(range(len(totals) + 1), ["Average row", *labels, "This row"], **PLAIN_TEXT)
    axes.set_ylim(len(totals) + 0.6, -0.6)
    axes.margins(x=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    format_ticks(axes.xaxis)
