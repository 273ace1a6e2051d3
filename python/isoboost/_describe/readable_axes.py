"""Tick labels that need no exponent or offset in the corner of a plot."""

from collections.abc import Callable
from typing import Any

from .._base.optional_imports import require
from .._core.facts import metric_facts
from .._scoring.bootstrap import higher_is_better
from .._scoring.words import is_share, metric_title, short_number


def percent_tick(share: float) -> str:
    return f"{100 * share:.6g}%"


def format_ticks(axis: Any, spell: Callable[[float], str] | None = None) -> None:
    ticker = require("matplotlib.ticker", "A plot")
    axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))

    def label(value: float, _: int) -> str:
        low, high = axis.get_view_interval()
        value = 0 if abs(value) < 1e-9 * abs(high - low) else value  # a tick's rounding error
        if spell is not None:
            return spell(value)
        beside_thousands = 1e3 <= abs(value) < 1e4 <= max(abs(low), abs(high))
        return f"{value / 1000:.10g}k" if beside_thousands else short_number(value, 10)

    axis.set_major_formatter(label)


def label_metric_axis(axes: Any, metric: str) -> None:
    """Of a learning curve. A custom metric keeps its name, since its direction is not known."""
    if metric_facts(metric) is not None:
        direction = "higher" if higher_is_better(metric) else "lower"
        axes.set_ylabel(f"{metric_title(metric)} ({direction} is better)")
    format_ticks(axes.yaxis, percent_tick if is_share(metric) else None)
