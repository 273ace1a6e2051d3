"""Training and cross-validation."""

from collections.abc import Sequence
from typing import Any

from ._base.arguments import integer, keywords_by_position
from ._base.errors import XGBoostError, wrong_type
from ._core.booster import Booster, Evals, Metric, ModelSource, checked_evals
from ._core.matrix import DMatrix, QuantileDMatrix, checked_matrix
from ._core.params import Params, revises_trees
from ._training.cross_validation import cv
from ._training.fold_boosters import CVPack
from ._training.loop import run_rounds, standard_callbacks, without_repeats
from .callback import CallbackContainer, TrainingCallback

__all__ = ["CVPack", "cv", "train"]

cv.__module__ = __name__  # pickles name the function by this


@keywords_by_position
def train(
    params: Params,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    *,
    evals: Evals | None = None,
    obj: Any = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: TrainingCallback.EvalsLog | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: Booster | ModelSource | None = None,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Metric | None = None,
) -> Booster:
    """Trains `num_boost_round` rounds, on top of a copy of `xgb_model` if one is given.

    Under `process_type="update"` it instead returns that many rounds of `xgb_model`, revised.

    Each (matrix, name) of `evals` is scored after every round, by the parameter `eval_metric` and
    by `custom_metric(predictions, matrix)`. The scores go to `evals_result[name][metric]`, and are
    printed every `verbose_eval` rounds; on a terminal, True gives a progress bar instead. Early
    stopping watches the last metric of the last matrix, and gives the model as it was after its
    `best_iteration`.

    `obj(margins, dtrain)` returns the gradients and hessians of a loss of your own. With it,
    `custom_metric` gets margins too.
    """
    if obj is not None and not callable(obj):
        raise wrong_type("obj", obj, "a function; the parameter objective takes names")
    checked_matrix("dtrain", dtrain)
    rounds = integer("num_boost_round", num_boost_round)
    watched = checked_evals(evals)
    names = [name for _, name in watched]
    if len(set(names)) < len(names):
        raise XGBoostError(f"evals has the names {names}, but they must all differ.")
    for matrix, name in watched:
        if isinstance(matrix, QuantileDMatrix) and matrix._cuts_id is not dtrain._cuts_id:
            raise XGBoostError(
                f"evals has the QuantileDMatrix {name!r} with cuts of its own, which would make "
                "its scores wrong. Make it with ref=dtrain, or use a DMatrix."
            )
    if evals_result is not None and not hasattr(evals_result, "update"):
        raise wrong_type("evals_result", evals_result, "a dict")
    hooks = standard_callbacks(callbacks, rounds, verbose_eval, early_stopping_rounds, maximize)
    container = CallbackContainer(hooks, custom_metric, output_margin=obj is not None)

    settings = (
        None if params is None else without_repeats(params, rounds, early_stopping_rounds, maximize)
    )
    model = Booster(settings, [dtrain], xgb_model)
    if xgb_model is not None and rounds > 0:  # an inherited best round would hide the new ones
        model.set_attr(best_iteration=None, best_score=None)
    if rounds > 0 and revises_trees(model):  # so that callbacks count the rounds from 0
        model._expect(dtrain)
    trained: Booster = run_rounds(
        model,
        container,
        rounds,
        lambda booster, epoch: booster.update(dtrain, epoch, obj),
        dtrain,
        watched,
    )[0]

    if evals_result is not None:
        evals_result.update(container.history)
    return trained.reset()
