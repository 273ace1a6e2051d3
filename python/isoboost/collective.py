"""Workers that train one model together, each on its own rows.

`isoboost.dask` sets this up for each worker's training thread. Any other transport needs only one
function; see `init`.
"""

from __future__ import annotations

import enum
import pickle
import socket
import threading
import weakref
from collections.abc import Callable, Sequence
from ctypes import c_char, c_char_p, c_void_p, cast
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._arguments import integer
from ._errors import XGBoostError, thread_state, wrong_type
from ._library import EXCHANGE, CollectiveHandle, call

if TYPE_CHECKING:
    from ._booster import Booster

__all__ = [
    "CommunicatorContext",
    "Config",
    "Op",
    "allreduce",
    "broadcast",
    "communicator_print",
    "finalize",
    "get_processor_name",
    "get_rank",
    "get_world_size",
    "init",
    "is_distributed",
    "signal_error",
]

Exchange: TypeAlias = Callable[[list[bytes]], Sequence[bytes]]
T = TypeVar("T")


@dataclass
class Config:
    """Settings for `isoboost.dask`.

    `timeout` is the seconds that a worker waits for another's message, by default without limit.
    `retry` is the number of further tries to connect. There is no tracker, so its settings warn.
    """

    retry: int | None = None
    timeout: int | None = None
    tracker_host_ip: str | None = None
    tracker_port: int | None = None
    tracker_timeout: int | None = None
    worker_port: Callable[[], int] | int | None = None


class Op(enum.IntEnum):
    MAX = 0
    MIN = 1
    SUM = 2
    BITWISE_AND = 3
    BITWISE_OR = 4
    BITWISE_XOR = 5


_REDUCERS: dict[Op, np.ufunc] = {
    Op.MAX: np.maximum,
    Op.MIN: np.minimum,
    Op.SUM: np.add,
    Op.BITWISE_AND: np.bitwise_and,
    Op.BITWISE_OR: np.bitwise_or,
    Op.BITWISE_XOR: np.bitwise_xor,
}


class _Group:
    """One worker's place among the others."""

    def __init__(self, rank: int, size: int, exchange: Exchange) -> None:
        self.rank, self.size = rank, size
        self.boosters: weakref.WeakSet[Booster] = weakref.WeakSet()
        self._exchange = exchange
        self._failure: str | None = None
        self._lent: object = None  # what the core is reading
        self._callback = EXCHANGE(self._carry)
        self.handle = CollectiveHandle()
        call("collective_create", rank, size, self._callback, None, self.handle)

    def exchange(self, messages: list[bytes]) -> list[bytes]:
        if self._failure is not None:
            raise XGBoostError(self._failure)
        received = [bytes(message) for message in self._exchange(messages)]
        if len(received) != self.size:
            raise XGBoostError(
                f"exchange returned {len(received)} messages, but there are {self.size} workers."
            )
        return received

    def gather(self, value: T) -> list[T]:
        return [pickle.loads(each) for each in self.exchange([pickle.dumps(value)] * self.size)]

    def abort(self, cause: str) -> None:
        """Any thread may call it."""
        self._failure = self._failure or cause
        call("collective_abort", self.handle)

    def _carry(self, _: int, outgoing: Any, incoming: Any) -> int:
        try:
            places = [(each.data, each.size) for each in outgoing[: self.size]]
            # A gather sends the same bytes to all.
            copies = {
                (at, size): bytes((c_char * size).from_address(at or 0)) for at, size in {*places}
            }
            self._lend(self.exchange([copies[place] for place in places]), incoming)
        except BaseException as error:  # none may cross the core
            thread_state.interrupt = None if isinstance(error, Exception) else error
            text = str(error) if isinstance(error, XGBoostError) else repr(error)
            self._lend([text.encode(errors="replace")], incoming)
            return 1
        return 0

    def _lend(self, messages: list[bytes], incoming: Any) -> None:
        self._lent = messages
        for rank, message in enumerate(messages):
            incoming[rank].data = cast(c_char_p(message), c_void_p)
            incoming[rank].size = len(message)


class _PerThread(threading.local):
    group: _Group | None = None


_current = _PerThread()


