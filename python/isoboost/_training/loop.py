"""The loop over rounds that `train` and `cv` share."""

from collections.abc import Callable, Sequence
from typing import Any

from .._base.arguments import as_list, round_count
from .._core.booster import Evals
from .._core.matrix import DMatrix
from ..callback import CallbackContainer, EarlyStopping, ProgressBar, TrainingCallback


def standard_callbacks(
    callbacks: Sequence[TrainingCallback] | None,
    rounds: int,
    verbose_eval: bool | int | None,
    early_stopping_rounds: int | None,
    maximize: bool | None,
    show_stdv: bool = False,
) -> list[TrainingCallback]:
    """The caller's callbacks, then those that the other arguments stand for."""
    hooks = as_list("callbacks", callbacks, "a list")
    if verbose_eval and not any(isinstance(hook, ProgressBar) for hook in hooks):
        period = None if verbose_eval is True else round_count("verbose_eval", verbose_eval, 1)
        hooks.append(ProgressBar(rounds, period, show_stdv=show_stdv))
    if early_stopping_rounds:
        patience = round_count("early_stopping_rounds", early_stopping_rounds)
        hooks.append(EarlyStopping(rounds=patience, maximize=maximize))
    return hooks


def run_rounds(
    model: Any,
    container: CallbackContainer,
    rounds: int,
    update: Callable[[Any, int], None],
    dtrain: DMatrix | None = None,
    evals: Evals | None = None,
) -> tuple[Any, bool]:
    """The final model, and whether a callback ended training.

    Without evals the loop only queues rounds: any other call would wait for the GPU.
    """
    stopped = False
    try:
        model = container.before_training(model)
        for epoch in range(rounds):
            if stopped := container.before_iteration(model, epoch, dtrain, evals):
                break
            update(model, epoch)
            if stopped := container.after_iteration(model, epoch, dtrain, evals):
                break
        return container.after_training(model), stopped
    finally:
        for callback in container.callbacks:
            if isinstance(callback, ProgressBar):
                callback.close()
