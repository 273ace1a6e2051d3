"""The helpers of `xgboost.compat` that other programs import."""

from typing import Any

from ._base.optional_imports import is_installed
from ._input.array_views import is_instance

__all__ = [
    "SKLEARN_INSTALLED",
    "is_cupy_available",
    "is_pandas_available",
    "is_pyarrow_available",
    "lazy_isinstance",
    "py_str",
]

SKLEARN_INSTALLED = is_installed("sklearn")


def is_cupy_available() -> bool:
    return is_installed("cupy")


def is_pandas_available() -> bool:
    return is_installed("pandas")


def is_pyarrow_available() -> bool:
    return is_installed("pyarrow")


def lazy_isinstance(instance: Any, module: str, name: str) -> bool:
    """isinstance for a class given by name, without importing its module."""
    return is_instance(instance, module, name)


def py_str(x: bytes) -> str:
    return x.decode()
