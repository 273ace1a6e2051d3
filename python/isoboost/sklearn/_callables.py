"""Turns functions of (y_true, y_pred) into the objectives and metrics that `train` takes."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._core.matrix import DMatrix
from ..objective import Objective, OnDevice

Function = Callable[..., Any]


def as_objective(function: Function) -> Function:
    if isinstance(function, Objective):  # which already takes the matrix
        return function
    _refuse_on_device("objective", function)
    return functools.partial(_gradients, function)


def as_metric(functions: Sequence[Function], by_query: bool) -> Function:
    for function in functions:
        _refuse_on_device("eval_metric", function)
    names = [_name(function) for function in functions]
    if len(set(names)) < len(names):
        raise XGBoostError(f"eval_metric has functions named {names}, but they must all differ.")
    score = _mean_over_queries if by_query else _score
    return functools.partial(_scores, score, dict(zip(names, functions, strict=True)))


def _refuse_on_device(name: str, function: Function) -> None:
    if isinstance(function, OnDevice):
        raise XGBoostError(f"{name} is an OnDevice, which is not implemented here. Use train().")


def _gradients(function: Function, margins: Any, matrix: DMatrix) -> Any:
    extras = _weights(function, matrix)
    if "qid" in _parameters(function):
        extras["qid"] = matrix.get_uint_info("qid")
    return function(matrix.get_label(), margins, **extras)


def _scores(
    score: Function, functions: dict[str, Function], predictions: Any, matrix: DMatrix
) -> list[tuple[str, float]]:
    return [(name, score(function, predictions, matrix)) for name, function in functions.items()]


def _score(function: Function, predictions: Any, matrix: DMatrix) -> Any:
    return function(matrix.get_label(), predictions, **_weights(function, matrix))


def _mean_over_queries(function: Function, predictions: Any, matrix: DMatrix) -> float:
    labels, queries = matrix.get_label(), matrix.get_uint_info("qid")
    members = np.split(np.argsort(queries, kind="stable"), np.cumsum(np.bincount(queries))[:-1])
    weights = matrix.get_weight().tolist()
    if len(weights) > len(members):  # some belong to empty groups
        weights = [w for w, size in zip(weights, matrix.get_group(), strict=False) if size]
    weights = weights or [1.0] * len(members)
    values = (function(labels[rows], predictions[rows]) for rows in members)
    total = math.fsum(weight * value for weight, value in zip(weights, values, strict=True))
    return total / math.fsum(weights) if any(weights) else math.nan


def _weights(function: Function, matrix: DMatrix) -> dict[str, Any]:
    weights = matrix.get_weight()
    if weights.size == 0:
        return {}
    parameters = _parameters(function)
    if "sample_weight" not in parameters and "**" not in parameters:
        raise XGBoostError(
            f"The rows have weights, but {_name(function)} has no parameter sample_weight."
        )
    return {"sample_weight": weights}


def _parameters(function: Function) -> set[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # a compiled function may have no signature
        return {"**"}
    return {"**" if p.kind is p.VAR_KEYWORD else p.name for p in parameters}


def _name(function: Function) -> str:
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)
