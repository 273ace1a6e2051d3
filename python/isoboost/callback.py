"""Hooks into the training loop."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

from ._arguments import integer, keywords_by_position, refuse_unimplemented
from ._booster import Booster, Evals, Metric, checked_evals
from ._errors import XGBoostError, wrong_type
from ._matrix import DMatrix

__all__ = [
    "CallbackContainer",
    "EarlyStopping",
    "EvaluationMonitor",
    "LearningRateScheduler",
    "TrainingCallback",
]

_EvalsLog: TypeAlias = dict[str, dict[str, list[float]]]


class TrainingCallback:
    """The base of all callbacks.

    `epoch` counts the rounds of this call to `train` from 0, and `evals_log[data][metric]` lists
    the scores so far.
    """

    EvalsLog: TypeAlias = _EvalsLog

    def before_training(self, model: Booster) -> Booster:
        """Returns the model to train."""
        return model

    def after_training(self, model: Booster) -> Booster:
        """Returns the model that `train` gives back."""
        return model

    def before_iteration(self, model: Booster, epoch: int, evals_log: _EvalsLog) -> bool:
        """Returns True to stop."""
        return False

    def after_iteration(self, model: Booster, epoch: int, evals_log: _EvalsLog) -> bool:
        """Returns True to stop."""
        return False


class CallbackContainer:
    """Evaluates after each round, keeps the scores in `history`, and runs callbacks in order."""

    def __init__(
        self,
        callbacks: Sequence[TrainingCallback],
        metric: Metric | None = None,
        output_margin: bool = True,
        is_cv: bool = False,
    ) -> None:
        refuse_unimplemented(is_cv=is_cv)
        self.callbacks = list(callbacks)
        for index, callback in enumerate(self.callbacks):
            if not isinstance(callback, TrainingCallback):
                raise wrong_type(f"callbacks[{index}]", callback, "an isoboost TrainingCallback")
        if metric is not None and not callable(metric):
            raise wrong_type("custom_metric", metric, "a function; eval_metric takes names")
        self.metric = metric
        self.history: _EvalsLog = {}
        self._output_margin = output_margin

    def before_training(self, model: Booster) -> Booster:
        for callback in self.callbacks:
            model = _returned_model(callback, "before_training", callback.before_training(model))
        return model

    def after_training(self, model: Booster) -> Booster:
        for callback in self.callbacks:
            model = _returned_model(callback, "after_training", callback.after_training(model))
        return model

    def before_iteration(
        self, model: Booster, epoch: int, dtrain: DMatrix, evals: Evals | None
    ) -> bool:
        return any(c.before_iteration(model, epoch, self.history) for c in self.callbacks)

    def after_iteration(
        self, model: Booster, epoch: int, dtrain: DMatrix, evals: Evals | None
    ) -> bool:
        for matrix, name in checked_evals(evals):
            # One score a round for each name: a custom metric replaces its built-in namesake.
            scores = dict(model._scores(matrix, self.metric, self._output_margin))
            for metric, value in scores.items():
                self.history.setdefault(name, {}).setdefault(metric, []).append(value)
        # Every callback sees the last round, whichever of them ends training.
        stops = [c.after_iteration(model, epoch, self.history) for c in self.callbacks]
        return any(stops)


class LearningRateScheduler(TrainingCallback):
    """Sets the learning rate from a function of the epoch, or from a list.

    As in XGBoost, the rate of an epoch is set after that round, so the first round uses `eta`.
    """

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        if not callable(learning_rates) and not isinstance(learning_rates, Collection):
            raise wrong_type("learning_rates", learning_rates, "a function or a list")
        self._rates = learning_rates

    def after_iteration(self, model: Booster, epoch: int, evals_log: _EvalsLog) -> bool:
        if callable(self._rates):
            rate = self._rates(epoch)
        elif epoch < len(self._rates):
            rate = self._rates[epoch]
        else:
            raise XGBoostError(
                f"learning_rates has {len(self._rates)} rates, but needs one for every round."
            )
        model.set_param("learning_rate", rate)
        return False


class EarlyStopping(TrainingCallback):
    """Stops after `rounds` rounds in which the score beat the best by no more than `min_delta`.

    By default the score is the last metric of the last evaluation set. The model gets
    `best_iteration` and `best_score`, and with `save_best` it loses the rounds after the best.
    """

    @keywords_by_position
    def __init__(
        self,
        *,
        rounds: int,
        metric_name: str | None = None,
        data_name: str | None = None,
        maximize: bool | None = None,
        save_best: bool | None = False,
        min_delta: float = 0.0,
    ) -> None:
        if not (hasattr(min_delta, "__float__") and min_delta >= 0):
            raise XGBoostError(f"min_delta is {min_delta!r}, but must be a number of 0 or more.")
        self.rounds = integer("rounds", rounds)
        self.metric_name = metric_name
        self.data = data_name
        self.maximize = maximize
        self.save_best = save_best
        self._min_delta = min_delta
        self._restart(0)

    def _restart(self, earlier_rounds: int) -> None:
        self._earlier_rounds = earlier_rounds
        self._best_epoch: int | None = None
        self._best_score = math.nan

    def before_training(self, model: Booster) -> Booster:
        self._restart(model.num_boosted_rounds())
        return model

    def after_iteration(self, model: Booster, epoch: int, evals_log: _EvalsLog) -> bool:
        if not evals_log:
            raise XGBoostError("Early stopping needs at least one matrix in evals, and a metric.")
        metrics = evals_log[_named_or_last("data_name", self.data, evals_log)]
        metric = _named_or_last("metric_name", self.metric_name, metrics)
        score = metrics[metric][-1]
        if self._best_epoch is not None and not self._improves(metric, score):
            return epoch - self._best_epoch >= self.rounds
        self._best_epoch, self._best_score = epoch, score
        model.set_attr(best_iteration=self._earlier_rounds + epoch, best_score=score)
        return False

    def after_training(self, model: Booster) -> Booster:
        if not self.save_best or self._best_epoch is None:
            return model
        best = self._earlier_rounds + self._best_epoch
        model = model[: best + 1]
        model.set_attr(best_iteration=best, best_score=self._best_score)
        return model

    def _improves(self, metric: str, score: float) -> bool:
        if math.isnan(self._best_score):
            return not math.isnan(score)
        if _higher_is_better(metric) if self.maximize is None else self.maximize:
            return score - self._min_delta > self._best_score
        return score + self._min_delta < self._best_score


def _print_line(line: str) -> None:
    print(line, end="", flush=True)


class EvaluationMonitor(TrainingCallback):
    """Gives `logger` a line with the scores of every `period`-th round and of the last.

    Only the worker numbered `rank` reports, and a lone process is number 0. `show_stdv` concerns
    cross-validation alone.
    """

    def __init__(
        self,
        rank: int = 0,
        period: int = 1,
        show_stdv: bool = False,
        logger: Callable[[str], None] = _print_line,
    ) -> None:
        self.period = integer("period", period, 1)
        self._rank = integer("rank", rank)
        self._logger = logger
        self._unreported: str | None = None

    def after_iteration(self, model: Booster, epoch: int, evals_log: _EvalsLog) -> bool:
        if evals_log and self._rank == 0:
            fields = [
                f"\t{data}-{metric}:{scores[-1]:.5f}"
                for data, metrics in evals_log.items()
                for metric, scores in metrics.items()
            ]
            self._unreported = f"[{epoch}]{''.join(fields)}\n"
            if epoch % self.period == 0:
                self._report()
        return False

    def after_training(self, model: Booster) -> Booster:
        self._report()
        return model

    def _report(self) -> None:
        line, self._unreported = self._unreported, None
        if line is not None:
            self._logger(line)


def _higher_is_better(metric: str) -> bool:
    # XGBoost's names count as prefixes, as they do there. Ours must not claim a "recall_loss".
    if metric.startswith(("auc", "map", "ndcg", "pre")):
        return not metric.startswith("mape")
    return metric.partition("@")[0].partition("-")[0] in ("mrr", "recall")


def _named_or_last(argument: str, name: str | None, choices: dict[str, Any]) -> str:
    if name is None:
        return next(reversed(choices))
    if name not in choices:
        raise XGBoostError(f"{argument} is {name!r}, but must be one of {list(choices)}.")
    return name


def _returned_model(callback: TrainingCallback, hook: str, model: object) -> Booster:
    if not isinstance(model, Booster):
        raise wrong_type(f"The result of {type(callback).__name__}.{hook}", model, "the model")
    return model
