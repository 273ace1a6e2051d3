"""DataIter, and the passes over its batches that build a matrix."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from ctypes import c_int32, c_void_p
from typing import Any, TypeAlias

from .._base.arguments import c_text, integer
from .._base.errors import XGBoostError
from .._base.library import BuilderHandle, MatrixHandle, call
from .._io.files import Path, checked_path
from .batch_queries import BatchQueries
from .worker_group import group_handle

KEEP_FLOATS, KEEP_BINS, KEEP_BINS_OUTSIDE, KEEP_BINS_IN_FILES = range(4)

# A matrix of floats, and the qid that its queries came from, if any.
Batch: TypeAlias = tuple[MatrixHandle, Any]


class DataIter(ABC):
    """Rows in batches, to pass as a matrix's `data`. A subclass supplies `next` and `reset`.

    The batches are read several times, and must be the same each time. Any batching gives the model
    of the whole data.

    Args:
        cache_prefix: The start of the paths of cache files.
        release_data: Has no effect, since no batch is ever kept.
        on_host: Whether a GPU's cache is in host memory. False is not implemented for a GPU.
        min_cache_page_bytes: Has no effect, since a cache is one page.
    """

    __module__ = "isoboost.core"

    # For subclasses that do not call __init__.
    cache_prefix: Path | None = None
    on_host: bool = True

    def __init__(
        self,
        cache_prefix: Path | None = None,
        release_data: bool = True,
        *,
        on_host: bool = True,
        min_cache_page_bytes: int | None = None,
    ) -> None:
        if min_cache_page_bytes is not None:
            integer("min_cache_page_bytes", min_cache_page_bytes, high=2**63 - 1)
        self.cache_prefix = cache_prefix
        self.on_host = on_host

    @abstractmethod
    def next(self, input_data: Callable[..., None]) -> bool:
        """Hands over the next batch and returns True, or returns False at the end.

        Args:
            input_data: The function to call once with the batch. It takes `data` and the arguments
                of `DMatrix.set_info`, all by keyword.
        """

    @abstractmethod
    def reset(self) -> None:
        """Goes back to the first batch."""


def read_pass(iterator: DataIter, make: Callable[..., Batch]) -> Iterator[Batch]:
    """One pass. `make` copies a batch, so the iterator is free to reuse its arrays."""
    given: list[Batch] = []

    def input_data(*, data: Any, **fields: Any) -> None:
        given.append(make(data, **fields))

    iterator.reset()
    while (more := iterator.next(input_data)) or given:
        if not more or len(given) != 1:
            raise XGBoostError(
                f"{type(iterator).__name__}.next called input_data {len(given)} times and returned "
                f"{more!r}, but must either call it once and return True, or only return False."
            )
        yield given.pop()
    iterator.reset()


def build_matrix(
    passes: Callable[[], Iterator[Batch]],
    keep: int,
    threads: int,
    max_bin: int = 0,
    ref: c_void_p | None = None,
    device: object = None,
    cache_prefix: object = None,
) -> MatrixHandle:
    """Calls `passes` for each pass that the core asks for."""
    prefix = None
    if cache_prefix is not None:
        prefix = os.fsencode(os.path.abspath(checked_path("cache_prefix", cache_prefix)))
        if b"\0" in prefix:
            raise XGBoostError(f"cache_prefix is {cache_prefix!r}, but must not hold a NUL.")
    where = None if device is None else c_text("device", str(device))
    builder, queries, again = BuilderHandle(), BatchQueries(), c_int32(1)
    call("builder_create", keep, max_bin, ref, where, prefix, threads, builder)
    try:
        if (shards := group_handle()) is not None:
            call("builder_set_collective", builder, shards)
        while again.value:
            for batch, qid in passes():
                ids = None if qid is None else queries.view(qid)
                call("builder_add", builder, batch, ids)
                del batch, ids  # before the next one is read
            call("builder_end_pass", builder, again)
        matrix = queries.finish(builder)
    finally:
        builder.close()  # a traceback would keep its memory and its files
    return matrix
