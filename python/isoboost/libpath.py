"""Where the compiled library is."""

from ._base.library import _PATH

__all__ = ["find_lib_path"]


def find_lib_path() -> list[str]:
    """The path of libisoboost, which exports isoboost's C functions and XGBoost's."""
    return [_PATH]
