"""Python objects that pyarrow's threads hold, and let go of in their own time.

A thread that does so while the interpreter shuts down aborts the process, so exit waits for it.
"""

import atexit
import gc
import mmap
import time
import weakref
from typing import Any, TypeVar

_T = TypeVar("_T")
_MOST_SECONDS = 1.0  # a traceback may hold a loan to the end
_loans: dict[object, tuple[weakref.ref[Any], object]] = {}


def lent(thing: _T, contents: object = None) -> _T:
    """`contents` outlive `thing`, since freeing them could give up the GIL halfway."""
    settle_loans()
    _loans[object()] = weakref.ref(thing), contents
    return thing


def settle_loans() -> None:
    for key, (reference, _) in _loans.copy().items():
        if reference() is None:
            _loans.pop(key, None)


def lent_stream(stream: Any) -> Any:
    return lent(_Blocks(stream), stream)


class _Blocks:
    """Reads into pages of their own, since the heaps of pyarrow's threads keep what is freed."""

    closed = False

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def read(self, size: int) -> memoryview:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        return lent(memoryview(pages)[: self._stream.readinto(pages)], pages)

    def close(self) -> None:
        self.closed = True


@atexit.register
def _await_loans() -> None:
    settle_loans()
    if _loans:
        gc.collect()
    deadline = time.monotonic() + _MOST_SECONDS
    while _loans and time.monotonic() < deadline:
        time.sleep(0.001)
        settle_loans()
