"""XGBRegressor."""

from typing import Any

from .._base.arguments import keywords_by_position
from ._bases import RegressorMixin
from ._model import XGBModel
from ._parameters import default_objective, shows_all_parameters


@shows_all_parameters
class XGBRegressor(RegressorMixin, XGBModel):  # type: ignore[misc]
    """Boosted trees for one quantity, or for one in each column of y."""

    __module__ = "isoboost.sklearn"
    _kind = "regressor"
    _default_objective = default_objective("reg:squarederror")

    @keywords_by_position
    def __init__(self, *, objective: Any = _default_objective, **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R squared."""
        return self._score_by("r2_score", X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
