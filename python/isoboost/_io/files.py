"""Reads and writes whole files."""

import contextlib
import os
import stat
from typing import TypeAlias

from .._base.errors import XGBoostError, wrong_type

Path: TypeAlias = str | os.PathLike[str]


def checked_path(name: str, path: object) -> str:
    if not isinstance(path, (str, os.PathLike)):
        raise wrong_type(name, path, "a path")
    return os.path.expanduser(os.fsdecode(path))


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except (OSError, ValueError) as error:
        raise cannot_read(path, error) from error


def cannot_read(path: str, error: Exception) -> XGBoostError:
    return XGBoostError(f"Cannot read {path!r}: {_cause(error)}.")


def write_file(path: str, content: bytes | bytearray) -> None:
    """A crash or a full disk leaves the old file whole."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or device must stay one
            with open(path, "wb") as file:
                file.write(content)
        else:
            _replace(os.path.realpath(path), content)
    except (OSError, ValueError) as error:
        raise XGBoostError(f"Cannot write {path!r}: {_cause(error)}.") from error


def _replace(path: str, content: bytes | bytearray) -> None:
    temporary = os.path.join(os.path.dirname(path), f".isoboost-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(OSError):  # no old file, or a file system without modes
                os.chmod(temporary, stat.S_IMODE(os.stat(path).st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        raise


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
