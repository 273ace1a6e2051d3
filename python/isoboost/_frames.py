"""Turns pandas objects into arrays and a schema."""

from typing import Any

import numpy as np

from ._arrays import is_instance, view, warn_if_rounded
from ._errors import XGBoostError, not_implemented
from ._library import ELEMENT_TYPES, Array

# XGBoost's feature types, by dtype kind.
_FEATURE_TYPES = {"f": "float", "i": "int", "u": "int", "b": "i"}


def is_pandas(data: object) -> bool:
    return is_instance(data, "pandas", "DataFrame") or is_instance(data, "pandas", "Series")


def view_field(name: str, data: Any) -> Array:
    """Labels, weights or margins, from pandas or from anything that `view` takes."""
    if is_pandas(data):
        values = data.to_numpy()
        # Only None and NaN among Python objects convert to a float; pandas' NA does not.
        data = np.where(data.isna(), np.nan, values) if values.dtype == object else values
    return view(name, data)


def view_integers(name: str, data: Any) -> Array:
    """Group sizes or query ids. Python integers keep all their bits, which float32 would not."""
    values = data.to_numpy() if is_pandas(data) else data
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = values.tolist()
    return view(name, values)


def view_frame(
    data: Any, missing: float, enable_categorical: bool
) -> tuple[list[Array], dict[str, Any]]:
    """The blocks and the schema of an IsoTable."""
    frame = data.to_frame() if data.ndim == 1 else data
    if frame.shape[1] == 0:
        raise XGBoostError(f"data has shape {frame.shape}, but must have at least one column.")
    nested = frame.columns.nlevels > 1
    names = [" ".join(map(str, key)) if nested else str(key) for key in frame.columns]

    if (values := _single_block(frame)) is not None:
        if values.dtype.kind in "iu":
            for name, column in zip(names, values.T, strict=True):
                warn_if_rounded(f"Column {name!r}", column, missing)
        types = [_FEATURE_TYPES[values.dtype.kind]] * len(names)
        return [view("data", values)], {"names": names, "types": types}

    blocks, types = [], []
    dictionaries: list[dict[str, Any] | None] = []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        label = f"Column {name!r}"
        if not is_instance(column.dtype, "pandas", "CategoricalDtype"):
            blocks.append(view(label, _numbers(label, column, missing)))
            types.append(_FEATURE_TYPES[column.dtype.kind])
            dictionaries.append(None)
        elif enable_categorical:
            codes = column.array.codes
            if column.dtype.categories.empty:  # with no dictionary, -1 would be a raw code
                codes = np.broadcast_to(np.nan, codes.shape)
            blocks.append(view(label, codes))
            types.append("c")
            dictionaries.append(_dictionary(label, column.dtype.categories))
        else:
            raise XGBoostError(f"{label} is categorical, but enable_categorical is False.")
    return blocks, {"names": names, "types": types, "categories": dictionaries}


def _single_block(frame: Any) -> np.ndarray | None:
    """The frame's values if they lie in one numeric array, which spares the work per column."""
    dtype, *others = set(frame.dtypes)
    if others or not isinstance(dtype, np.dtype) or dtype.kind not in _FEATURE_TYPES:
        return None
    first, last = frame.iloc[:, 0].to_numpy(), frame.iloc[:, -1].to_numpy()
    if first.base is None or first.base is not last.base:
        return None
    return np.asarray(frame.to_numpy())


def _numbers(label: str, column: Any, missing: float) -> np.ndarray:
    dtype = column.dtype
    if is_instance(dtype, "pandas", "SparseDtype"):
        raise not_implemented(f"Sparse input ({label} has dtype {dtype})")
    if dtype.kind not in _FEATURE_TYPES:
        raise XGBoostError(
            f"{label} has dtype {dtype}, but must hold floats, integers, booleans or categories. "
            'Convert text with .astype("category"), and dates to numbers.'
        )
    if isinstance(dtype, np.dtype):
        values = column.to_numpy()
        warn_if_rounded(label, values, missing)
    else:
        if dtype.kind in "iu":
            warn_if_rounded(label, column.to_numpy(f"{dtype.kind}8", na_value=0), missing)
        with np.errstate(over="ignore"):
            values = column.to_numpy(np.float32, na_value=np.nan)
    return np.asarray(values)


def _dictionary(label: str, categories: Any) -> dict[str, Any]:
    kind = categories.inferred_type
    if kind == "string" or len(categories) == 0:
        return {"strings": categories.tolist()}
    if kind == "integer":
        dtype = getattr(categories.dtype, "numpy_dtype", categories.dtype)
        element = ELEMENT_TYPES.get(dtype.name, ELEMENT_TYPES["int64"])
        return {"integers": [int(value) for value in categories.tolist()], "type": element}
    raise XGBoostError(
        f"{label} has {kind} categories, but they must be all strings or all integers. "
        "Convert them with .cat.rename_categories(str)."
    )
