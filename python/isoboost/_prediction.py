"""The calls behind Booster's predictions, and the shapes of their results."""

import math
from ctypes import c_int32, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import integer
from ._arrays import new_output, view
from ._errors import XGBoostError
from ._frames import view_field
from ._library import PREDICT_LEAF, Prediction, call
from ._matrix import DMatrix
from ._table import view_table


def describe(kind: int, iteration_range: tuple[int, int], match_names: bool) -> Prediction:
    try:
        begin, end = iteration_range
    except (TypeError, ValueError):
        raise XGBoostError(
            f"iteration_range is {iteration_range!r}, but must be a (begin, end) pair."
        ) from None
    return Prediction(
        kind,
        integer("iteration_range[0]", begin),
        integer("iteration_range[1]", end),
        bool(match_names),
    )


def row_shape(booster: c_void_p, what: Prediction, strict: bool) -> tuple[int, ...]:
    """Unless `strict`, leaves have one axis, and a first axis of length one is dropped."""
    sizes, dimensions = (c_int64 * 3)(), c_int32()
    call("booster_predict_shape", booster, what, sizes, dimensions)
    shape = tuple(sizes[: dimensions.value])
    if strict:
        return shape
    if what.kind == PREDICT_LEAF:
        shape = (math.prod(shape),)
    return shape[1:] if shape[0] == 1 else shape


def predict_matrix(
    booster: c_void_p, data: DMatrix, what: Prediction, strict: bool
) -> NDArray[np.float32]:
    rows, shape = data.num_row(), row_shape(booster, what, strict)
    out = np.empty((rows, *shape), dtype=np.float32)
    flat = view("out", out.reshape(rows, math.prod(shape)))
    call("booster_predict", booster, data._handle, what, flat)
    return out


def predict_table(
    booster: c_void_p,
    data: Any,
    what: Prediction,
    missing: float,
    base_margin: Any,
    strict: bool,
) -> Any:
    table = view_table(data, missing, allow_vector=True)
    margin = None if base_margin is None else view_field("base_margin", base_margin)
    out = new_output((table.arrays[0].rows, *row_shape(booster, what, strict)), like=data)
    call("booster_predict_table", booster, table, margin, what, view("out", out))
    return out
