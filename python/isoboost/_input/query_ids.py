"""Query ids for the core, which takes whole numbers. Text is numbered in its sorted order."""

import re
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._base.library import Array
from .array_views import is_instance
from .frame_views import view_field


def view_queries(field: str, data: Any) -> Array:
    """The field "group", or the field "qid"."""
    texts = text_ids(data) if field == "qid" else None
    if texts is None:
        return view_field(field, data)
    numbers = {text: number for number, text in enumerate(sorted(set(texts)))}
    return view_numbered(texts, numbers)


def view_numbered(texts: list[Any], numbers: dict[Any, int]) -> Array:
    return view_field("qid", np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts)))


def text_ids(qid: Any) -> list[Any] | None:
    """Each row's id if the ids are all str or all bytes, and None if there is no text in them."""
    values = _host_values(qid)
    if values is None or values.dtype.kind not in "OSTU" or values.shape[1:] not in ((), (1,)):
        return None
    ids: list[Any] = values.ravel().tolist()
    kinds = set(map(type, ids))
    for text in (str, bytes):
        textual = {kind for kind in kinds if issubclass(kind, text)}
        if textual and textual != kinds:
            row = next(row for row, each in enumerate(ids) if not isinstance(each, text))
            raise XGBoostError(
                f"qid[{row}] is {ids[row]!r}, but other ids are {text.__name__}. Every row needs "
                "an id, and all must be of one kind."
            )
        if textual:
            return ids
    return None


def _host_values(qid: Any) -> np.ndarray | None:
    """None for whatever cannot hold text."""
    if isinstance(qid, (list, tuple)):
        return np.array(qid, object)  # NumPy would make text of a NaN or a number beside text
    if is_instance(qid, "cudf", "Series"):
        return np.asarray(qid.to_pandas()) if qid.dtype.kind == "O" else None
    if is_instance(qid, "numpy.ma", "MaskedArray") and qid.dtype.kind in "OSTU":
        return np.array(qid.tolist(), object)  # with None for what is masked
    library = type(qid).__module__.partition(".")[0]
    if library == "pyarrow":  # its conversion to NumPy loses the nulls of a dictionary
        column = qid[0] if getattr(qid, "num_columns", None) == 1 else qid
        textual = re.search("string|binary", str(getattr(column, "type", "")))
        return np.array(column.to_pylist(), object) if textual else None
    if isinstance(qid, np.ndarray) or library in ("pandas", "polars"):
        values = np.asarray(qid)
        return values if values.ndim else None
    return None
