"""LIBSVM text, which the core parses."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.c_memory import borrow
from .._base.library import Libsvm, LibsvmHandle, call


@dataclass
class LibsvmRows:
    """Compressed sparse rows, with the fields of each row."""

    columns: int
    offsets: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    qid: np.ndarray | None
    first_index: int = 0  # the index that the text gives column 0


def parse_libsvm(text: bytes, indexing_mode: int = 0) -> LibsvmRows:
    if indexing_mode == -1:  # settled here, so that another file can be read the same way
        rows = parse_libsvm(text, 0)
        if rows.columns == 0 or (rows.indices == 0).any():
            return rows
        return replace(rows, columns=rows.columns - 1, indices=rows.indices - 1, first_index=1)
    handle = LibsvmHandle()
    call("libsvm_parse", text, len(text), indexing_mode, handle)
    found = Libsvm.from_address(handle.value or 0)
    offsets = borrow(found.offsets, np.int64, found.rows + 1, handle)
    return LibsvmRows(
        found.columns,
        offsets,
        borrow(found.indices, np.int32, int(offsets[-1]), handle),
        borrow(found.values, np.float32, int(offsets[-1]), handle),
        borrow(found.labels, np.float32, found.rows, handle),
        borrow(found.weights, np.float32, found.rows, handle) if found.weights else None,
        borrow(found.qid, np.int64, found.rows, handle) if found.qid else None,
        indexing_mode,
    )
