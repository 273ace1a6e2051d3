"""Numbers, metrics and baselines in words that a newcomer can read."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .scored import Scored, ranks
from .tasks import kind_of

# Each metric's title and meaning.
_METRICS = {
    "accuracy": ("Accuracy", "The share of rows that get the right answer."),
    "aft-nloglik": ("Survival loss", "How unlikely the model finds the actual times."),
    "auc": (
        "AUC",
        "The chance that a positive row ranks above one that is not. Guessing gets 0.5.",
    ),
    "aucpr": ("Area under precision-recall", "Precision, averaged over all levels of recall."),
    "brier": ("Brier score", "The mean squared error of the probabilities."),
    "cox-nloglik": ("Cox loss", "How unlikely the model finds the actual order of events."),
    "error": ("Error rate", "The share of answers that are wrong."),
    "expectile": ("Expectile loss", "The squared error, weighted by the side that it falls on."),
    "f1": ("F1", "Precision and recall in one number, from 0 to 1. Every class counts equally."),
    "gamma-deviance": ("Gamma deviance", "The error relative to the size of the value."),
    "logloss": ("Log loss", "How poor the probabilities are. Confident mistakes cost the most."),
    "mae": ("Mean absolute error", "The average size of an error, in the target's units."),
    "map": ("Mean average precision", "How near the top the relevant rows are. The best is 1."),
    "mape": ("Mean relative error", "The average error, as a share of the actual value."),
    "mphe": ("Pseudo-Huber loss", "Like squared error, but gentler on large errors."),
    "mrr": ("Reciprocal rank", "1 if the first row is relevant, 1/2 if the second is, and so on."),
    "ndcg": ("NDCG", "How close the top of each list is to the best order, which gets 1."),
    "normal-nloglik": ("Normal loss", "How unlikely the model finds the actual values."),
    "poisson-nloglik": ("Poisson loss", "How unlikely the model finds the actual counts."),
    "precision": ("Precision", "Of the rows that the model calls positive, the share that are."),
    "quantile": ("Quantile loss", "The mean error, weighted by the side that it falls on."),
    "r2": ("R²", "The share of the target's variance that is explained. The best is 1."),
    "recall": ("Recall", "Of the rows that are positive, the share that the model finds."),
    "rmse": ("RMSE", "The typical size of an error, in the target's units. Large ones count more."),
    "rmsle": ("RMSLE", "The typical error on a log scale, where 0.1 is about 10%."),
    "tweedie-nloglik": ("Tweedie loss", "How unlikely the model finds the actual amounts."),
}
_METRICS |= {"merror": _METRICS["error"], "mlogloss": _METRICS["logloss"]}
_SHARES = ("accuracy", "error", "merror", "precision", "recall")


def metric_title(metric: str) -> str:
    name, at, argument = metric.partition("@")
    return _METRICS.get(name, (name,))[0] + at + argument


def metric_meaning(metric: str, positive: str) -> str:
    """`positive` is what to call that class."""
    name, _, depth = metric.partition("@")
    counted = f" It counts the first {depth} rows." if depth.isdecimal() and ranks(metric) else ""
    return _METRICS.get(name, ("", ""))[1].replace("positive", positive) + counted


def is_share(metric: str) -> bool:
    return metric.partition("@")[0] in _SHARES


def number(value: float, digits: int = 3, step: float = 0, sign: str = "") -> str:
    """With `digits` significant ones, or more if they are needed to show a change of `step`."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else f"{value:{sign}}".replace("inf", "infinity")
    if value == 0:
        return "0"
    power = math.floor(math.log10(abs(value)))
    if 0 < step < math.inf:
        digits = min(max(digits, power - math.floor(math.log10(step)) + 1), 15)
    if not -5 <= power < 15:
        return f"{value:{sign}.{digits - 1}e}"
    return f"{value:{sign},.{max(digits - 1 - power, 0)}f}"


def numbers(values: Sequence[float], step: float = 0, digits: int = 3) -> list[str]:
    """All with the decimals that `number` gives the first, so that they are easy to compare."""
    first = number(values[0], digits, step)
    if not re.fullmatch(r"-?[\d,.]+", first) or first == "0":
        return [number(value, digits, step) for value in values]
    decimals = len(first.partition(".")[2])
    return [
        f"{round(value, decimals) + 0:,.{decimals}f}" if abs(value) < 1e15 else number(value)
        for value in values
    ]


def short_number(value: float, digits: int = 4) -> str:
    """For an axis or a bar: 12.5k, 3M. It has no trailing zeros."""
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1000 * size:
            return f"{value / size:.{digits}g}{letter}"
    return f"{value:.{digits}g}"


def percent(share: float) -> str:
    """It never rounds to 0% or 100%, which would hide the few rows that matter."""
    if math.isnan(share):
        return "undefined"
    gap = min(abs(share), abs(1 - share))
    decimals = 1 if gap < 1e-7 else max(1, -math.floor(math.log10(gap * 100)))
    return f"{share:.{decimals}%}"


def metric_value(metric: str, value: float) -> str:
    return percent(value) if is_share(metric) else number(value)


def plain(text: object, most: int = 60) -> str:
    """A name from the data, without characters that would steer a page, and cut in the middle."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
    half = (most - 1) // 2
    return shown if len(shown) <= most else f"{shown[:half]}…{shown[-half:]}"


def describe_baseline(baseline: Scored, classes: Sequence[Any] | None, quote: str = "''") -> str:
    """A phrase that can follow "against ... for"."""
    kind = kind_of(baseline)
    if kind == "ranking":
        return "a random order"
    if baseline.truth.offsets is not None:
        return "the base margin plus a constant"
    constant = baseline.take(np.arange(1)).predictions()[0]
    if kind in ("binary", "multiclass"):
        answer = int(constant[0] > 0.5 if kind == "binary" else constant.argmax())
        name = plain(classes[answer] if classes else answer)
        return f"always answering {quote[0]}{name}{quote[1]}"
    if len(constant) == 1 and kind != "other":
        return f"always predicting {number(float(constant[0]), 4)}"
    return "one prediction for all rows"
