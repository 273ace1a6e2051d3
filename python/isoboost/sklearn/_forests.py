"""Random forests: one round of `n_estimators` trees."""

from typing import Any

from .._base.arguments import keywords_by_position
from .._base.errors import UnsupportedError
from ._classifier import XGBClassifier
from ._model import Plan, XGBModel
from ._parameters import shows_all_parameters
from ._regressor import XGBRegressor

_LEARNING_RATE, _REG_LAMBDA = 1.0, 1e-5
# A default gives way to a value that is given under the parameter's other name.
_DEFAULTS_WITH_ALIASES = {
    "learning_rate": ("eta", _LEARNING_RATE),
    "reg_lambda": ("lambda", _REG_LAMBDA),
}


class _Forest(XGBModel):
    def __init__(
        self,
        *,
        learning_rate: float = _LEARNING_RATE,
        subsample: float = 0.8,
        colsample_bynode: float = 0.8,
        reg_lambda: float = _REG_LAMBDA,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            learning_rate=learning_rate,
            subsample=subsample,
            colsample_bynode=colsample_bynode,
            reg_lambda=reg_lambda,
            **kwargs,
        )

    def get_xgb_params(self) -> dict[str, Any]:
        params = super().get_xgb_params()
        for name, (alias, default) in _DEFAULTS_WITH_ALIASES.items():
            if params.get(alias) is not None and params[name] == default:
                params[name] = None
        return {**params, "num_parallel_tree": super().get_num_boosting_rounds()}

    def get_num_boosting_rounds(self) -> int:
        return 1

    def _prepare(self, plan: Plan) -> None:
        for name in ("early_stopping_rounds", "callbacks", "num_parallel_tree"):
            if getattr(self, name):
                raise UnsupportedError(
                    f"{name} is {getattr(self, name)!r}, but {type(self).__name__} trains one "
                    "round of n_estimators trees."
                )
        plan.params.setdefault("refit_leaves", True)  # also for one tree, or another learning_rate
        super()._prepare(plan)


@shows_all_parameters
class XGBRFClassifier(_Forest, XGBClassifier):
    """A random forest for classes."""

    __module__ = "isoboost.sklearn"

    __init__ = keywords_by_position(_Forest.__init__)


@shows_all_parameters
class XGBRFRegressor(_Forest, XGBRegressor):
    """A random forest for quantities."""

    __module__ = "isoboost.sklearn"

    __init__ = keywords_by_position(_Forest.__init__)
