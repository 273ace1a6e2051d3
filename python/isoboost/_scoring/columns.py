"""Compares two columns of scores, which need not come from a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import metrics
from .._base.errors import XGBoostError
from .._core.booster import Booster
from .._core.facts import metric_facts
from .._core.matrix import DMatrix
from .._input.array_operations import to_host
from .._input.row_order import require_same_order, row_index
from .bootstrap import Comparison, Scorer, mean_scorer, paired_bootstrap
from .scored import METRIC_OPTIONS, Scored, check_queries, is_mean_over_queries
from .truth import Truth


def compare_columns(
    metric: str,
    label: Any,
    sides: dict[str, Any],
    fields: dict[str, Any],
    options: dict[str, Any],
    resampling: dict[str, Any],
) -> Comparison:
    """`fields` are the weights and queries, and `options` are those of `metrics.evaluate`."""
    facts = metric_facts(metric)
    if facts is None:
        Booster({"eval_metric": metric})  # the core's error lists the names
        raise XGBoostError(f"metric is {metric!r}, but must name one metric.")
    for name, values in {**sides, **fields}.items():
        require_same_order(row_index(label), name, values)
    label, first, second = _tables({"label": label, **sides})
    if first.shape != second.shape:
        raise XGBoostError(f"first has shape {first.shape}, but second has {second.shape}.")
    # The core checks the weights and numbers the queries. The labels keep their digits.
    checked = Truth.of(DMatrix(np.zeros((len(label), 1)), np.zeros(len(label)), **fields))
    truth = replace(checked, labels={"label": label})
    check_queries([metric], truth.qid is not None)

    def scorer(score: np.ndarray) -> Scorer:
        if facts.needs_model:
            names = {option: param for param, option in METRIC_OPTIONS.items()}
            params = {names.get(name, name): value for name, value in options.items()}
            return Scored.of_predictions([metric], truth, score, params).scorer([metric])
        # With queries, bare precision and recall are ranking metrics.
        by_query = is_mean_over_queries(metric) or metric in ("precision", "recall")
        if truth.qid is not None and by_query:
            each = metrics.evaluate(
                [metric], label, score, qid=truth.qid, per_query=True, **options
            )
            return mean_scorer(each[metric][None], truth.unit_weights)
        weights, units = truth.row_weights, truth.unit_of_row
        return lambda counts: [
            metrics.evaluate([metric], label, score, weight=counts[units] * weights, **options)[
                metric
            ]
        ]

    return paired_bootstrap([metric], scorer(first), scorer(second), truth.units, **resampling)[0]


def _tables(arrays: dict[str, Any]) -> list[np.ndarray]:
    """Each on the host, with two dimensions. The first holds the labels."""
    tables: list[np.ndarray] = []
    for name, array in arrays.items():
        values = to_host(array)
        if values.ndim not in (1, 2) or not values.size:
            raise XGBoostError(f"{name} has shape {values.shape}, but must have some rows.")
        if values.dtype.kind not in "biuf":
            raise XGBoostError(f"{name} has dtype {values.dtype}, but must hold numbers.")
        if tables and len(values) != len(tables[0]):
            raise XGBoostError(f"{name} has {len(values)} rows, but label has {len(tables[0])}.")
        tables.append(values.reshape(len(values), -1))
    return tables
