"""Predictions for Dask collections. They are lazy, and each partition is predicted by itself."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.arguments import UNSET_MARKER, keywords_by_position
from .._base.errors import wrong_type
from .._base.optional_imports import require
from .._core.booster import Booster
from .._core.matrix import DMatrix
from ._matrix import (
    DaskDMatrix,
    checked_collection,
    is_frame,
    order_checks,
    partitions_like,
    partitions_of,
)
from ._modules import blocking, checked_client, da, dask, distributed

# Takes the model, the rows and their base margins or None.
Predictor = Callable[[Any, Any, Any], Any]


@keywords_by_position
def predict(
    client: Any,
    model: Any,
    data: Any,
    *,
    output_margin: bool = False,
    missing: float = UNSET_MARKER,
    pred_leaf: bool = False,
    pred_contribs: bool = False,
    approx_contribs: bool = False,
    pred_interactions: bool = False,
    validate_features: bool = True,
    iteration_range: tuple[int, int] = (0, 0),
    strict_shape: bool = False,
) -> Any:
    """`Booster.predict` on a cluster. The result is lazy.

    A frame gives a series or a frame with its index, unless the result has more dimensions. All
    else gives a Dask array.

    Args:
        client: The Dask client, or None for the current one.
        model: A booster, a future of one, or the result of `train`.
        data: A `DaskDMatrix`, or a Dask array or frame.
        output_margin: Whether to give margins, which are the scores before the objective's link.
        missing: A value that marks a missing feature. The default is that of the training rows.
        pred_leaf: Whether to give the number of the leaf that each row reaches in each tree.
        pred_contribs: Whether to give SHAP values, with an axis of the features and then the bias.
        approx_contribs: Whether to replace SHAP values with a faster approximation.
        pred_interactions: Whether to give SHAP interaction values, which have two such axes.
        validate_features: Whether to check the columns' names against the model's.
        iteration_range: The half-open range of rounds to use. An end of 0 means through the last.
        strict_shape: Whether to keep axes of length one.
    """
    client = checked_client(client)
    options: dict[str, Any] = {
        "output_margin": output_margin,
        "pred_leaf": pred_leaf,
        "pred_contribs": pred_contribs,
        "approx_contribs": approx_contribs,
        "pred_interactions": pred_interactions,
        "iteration_range": iteration_range,
        "strict_shape": strict_shape,
    }
    reading = data._reading if isinstance(data, DaskDMatrix) else {"missing": missing}

    def predictor(booster: Booster, rows: Any, margin: Any) -> Any:
        matrix = DMatrix(rows, base_margin=margin, **reading)
        return booster.predict(matrix, validate_features=validate_features, **options)

    def run() -> Any:
        booster = _booster_of(model)
        example = booster.predict(DMatrix(no_rows(booster)), validate_features=False, **options)
        if not isinstance(data, DaskDMatrix):
            return map_rows(predictor, booster, data, None, example)
        each = _delayed(predictor, booster, example)
        parts = [dask.delayed(partition) for partition in data._partitions]
        results = [each(part["data"], part.get("base_margin")) for part in parts]
        return _joined(results, data._partition_rows(client), example, example)

    return blocking(client, run)


@keywords_by_position
def inplace_predict(
    client: Any,
    model: Any,
    data: Any,
    *,
    iteration_range: tuple[int, int] = (0, 0),
    predict_type: str = "value",
    missing: float = UNSET_MARKER,
    validate_features: bool = True,
    base_margin: Any = None,
    strict_shape: bool = False,
) -> Any:
    """`Booster.inplace_predict` on a cluster. The result is as for `predict`.

    Args:
        client: The Dask client, or None for the current one.
        model: A booster, a future of one, or the result of `train`.
        data: A Dask array or frame.
        iteration_range: The half-open range of rounds to use. An end of 0 means through the last.
        predict_type: Either "value" or "margin".
        missing: A value that marks a missing feature. The default is that of the training rows.
        validate_features: Whether to check the columns' names against the model's.
        base_margin: Each row's starting margin, in place of the model's intercept.
        strict_shape: Whether to keep axes of length one.
    """
    options: dict[str, Any] = {
        "iteration_range": iteration_range,
        "predict_type": predict_type,
        "missing": missing,
        "validate_features": validate_features,
        "strict_shape": strict_shape,
    }

    def predictor(booster: Booster, rows: Any, margin: Any) -> Any:
        return booster.inplace_predict(rows, base_margin=margin, **options)

    def run() -> Any:
        booster = _booster_of(model)
        example = predictor(booster, no_rows(booster), None)
        return map_rows(predictor, booster, data, base_margin, example, stays_on_gpu=True)

    return blocking(checked_client(client), run)


def _booster_of(model: Any) -> Booster:
    model = model.result() if isinstance(model, distributed.Future) else model
    model = model.get("booster") if isinstance(model, dict) else model
    if not isinstance(model, Booster):
        raise wrong_type("model", model, "a Booster, a future of one, or the result of train")
    return model.copy()  # the caller may train on before the result is computed


def no_rows(booster: Booster) -> np.ndarray:
    """No row at all, since a model may refuse one that lacks its offset or categories."""
    return np.empty((0, max(booster.num_features(), 1)), np.float32)


def map_rows(
    predictor: Predictor,
    model: Any,
    data: Any,
    base_margin: Any,
    example: np.ndarray,
    stays_on_gpu: bool = False,
) -> Any:
    """`example` is the prediction for no rows, which gives the shape and the type."""
    data = checked_collection("data", data)
    if is_frame(data) and example.ndim <= 2 and base_margin is None:
        return _mapped_frame(predictor, model, data, example)
    parts = partitions_of(data)
    margins = [None] * len(parts)
    if base_margin is not None:
        dask.compute(*order_checks(data, {"base_margin": base_margin}))
        margins = partitions_like(data, "base_margin", base_margin)
    each = _delayed(predictor, model, example)
    results = [each(part, margin) for part, margin in zip(parts, margins, strict=True)]
    if not is_frame(data):
        on_gpu = stays_on_gpu and hasattr(data._meta, "__cuda_array_interface__")
        meta = data._meta if on_gpu and example.dtype.kind in "biuf" else example
        return _joined(results, data.chunks[0], example, meta)
    if example.ndim > 2:
        return _joined(results, [math.nan] * len(parts), example, example)
    framed = [dask.delayed(_with_index)(*pair) for pair in zip(results, parts, strict=True)]
    return require("dask.dataframe", "Predicting a Dask frame").from_delayed(
        framed,
        meta=_with_index(example[:0], data._meta),
        divisions=data.divisions if data.known_divisions else None,
    )


def _mapped_frame(predictor: Predictor, model: Any, data: Any, example: np.ndarray) -> Any:
    """Dask knows that this lines up with `data`, so it joins the two without a shuffle."""

    def predict_frame(rows: Any, own_model: Any) -> Any:
        return _with_index(_predict_partition(predictor, example, own_model, rows, None), rows)

    return data.map_partitions(
        predict_frame, _one_task(model), meta=_with_index(example[:0], data._meta)
    )


def _delayed(predictor: Predictor, model: Any, example: np.ndarray) -> Callable[[Any, Any], Any]:
    task = dask.delayed(functools.partial(_predict_partition, predictor, example), pure=False)
    return functools.partial(task, _one_task(model))


def _one_task(model: Any) -> Any:
    return dask.delayed(model, pure=False, traverse=False)


def _predict_partition(
    predictor: Predictor, example: np.ndarray, model: Any, rows: Any, margin: Any
) -> Any:
    return predictor(model, rows, margin) if rows.shape[0] else example[:0]


def _with_index(values: Any, frame: Any) -> Any:
    library = sys.modules[type(frame).__module__.partition(".")[0]]  # pandas or cuDF
    dtype = object if values.dtype.kind in "OUS" else None  # the same with no rows as with some
    kind = library.Series if values.ndim == 1 else library.DataFrame
    return kind(values, index=frame.index, dtype=dtype)


def _joined(results: list[Any], sizes: Any, example: np.ndarray, meta: Any) -> Any:
    meta = da.utils.meta_from_array(meta, example.ndim, example.dtype)
    return da.concatenate(
        [
            da.from_delayed(result, (rows, *example.shape[1:]), meta=meta)
            for result, rows in zip(results, sizes, strict=True)
        ]
    )
