"""The check by which the core learns of a Ctrl-C during a long call."""

import ctypes
import functools
import importlib
import operator
import signal
from collections.abc import Iterator
from itertools import repeat

CHECK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)


def _answers() -> Iterator[int]:
    """Each item says whether a Ctrl-C has come, and takes it from the interpreter if so.

    The iterator is made of built-in functions alone. Python code would run signal handlers while
    the core holds its locks, and ctypes would only print what they raise. A handler of the
    program's own may not mean to stop the call, so its signal is left pending.
    """
    take_signal = ctypes.PYFUNCTYPE(ctypes.c_int)(("PyOS_InterruptOccurred", ctypes.pythonapi))
    get_handler = importlib.import_module("_signal").getsignal  # signal.getsignal is Python code
    handlers = map(get_handler, repeat(signal.SIGINT))
    is_default = map(operator.is_, handlers, repeat(signal.default_int_handler))
    return map(operator.methodcaller("__call__"), map((bool, take_signal).__getitem__, is_default))


def ctrl_c_check() -> object:
    # The core passes its context, which `next` takes as a default that it never needs.
    return CHECK(functools.partial(next, _answers()))
