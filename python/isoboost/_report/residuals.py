"""A regressor's errors."""

import numpy as np

from .._scoring.tasks import levels_of
from .._scoring.words import number, percent, plain
from .blocks import Cell, Chart, Section, Table
from .charts import (
    BASELINE,
    DOTS,
    MODEL,
    MOST_DOTS,
    SECOND,
    equal_groups,
    finish,
    group_means,
    new_axes,
)
from .subject import Subject

_MOST_TARGETS = 4
_TITLE = "Where is it wrong?"


def regression_sections(subject: Subject) -> list[Section]:
    names = subject.target_names
    intro = "An error, or residual, is the actual value less the predicted one."
    if len(names) > _MOST_TARGETS:
        intro += f" These are the first {_MOST_TARGETS} of {len(names)} targets."
    section = Section(_TITLE, intro)
    for column, name in enumerate(names[:_MOST_TARGETS]):
        charts = _residual_charts(subject, column, plain(name, 24))
        for chart in charts:
            chart.title += f": {name}" if len(names) > 1 else ""
        section.blocks += charts
    return [section]


def quantile_sections(subject: Subject) -> list[Section]:
    truth, rows = subject.scored.truth, []
    for level, predicted in zip(
        levels_of(subject.scored.params), subject.predictions.T, strict=True
    ):
        below = np.average(truth.label[:, 0] <= predicted, weights=truth.row_weights)
        mean = np.average(predicted, weights=truth.row_weights)
        rows.append(
            [Cell(level), *map(Cell, (percent(float(level)), percent(below), number(mean)))]
        )
    caption = "The share of actual values that are at or below each predicted quantile."
    header = ["Quantile", "Should be", "Is", "Mean prediction"]
    return [Section(_TITLE, "", [Table("Coverage", caption, header, rows)])]


def _residual_charts(subject: Subject, column: int, name: str) -> list[Chart]:
    truth = subject.scored.truth
    kept = truth.row_weights > 0
    actual, predicted = truth.label[:, column], subject.predictions[:, column]
    dots = subject.shuffled_rows(MOST_DOTS)[:MOST_DOTS]
    errors, weights = (actual - predicted)[kept], truth.row_weights[kept]

    fit = new_axes(f"Predicted {name}", f"Actual {name}")
    fit.scatter(predicted[dots], actual[dots], **DOTS)
    ends = [predicted[dots].min(), predicted[dots].max()]
    fit.plot(ends, ends, label="Perfect", **{**BASELINE, "color": "black"})

    trend = new_axes(f"Predicted {name}", "Actual less predicted")
    trend.scatter(predicted[dots], (actual - predicted)[dots], **DOTS)
    trend.axhline(0, **BASELINE)
    groups = equal_groups(predicted[kept], int(np.clip(len(errors) // 20, 1, 12)))
    means = (group_means(groups, values, weights) for values in (predicted[kept], errors))
    trend.plot(*means, "o-", color=SECOND, markersize=3, label="Mean error")

    spread = new_axes("Actual less predicted", "Share of rows", "y")
    low, high = np.quantile(errors, [0.005, 0.995], method="nearest")
    shares = weights / weights.sum()
    spread.hist(np.clip(errors, low, high), 40, weights=shares, color=MODEL, histtype="stepfilled")
    spread.axvline(0, **BASELINE)
    order = np.argsort(np.abs(errors))
    half, most = np.abs(errors)[order[np.searchsorted(shares[order].cumsum(), [0.5, 0.9])]]

    sampled = f" The dots are a sample of {len(dots):,} rows." if len(dots) < len(errors) else ""
    return [
        finish(
            fit,
            "Actual against predicted",
            f"Each dot is a row. Above the dashed line, the model predicted too little.{sampled}",
        ),
        finish(
            trend,
            "Residuals",
            "The orange line should stay near 0. Where it does not, the model is biased. Where the "
            "dots spread out, its predictions are less sure.",
        ),
        finish(
            spread,
            "Sizes of errors",
            f"Half of the predictions are within {number(half)} of the actual value, and nine in "
            f"ten within {number(most)}. The outermost bars include all larger errors.",
        ),
    ]
