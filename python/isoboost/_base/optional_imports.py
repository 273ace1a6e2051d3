"""Imports of packages that only some features need."""

import importlib
import importlib.util
from typing import Any


def is_installed(package: str) -> bool:
    """Finds out without importing it."""
    try:
        return importlib.util.find_spec(package) is not None
    except (ImportError, ValueError):
        return False


def require(module: str, user: str, distribution: str | None = None) -> Any:
    """Imports `module`, or says that `user` needs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        name = distribution or module.partition(".")[0]
        raise ImportError(f"{user} needs {name}: pip install {name}. ({error})") from error