def init(
    *, rank: int = 0, world_size: int = 1, exchange: Exchange | None = None, **others: Any
) -> None:
    """Makes this thread worker `rank` of `world_size`. Its new boosters then train together.

    `exchange(messages)` sends messages[r] to worker r and returns, by rank, what each sent to this
    one, as mpi4py's `comm.alltoall` does. It must raise once any worker has failed. Rows count
    through the workers in order, and each query must lie within one.
    """
    if others:
        raise XGBoostError(
            f"{', '.join(others)} cannot be used, since isoboost has no tracker. "
            "Use isoboost.dask, or give rank, world_size and exchange."
        )
    if _current.group is not None:
        raise XGBoostError("This thread is already a worker; call finalize first.")
    size = integer("world_size", world_size, 1)
    if exchange is None and size == 1:
        exchange = list
    if not callable(exchange):
        raise wrong_type("exchange", exchange, "a function from messages to messages")
    _current.group = _Group(integer("rank", rank, 0, size - 1), size, exchange)


def finalize() -> None:
    """Leaves the group. Its boosters keep their models, and work alone from now on."""
    group, _current.group = _current.group, None
    if group is None:
        return
    try:
        for booster in list(group.boosters):
            call("booster_set_collective", booster._handle, None)
    finally:
        group.abort("This worker has left its group.")


class CommunicatorContext:
    """Calls `init` with these arguments on entry, and `finalize` on exit."""

    def __init__(self, **args: Any) -> None:
        self.args = args

    def __enter__(self) -> dict[str, Any]:
        init(**self.args)
        return self.args

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None and _current.group is not None:
            _current.group.abort("This worker has failed.")  # or a GPU might wait for ever
        finalize()


def get_rank() -> int:
    return 0 if _current.group is None else _current.group.rank


def get_world_size() -> int:
    return 1 if _current.group is None else _current.group.size


def is_distributed() -> bool:
    return get_world_size() > 1


def get_processor_name() -> str:
    return socket.gethostname()


def communicator_print(msg: Any) -> None:
    """Prints on this worker's standard output."""
    print(str(msg).strip(), flush=True)


def broadcast(data: T, root: int) -> T:
    """Worker `root`'s data, which may be anything that pickles."""
    root = integer("root", root, 0, get_world_size() - 1)
    return _gather([data] if get_rank() == root else [])[root][0]


def allreduce(data: NDArray[Any], op: Op) -> NDArray[Any]:
    """Combines every worker's array, element by element and in the order of rank."""
    if not isinstance(data, np.ndarray):
        raise wrong_type("data", data, "a NumPy array")
    if op not in _REDUCERS:
        raise XGBoostError(f"op is {op!r}, but must be one of {[each.name for each in Op]}.")
    arrays = _gather(data)
    forms = [(array.shape, array.dtype.name) for array in arrays]
    if len(set(forms)) > 1:
        raise XGBoostError(f"data has the shapes and types {forms}, but all must be the same.")
    return np.asarray(_REDUCERS[op].reduce(arrays, dtype=data.dtype))


def signal_error() -> None:
    """Fails this worker, and so all the others."""
    cause = f"Worker {get_rank()} signalled an error."
    if _current.group is not None:
        _current.group.abort(cause)
    raise XGBoostError(cause)


def _gather(value: T) -> list[T]:
    return [value] if _current.group is None else _current.group.gather(value)


def _group() -> _Group:
    if _current.group is None:
        raise XGBoostError("This thread is no worker; call init first.")
    return _current.group


def _handle() -> CollectiveHandle | None:
    return None if _current.group is None else _current.group.handle


def _enrol(booster: Booster) -> None:
    if _current.group is not None:
        call("booster_set_collective", booster._handle, _current.group.handle)
        _current.group.boosters.add(booster)


def _group_of(booster: Booster) -> _Group | None:
    """None if it works alone."""
    group = _current.group
    return group if group is not None and group.size > 1 and booster in group.boosters else None


def _on_any_worker(booster: Booster, stop: bool) -> bool:
    group = _group_of(booster)
    return stop if group is None else any(group.gather(stop))


def _shared_scores(
    booster: Booster, rows: int, score: Callable[[], list[tuple[str, float]]]
) -> list[tuple[str, float]]:
    """A custom metric's mean over the workers, weighted by rows, so that all stop together."""
    if (group := _group_of(booster)) is None:
        return score()
    shares = [share for share in group.gather((rows, score() if rows else [])) if share[0]]
    total = sum(count for count, _ in shares)
    return [
        (name, sum(count * scores[index][1] for count, scores in shares) / total)
        for index, (name, _) in enumerate(shares[0][1] if shares else [])
    ]
