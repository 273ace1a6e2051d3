"""NumPy views of memory that C code owns."""

import ctypes
from typing import Any

import numpy as np


def borrow(address: int | None, dtype: Any, count: int, owner: object) -> np.ndarray:
    """A vector at `address`, which keeps `owner` alive."""
    if not address or count == 0:
        return np.empty(0, dtype)
    # ctypes caches a class for each array length, so one length serves all.
    memory: Any = (ctypes.c_char * 2**62).from_address(address)
    memory.owner = owner
    return np.frombuffer(memory, dtype, count)
