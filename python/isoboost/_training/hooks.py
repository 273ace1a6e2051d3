"""Calls the methods of any object that serves as a callback, even one written for XGBoost."""

import sys
from typing import Any, SupportsIndex

from .._base.errors import wrong_type
from .._core.booster import Booster
from .._input.array_views import is_instance
from .fold_boosters import Folds

_HOOKS = ("before_training", "after_training", "before_iteration", "after_iteration")


def check_callback(name: str, callback: object) -> None:
    if isinstance(callback, type) or not any(hasattr(callback, hook) for hook in _HOOKS):
        expected = f"a TrainingCallback, or an object with some of {', '.join(_HOOKS)}"
        raise wrong_type(name, callback, expected)


def returned_model(callback: object, hook: str, model: Any) -> Any:
    """Runs `before_training` or `after_training`."""
    if not hasattr(callback, hook):
        return model
    result = getattr(callback, hook)(_shown_to(callback, model))
    if not isinstance(result, (Booster, Folds)):
        raise wrong_type(f"The result of {type(callback).__name__}.{hook}", result, "the model")
    return result.booster if isinstance(result, _BoosterView) else result


def asks_to_stop(callback: object, hook: str, model: Any, epoch: int, evals_log: Any) -> bool:
    """Runs `before_iteration` or `after_iteration`."""
    if not hasattr(callback, hook):
        return False
    return bool(getattr(callback, hook)(_shown_to(callback, model), epoch, evals_log))


def _shown_to(callback: object, model: Any) -> Any:
    is_foreign = (
        isinstance(model, Booster)
        and is_instance(callback, "xgboost.callback", "TrainingCallback")
        and sys.modules["xgboost.core"].Booster is not Booster  # as it is under the alias
    )
    return _BoosterView(model) if is_foreign else model


class _BoosterView(Booster):
    """The same booster, which `isinstance` also takes for XGBoost's.

    XGBoost's callbacks, and Optuna's, take any other model for the folds of `cv`.
    """

    __slots__ = ("booster",)

    def __init__(self, booster: Booster) -> None:
        self.__dict__, self.booster = vars(booster), booster

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return sys.modules["xgboost.core"].Booster

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return Booster, (), self.booster.__getstate__()
