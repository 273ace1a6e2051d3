"""Gradient-boosted trees with XGBoost's API, and one identical model on every CPU and GPU."""

from . import _library, callback, config, core, interpret, metrics, objective, training
from .config import config_context, get_config, set_config
from .core import Booster, DMatrix, QuantileDMatrix, build_info
from .training import train

__version__: str = _library.VERSION

__all__ = [
    "Booster",
    "DMatrix",
    "QuantileDMatrix",
    "build_info",
    "callback",
    "config",
    "config_context",
    "core",
    "get_config",
    "interpret",
    "metrics",
    "objective",
    "set_config",
    "train",
    "training",
]
