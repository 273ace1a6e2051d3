"""Gives a custom metric the rows of all workers, since a mean of their values would be wrong."""

import pickle
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .._base.errors import XGBoostError
from .._input.array_operations import on_gpu
from .._input.row_order import ROW_FIELDS
from .matrix import DMatrix
from .worker_group import HasHandle, group_of, working_alone

Scores: TypeAlias = list[tuple[str, float]]
_Fields: TypeAlias = dict[str, Any]


def score_all_rows(
    booster: HasHandle, matrix: DMatrix, predictions: Any, score: Callable[[Any, DMatrix], Scores]
) -> Scores:
    """`score(predictions, matrix)`. Of several workers, the first calls it and tells the others."""
    if (group := group_of(booster)) is None:
        return score(predictions, matrix)
    if on_gpu(predictions):
        raise XGBoostError(
            "custom_metric is an OnDevice, but a metric over several workers gets the rows of all "
            "on the host. Pass the function itself, or use a built-in metric."
        )
    own = pickle.dumps(_own_fields(matrix, predictions))
    messages = group.all_to_all([own, *[b""] * (group.size - 1)])
    scores: Scores = []
    if group.rank == 0:
        parts = [part for part in map(pickle.loads, messages) if part]
        with working_alone():  # a function that sums over workers itself then counts each row once
            scores = score(*_joined(parts)) if parts else score(predictions, matrix)
    return group.all_gather(scores)[0]


def spelt_out(numbers: range | np.ndarray) -> np.ndarray:
    return np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers


class _RowsWithoutFeatures(DMatrix):
    """The features stay on their workers."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise XGBoostError(
            "A custom metric over several workers gets the labels, weights and queries of all "
            "rows, but not their features. Compute it from the predictions after training."
        )

    get_data = get_quantile_cut = get_categories = num_nonmissing = num_col = _refuse


def _own_fields(matrix: DMatrix, predictions: np.ndarray) -> _Fields:
    """An entry for each row, of each field that is set. Empty without rows."""
    if matrix.num_row() == 0:
        return {}
    fields: _Fields = {name: matrix.get_float_info(name) for name in ROW_FIELDS if name != "qid"}
    queries = matrix.get_uint_info("qid").astype(np.int64)
    if queries.size and (weight := fields["weight"]).size:
        has_empty_groups = len(weight) > queries.max() + 1
        fields["weight"] = (weight[matrix.get_group() > 0] if has_empty_groups else weight)[queries]
    runs = getattr(matrix, "_row_numbers", [range(0)])  # which Dask sets
    numbers = np.concatenate([spelt_out(run) for run in runs])
    fields = {**fields, "qid": queries, "numbers": numbers, "predictions": predictions}
    return {name: values for name, values in fields.items() if values.size}


def _joined(parts: list[_Fields]) -> tuple[np.ndarray, DMatrix]:
    """The predictions and the matrix of all rows, in the order that they have on one machine."""
    if odd := sorted({name for part in parts for name in part.keys() ^ parts[0].keys()}):
        raise XGBoostError(f"Some workers' rows have {odd[0]}, but it must be set on all or none.")
    if "qid" in parts[0]:
        for rank, part in enumerate(parts):
            part["qid"] = part["qid"] + (rank << 32)  # each worker numbers its own from 0
    fields: _Fields = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if "numbers" in fields:
        order = np.argsort(fields.pop("numbers"), kind="stable")
        fields = {name: values[order] for name, values in fields.items()}
    if "qid" in fields:  # a query's first row names it, whichever worker holds it
        _, firsts, queries = np.unique(fields["qid"], return_index=True, return_inverse=True)
        fields["qid"] = firsts[queries]
        if "weight" in fields:
            fields["weight"] = fields["weight"][np.sort(firsts)]
    predictions = fields.pop("predictions")
    blank = np.full((len(predictions), 1), np.nan, np.float32)
    return predictions, _RowsWithoutFeatures(blank, **fields)
