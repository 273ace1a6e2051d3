"""The files of DMatrix.save_binary."""

import os
from ctypes import c_int64

import numpy as np

from .._base.errors import XGBoostError
from .._base.library import MatrixHandle, call
from .files import checked_path, read_file, write_file

_MAGIC = b"ISOBMATX"
_XGBOOST_MAGIC = b"\x01\xab\xff\xff"


def is_matrix_file(data: object) -> bool:
    """Whether this is the path of such a file. One of XGBoost's is refused."""
    if not isinstance(data, (str, os.PathLike)):
        return False
    path = checked_path("data", data)
    if not os.path.isfile(path):  # looking into a pipe would use up its start
        return False
    try:
        with open(path, "rb") as file:
            start = file.read(len(_MAGIC))
    except OSError:
        return False  # whoever reads it next says why
    if start.startswith(_XGBOOST_MAGIC):
        raise XGBoostError(
            f"{path!r} is in XGBoost's binary matrix format, and reading that is not implemented. "
            "Load it with XGBoost, and pass its get_data() and get_label() here."
        )
    return start == _MAGIC


def load_matrix(fname: object, threads: int) -> MatrixHandle:
    path = checked_path("data", fname)
    content, matrix = np.frombuffer(read_file(path), np.uint8), MatrixHandle()
    try:
        call("matrix_load", content.ctypes.data, content.size, threads, matrix)
    except XGBoostError as error:
        raise XGBoostError(f"Cannot load {path!r}: {error}") from None
    return matrix


def save_matrix(matrix: MatrixHandle, fname: object) -> None:
    path, size = checked_path("fname", fname), c_int64()
    call("matrix_save", matrix, None, 0, size)
    content = bytearray(size.value)
    call("matrix_save", matrix, np.frombuffer(content, np.uint8).ctypes.data, len(content), size)
    del content[size.value :]  # another thread may have cleared a field between the calls
    write_file(path, content)
