"""XGBoost's coordinator of workers, which has no counterpart here."""

from typing import Any

from ._base.errors import UnsupportedError

__all__ = ["RabitTracker"]


class RabitTracker:
    """Exists so that imports succeed. Making one is an error."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise UnsupportedError(
            "RabitTracker is not implemented. Use isoboost.dask to train on several machines."
        )
