"""Training and prediction on dask.distributed, with the model of one machine."""

from ..collective import CommunicatorContext
from ._estimators import (
    DaskScikitLearnBase,
    DaskXGBClassifier,
    DaskXGBRanker,
    DaskXGBRegressor,
    DaskXGBRFClassifier,
    DaskXGBRFRegressor,
)
from ._matrix import DaskDMatrix, DaskQuantileDMatrix
from ._prediction import inplace_predict, predict
from ._training import TrainReturnT, train

__all__ = [
    "CommunicatorContext",
    "DaskDMatrix",
    "DaskQuantileDMatrix",
    "DaskScikitLearnBase",
    "DaskXGBClassifier",
    "DaskXGBRFClassifier",
    "DaskXGBRFRegressor",
    "DaskXGBRanker",
    "DaskXGBRegressor",
    "TrainReturnT",
    "inplace_predict",
    "predict",
    "train",
]

# Pickles name these by their module.
TrainReturnT.__module__ = train.__module__ = __name__
predict.__module__ = inplace_predict.__module__ = __name__
