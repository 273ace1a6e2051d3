"""Whether early stopping maximises a score, and the check on a direction that is only assumed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._base.errors import XGBoostError
from .._core.booster import Booster, Metric
from .._core.facts import metric_facts
from .._core.matrix import DMatrix
from ..collective import is_distributed
from ..objective import OnDevice

# The objective's own loss after an epoch, or NaN if it cannot be computed.
LossAt: TypeAlias = Callable[[int], float]

# The last round's score, with its predictions dealt to other rows by a generator, or else as is.
ScoreAfter: TypeAlias = Callable[[np.random.Generator | None], float]

_SHUFFLES = 40
_LEAST_WORSE_SHARE = 0.1  # a model without skill has about half
_WORDS_FOR_LOSS = ("deviance", "error", "loss")
_WORDS_THAT_INVERT = {"inverse", "minus", "neg", "negative"}
_FEWEST_EPOCHS_IN_TREND = 4
_CLEAR_CORRELATION = 0.8


@dataclass(frozen=True)
class Direction:
    maximize: bool
    assumed: bool = False


def direction_of(metric: str) -> Direction:
    """A built-in metric's own. Of other names, those like scikit-learn's scores are maximised."""
    name = metric.lower()
    maximize = name.endswith("_score")
    if (facts := metric_facts(name.removesuffix("_score"))) is not None:
        # A brier_score is a loss, but an rmse_score may have been negated to suit its name.
        return Direction(facts.higher_is_better, assumed=maximize and not facts.higher_is_better)
    *others, last = re.split(r"[\W_]+", name.removesuffix("_score"))
    # The last word can confirm the direction, as in roc_auc_score and mean_absolute_error.
    facts = metric_facts("error" if last in _WORDS_FOR_LOSS else last)
    confirmed = facts is not None and facts.higher_is_better == maximize
    return Direction(maximize, assumed=not confirmed or not _WORDS_THAT_INVERT.isdisjoint(others))


def check_direction(
    metric: str, scores: Sequence[float], loss_at: LossAt | None, rescore: ScoreAfter
) -> None:
    """Refuses an assumed direction under which the scores got worse as the model got better.

    `loss_at` is None for a custom objective, whose loss is taken to fall.
    """
    direction = direction_of(metric)
    sign = -1 if direction.maximize else 1
    costs = np.array(scores) * sign
    if not direction.assumed or not (costs > costs[0]).any():
        return
    first_is_best = not direction.maximize and not (costs < costs[0]).any()
    if loss_at is None:
        contradicted = first_is_best
    elif first_is_best or np.median(costs) > costs[0]:  # losses cost a prediction each
        epochs = np.unique(np.geomspace(1, len(costs), 8).round().astype(int)) - 1
        losses = np.array([loss_at(int(epoch)) for epoch in epochs])
        fell = bool((losses < losses[0]).any())
        contradicted = fell and (first_is_best or _move_apart(costs[epochs], losses))
    else:
        contradicted = False
    if contradicted and not _chance_does_no_better(costs[-1], lambda rng: sign * rescore(rng)):
        verb, moved = ("maximised", "fell") if direction.maximize else ("minimised", "rose")
        raise XGBoostError(
            f"Early stopping {verb} {metric!r}, but it {moved} as training lowered the loss, so "
            "its direction is in doubt. Give maximize=True or maximize=False to train or cv, or "
            "give an estimator callbacks=[EarlyStopping(rounds=..., maximize=...)] in place of "
            "early_stopping_rounds."
        )


def shuffled_scores(
    booster: Booster,
    matrix: DMatrix,
    function: Metric,
    margins: bool,
    rng: np.random.Generator | None,
) -> dict[str, float]:
    """Empty if the function fails, as one that keeps a state may when it is called out of turn."""

    def score(predictions: Any, rows: DMatrix) -> Any:
        count = len(predictions)
        return function(predictions if rng is None else predictions[rng.permutation(count)], rows)

    placed = OnDevice(score, function.like) if isinstance(function, OnDevice) else score
    try:
        return dict(booster._scores(matrix, placed, margins))
    except Exception:
        if is_distributed():  # the workers may have stopped at different exchanges
            raise
        return {}


def _chance_does_no_better(cost: float, cost_after: ScoreAfter) -> bool:
    """Tells a model that overfits from the start from a score that is read the wrong way round.

    Under the wrong direction, predictions look better once they are shuffled among the rows.
    """
    if not np.isclose(cost_after(None), cost, rtol=1e-9, atol=0):  # it is no function of the rows
        return False
    rng = np.random.default_rng(0)
    shuffled = np.array([cost_after(rng) for _ in range(_SHUFFLES)])
    changed = shuffled[~np.isclose(shuffled, cost, rtol=1e-5, atol=0)]
    return bool((changed > cost).sum() > _LEAST_WORSE_SHARE * len(changed))


def _move_apart(costs: np.ndarray, losses: np.ndarray) -> bool:
    """Noise can make an early round other than the first look best, but leaves the trend."""
    with np.errstate(all="ignore"):
        correlation = np.corrcoef(costs, losses)[0, 1]
    return len(costs) >= _FEWEST_EPOCHS_IN_TREND and bool(correlation < -_CLEAR_CORRELATION)
