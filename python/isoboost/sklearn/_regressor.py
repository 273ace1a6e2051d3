"""XGBRegressor."""

from typing import Any

from .._base.arguments import keywords_by_position
from ._bases import RegressorMixin
from ._model import XGBModel
from ._parameters import default_objective, shows_all_parameters


@shows_all_parameters
class XGBRegressor(RegressorMixin, XGBModel):  # type: ignore[misc]
    """Boosted trees for one quantity, or for one in each column of y.

    Args:
        objective: The loss, by default "reg:squarederror", or a function; see `XGBModel`.
        **kwargs: The other parameters of `XGBModel`.
    """

    __module__ = "isoboost.sklearn"
    _kind = "regressor"
    _default_objective = default_objective("reg:squarederror")

    @keywords_by_position
    def __init__(self, *, objective: Any = _default_objective, **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R squared.

        Args:
            X: The features, as an array, a frame or a sparse matrix.
            y: The target of each row, in one column or several.
            sample_weight: A weight for each row.
        """
        return self._score_by("r2_score", X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
