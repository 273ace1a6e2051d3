"""Custom objectives as classes, and custom objectives and metrics that work on a GPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ._base.errors import WrongTypeError, not_implemented, wrong_type
from ._core.matrix import DMatrix

__all__ = ["Objective", "OnDevice", "TreeObjective"]


class Objective(ABC):
    """A custom objective that is also told the number of the round."""

    @abstractmethod
    def __call__(self, iteration: int, y_pred: Any, dtrain: DMatrix) -> tuple[Any, Any]:
        """The gradients and hessians of the loss at the margins `y_pred`."""


class TreeObjective(Objective):
    """XGBoost 3.4's experimental objective with other gradients for the split search."""

    def split_grad(self, iteration: int, grad: Any, hess: Any) -> tuple[Any, Any] | None:
        """Must return None, which searches with the gradients themselves."""
        return None


class OnDevice:
    """Wraps a custom objective or metric so that its predictions never visit the host.

    They arrive as an array of the library and on the GPU of `like`, a CuPy or PyTorch array such as
    the labels. With any other `like` they are a NumPy array, so the same program runs on a CPU.
    """

    def __init__(self, function: Callable[..., Any], like: Any) -> None:
        if not callable(function):
            raise wrong_type("function", function, "a custom objective or metric")
        self.function = function
        self.like = like

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def _derivatives(function: Any, iteration: int, margins: Any, dtrain: DMatrix) -> tuple[Any, Any]:
    """Calls a custom objective of any kind."""
    if isinstance(function, OnDevice):
        function = function.function
    if not callable(function):
        raise wrong_type("fobj", function, "a function")
    numbered = isinstance(function, Objective)
    result = function(iteration, margins, dtrain) if numbered else function(margins, dtrain)
    try:
        grad, hess = result
    except (TypeError, ValueError):
        raise WrongTypeError(
            f"The custom objective returned a {type(result).__name__} that is no (grad, hess) pair."
        ) from None
    if isinstance(function, TreeObjective) and function.split_grad(iteration, grad, hess):
        raise not_implemented("Searching splits with the gradients of split_grad")
    return grad, hess
