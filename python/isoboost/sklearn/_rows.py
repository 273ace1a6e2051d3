"""One data set of a fit, and what the estimators do to arrays of any library."""

import contextlib
import sys
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import is_instance
from .._errors import XGBoostError, wrong_type
from .._optional import require


@dataclass(frozen=True, eq=False)
class Rows:
    """The fields are arguments of DMatrix, still in the caller's types."""

    data: Any
    label: Any
    weight: Any = None
    base_margin: Any = None
    group: Any = None
    qid: Any = None

    def arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def same_as(self, other: "Rows") -> bool:
        return all(value is getattr(other, name) for name, value in self.arguments().items())


def evaluation_rows(eval_set: Any, **lists: tuple[str, Any]) -> list[Rows]:
    """Each of `lists` gives a field as (the name of fit's argument, an entry for each set)."""
    try:
        pairs = [] if eval_set is None else list(eval_set)
    except TypeError:
        raise wrong_type("eval_set", eval_set, "a list of (X, y) pairs") from None
    for index, pair in enumerate(pairs):
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise wrong_type(f"eval_set[{index}]", pair, "an (X, y) pair")
    given = {field: entry for field, entry in lists.items() if entry[1] is not None}
    for name, entries in given.values():
        if not hasattr(entries, "__len__") or len(entries) != len(pairs):
            raise XGBoostError(
                f"{name} must be a list as long as eval_set, which has {len(pairs)}."
            )
    return [
        Rows(X, y, **{field: entries[index] for field, (_, entries) in given.items()})
        for index, (X, y) in enumerate(pairs)
    ]


def shape_of(values: Any) -> tuple[int, ...]:
    if hasattr(values, "shape"):
        return tuple(values.shape)
    if (interface := getattr(values, "__cuda_array_interface__", None)) is not None:
        return tuple(interface["shape"])
    try:
        return np.asarray(values).shape
    except (TypeError, ValueError):
        return ()  # DMatrix will say what is wrong


def on_gpu(values: Any) -> bool:
    return is_instance(values, "cupy", "ndarray") or (
        is_instance(values, "torch", "Tensor") and values.is_cuda
    )


def library_of(array: Any) -> Any:
    if not on_gpu(array):
        return np
    return sys.modules["cupy" if is_instance(array, "cupy", "ndarray") else "torch"]


def device_of(array: Any) -> Any:
    """A context in which CuPy can compute with `array`."""
    return array.device if is_instance(array, "cupy", "ndarray") else contextlib.nullcontext()


def to_host(values: Any) -> np.ndarray:
    if is_instance(values, "torch", "Tensor"):
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    elif hasattr(values, "__cuda_array_interface__"):
        values = _as_cupy(values).get()
    elif hasattr(values, "toarray"):
        values = values.toarray()
    return np.asarray(values)


def _as_cupy(values: Any) -> Any:
    if is_instance(values, "cupy", "ndarray"):
        return values
    return require("cupy", "Reading this kind of GPU array in an estimator").asarray(values)


def take(name: str, values: Any, marks: NDArray[np.bool_], unit: str = "rows") -> Any:
    """The marked rows, in the type and on the device that they came in."""
    if values is None:
        return None
    if not hasattr(values, "shape"):
        on_host = not hasattr(values, "__cuda_array_interface__")
        values = np.asarray(values) if on_host else _as_cupy(values)
    if shape_of(values)[:1] != marks.shape:
        raise XGBoostError(
            f"{name} has shape {shape_of(values)}, but there are {len(marks)} {unit}."
        )
    rows = np.flatnonzero(marks)
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    if hasattr(values, "tocsr"):
        return values.tocsr()[rows]
    if type(values).__module__.startswith("pyarrow"):
        return values.take(rows)
    with device_of(values):
        return values[rows]
