"""Gradient-boosted trees with XGBoost's API, and one identical model on every CPU and GPU."""

from . import _library, callback, core, metrics, training
from .core import Booster, DMatrix, QuantileDMatrix, build_info
from .training import train

__version__: str = _library.VERSION

__all__ = [
    "Booster",
    "DMatrix",
    "QuantileDMatrix",
    "build_info",
    "callback",
    "core",
    "metrics",
    "train",
    "training",
]
