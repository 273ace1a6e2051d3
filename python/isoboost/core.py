"""Matrices, the booster and the error type, under the module name that XGBoost gives them."""

from ._base.errors import XGBoostError
from ._base.library import build_info
from ._core.booster import Booster
from ._core.data_iter import DataIter
from ._core.matrix import DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBoostError",
    "build_info",
]
