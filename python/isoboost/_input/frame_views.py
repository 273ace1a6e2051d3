"""Turns frames, of pandas above all, into arrays and a schema."""

from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._base.library import ELEMENT_TYPES, Array
from .array_views import is_instance, view
from .arrow_c_data import read_arrow
from .category_names import category_names
from .columns import FEATURE_TYPES, Column, Frame, view_columns
from .polars_arrow_cudf import field_values, is_other_frame, read_frame


def is_pandas(data: object) -> bool:
    return is_instance(data, "pandas", "DataFrame") or is_instance(data, "pandas", "Series")


def is_frame(data: object) -> bool:
    """Whether it is a frame or a column of pandas, Polars, Arrow or cuDF."""
    return is_pandas(data) or is_other_frame(data)


def view_field(name: str, data: Any) -> Array:
    """Labels, weights, margins or ids, from a frame or from anything that `view` takes."""
    if is_pandas(data):
        values = data.to_numpy()
        # Only None and NaN among Python objects convert to a float; pandas' NA does not.
        data = np.where(data.isna(), np.nan, values) if values.dtype == object else values
    elif type(data) is not np.ndarray and is_other_frame(data):
        data = field_values(name, data)
    return view(name, data)


def view_frame(data: Any, enable_categorical: bool) -> tuple[list[Array], dict[str, Any]]:
    """The blocks and the schema of an IsoTable."""
    if not is_pandas(data):
        return view_columns(read_frame("data", data), enable_categorical)
    frame = data.to_frame() if data.ndim == 1 else data
    if frame.shape[1] == 0:
        return [view("data", np.empty(frame.shape, np.float32))], {}
    nested = frame.columns.nlevels > 1
    names = [" ".join(map(str, key)) if nested else str(key) for key in frame.columns]

    if (values := _single_block(frame)) is not None:
        types = [FEATURE_TYPES[values.dtype.kind]] * len(names)
        return [view("data", values)], {"names": names, "types": types}

    columns = [
        _column(f"Column {name!r}", series)
        for name, (_, series) in zip(names, frame.items(), strict=True)
    ]
    return view_columns(Frame(columns, names), enable_categorical)


def _single_block(frame: Any) -> np.ndarray | None:
    """The frame's values if they lie in one numeric array, which spares the work per column."""
    dtype, *others = set(frame.dtypes)
    if others or not isinstance(dtype, np.dtype) or dtype.kind not in FEATURE_TYPES:
        return None
    first, last = frame.iloc[:, 0].to_numpy(), frame.iloc[:, -1].to_numpy()
    if first.base is None or first.base is not last.base:
        return None
    return np.asarray(frame.to_numpy())


def _column(label: str, series: Any) -> Column:
    dtype = series.dtype
    if is_instance(dtype, "pandas", "CategoricalDtype"):
        return _categorical(series.array.codes, dtype.categories)
    if is_instance(dtype, "pandas", "ArrowDtype"):
        return read_arrow(label, series.array.__arrow_array__()).columns[0]
    if is_instance(dtype, "pandas", "SparseDtype"):
        return _column(label, series.sparse.to_dense())  # its fill value is a value
    if dtype.kind not in FEATURE_TYPES:
        raise XGBoostError(
            f"{label} has dtype {dtype}, but must hold floats, integers, booleans or categories. "
            'Convert text with .astype("category"), and dates to numbers.'
        )
    if isinstance(dtype, np.dtype):
        return Column(series.to_numpy())
    absent = series.isna().to_numpy()
    plain = np.dtype(getattr(dtype, "numpy_dtype", dtype.type))
    if not absent.any():
        return Column(series.to_numpy(plain))
    return Column(series.to_numpy(plain, na_value=plain.type(0)), absent)


def _categorical(codes: np.ndarray, categories: Any) -> Column:
    kind = categories.inferred_type
    if kind == "string" or len(categories) == 0:
        return Column(codes, None, categories.tolist())
    if kind == "integer":
        name = getattr(categories.dtype, "numpy_dtype", categories.dtype).name
        integers = [int(value) for value in categories.tolist()]
        return Column(codes, None, integers, name if name in ELEMENT_TYPES else "int64")
    # tolist() would widen float32, whose 0.1 is then no longer named 0.1.
    values = categories.to_numpy() if kind == "floating" else categories.tolist()
    return Column(codes, None, category_names(values))
