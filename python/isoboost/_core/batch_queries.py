"""Query ids that come in batches, where a query may span several."""

import re
from ctypes import POINTER, c_float, c_int32, c_int64
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._base.library import Array, BuilderHandle, MatrixHandle, call
from .._input.array_views import view
from .._input.frame_views import view_field
from .._input.query_ids import text_ids, view_numbered


class BatchQueries:
    """Text is numbered as it first appears, since its sorted order is known only at the end."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self._kind: str | None = None

    def view(self, qid: Any) -> Array:
        texts = text_ids(qid)
        if texts is None:
            ids, kind = view_field("qid", qid), "numbers"
        else:
            for text in dict.fromkeys(texts):
                self._numbers.setdefault(text, len(self._numbers))
            ids = view_numbered(texts, self._numbers)
            kind = "str" if isinstance(texts[0], str) else "bytes"
        if ids.rows > 0:
            self._kind = self._kind or kind
            if kind != self._kind:
                raise XGBoostError(f"qid holds {self._kind} in one batch, but {kind} in another.")
        return ids

    def finish(self, builder: BuilderHandle) -> MatrixHandle:
        """The builder's matrix, with its queries in the order of their ids."""
        matrix, texts = MatrixHandle(), list(self._numbers)
        try:
            call("builder_finish", builder, matrix)
        except XGBoostError as error:
            if texts:  # the core knows a query only by its number
                named = re.sub(r"(?<=qid )\d+", lambda n: repr(texts[int(n[0])]), str(error))
                error.args = (named,)
            raise
        if texts:
            _reorder_queries(matrix, np.array(sorted(range(len(texts)), key=texts.__getitem__)))
        return matrix


def _reorder_queries(matrix: MatrixHandle, order: np.ndarray) -> None:
    """Query order[i] becomes query i, and keeps its weight."""
    numbers, weights, size = POINTER(c_int32)(), POINTER(c_float)(), c_int64()
    call("matrix_get_qid", matrix, numbers, size)
    renumbered = np.argsort(order)[np.ctypeslib.as_array(numbers, (size.value,))]
    call("matrix_set_field", matrix, b"qid", view("qid", renumbered))
    call("matrix_get_field", matrix, b"weight", weights, size)
    if size.value:
        reordered = np.ctypeslib.as_array(weights, (size.value,))[order]
        call("matrix_set_field", matrix, b"weight", view("weight", reordered))
