"""scikit-learn's base classes, or stand-ins that let the estimators be imported without it."""

from typing import Any

from .._base.errors import XGBoostError
from .._base.optional_imports import is_installed, require

BaseEstimator: Any
ClassifierMixin: Any
RegressorMixin: Any
_Unfitted: Any


def require_sklearn(module: str = "sklearn") -> Any:
    return require(module, "An estimator", "scikit-learn")


if is_installed("sklearn"):
    _base = require_sklearn("sklearn.base")
    BaseEstimator = _base.BaseEstimator
    ClassifierMixin, RegressorMixin = _base.ClassifierMixin, _base.RegressorMixin
    _Unfitted = require_sklearn("sklearn.exceptions").NotFittedError
else:
    BaseEstimator, ClassifierMixin, RegressorMixin = (type("Absent", (), {}) for _ in range(3))
    _Unfitted = AttributeError


class NotFittedError(XGBoostError, _Unfitted):  # type: ignore[misc]
    """Also an AttributeError, so `hasattr` is False for what only a fit provides."""

    __module__ = "isoboost.sklearn"
