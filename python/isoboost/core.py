"""Matrices, the booster and the error type, under the module name that XGBoost gives them."""

from ._batches import DataIter
from ._booster import Booster
from ._errors import XGBoostError
from ._library import build_info
from ._matrix import DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBoostError",
    "build_info",
]
