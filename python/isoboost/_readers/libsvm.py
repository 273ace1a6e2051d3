"""LIBSVM text, which the core parses."""

from dataclasses import dataclass

import numpy as np

from .._foreign import borrow
from .._library import Libsvm, LibsvmHandle, call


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


def parse_libsvm(text: bytes, indexing_mode: int = 0) -> LibsvmRows:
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
    )
