"""Margins with their labels, which the core can score under any weights without the trees."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import metrics, training
from .._base.errors import XGBoostError
from .._core.booster import Booster
from .._core.facts import ObjectiveFacts, metric_facts, objective_facts
from .._core.matrix import DMatrix
from .._core.params import given_params
from ..config import config_context
from .bootstrap import Comparison, Scorer, mean_scorer, paired_bootstrap
from .truth import Truth

# Parameters that `metrics.evaluate` takes, with its names for them.
METRIC_OPTIONS = {
    "metric_ties": "ties",
    "ndcg_exp_gain": "exp_gain",
    "relevance_threshold": "relevance_threshold",
    "skip_without_positives": "skip_without_positives",
    "nthread": "nthread",
}
_LOSS_PARAMS = (
    "aft_loss_distribution",
    "aft_loss_distribution_scale",
    "expectile_alpha",
    "huber_slope",
    "num_class",
    "quantile_alpha",
    "tweedie_variance_power",
)
# The intercept of any other objective is already the constant with the least loss.
_INEXACT_INTERCEPTS = ("reg:pseudohubererror", "reg:expectileerror", "survival:aft")
_ROUNDS_TO_CONVERGE = 30


@dataclass(frozen=True)
class Scored:
    params: dict[str, Any]  # as from objective_params
    truth: Truth
    margins: np.ndarray  # a column for each output

    @staticmethod
    def of(booster: Booster, matrix: DMatrix) -> Scored:
        truth = Truth.of(matrix)
        margins = booster.predict(matrix, output_margin=True, strict_shape=True)
        params = objective_params(booster)
        if truth.label.shape[1] > 1:
            params["num_target"] = truth.label.shape[1]
        return Scored(params, truth, margins)

    @staticmethod
    def of_predictions(
        names: Sequence[str], truth: Truth, predictions: np.ndarray, params: dict[str, Any]
    ) -> Scored:
        """For the metrics `names`, under an objective whose link gives these predictions back."""
        of_classes = predictions.shape[1] > truth.label.shape[1] and not (
            {"quantile", "expectile"} & {*names}
        )
        if (of_classes or "logloss" in names) and ((predictions < 0) | (predictions > 1)).any():
            raise XGBoostError(
                f"For {', '.join(names)}, scores must be probabilities, from 0 to 1."
            )
        if of_classes:
            link = {"objective": "multi:softprob", "num_class": predictions.shape[1]}
            predictions = np.log(np.maximum(predictions, np.finfo(np.float32).tiny))
        else:
            link = {"objective": "reg:squarederror", "num_target": predictions.shape[1]}
        return Scored({**params, **link}, truth, predictions)

    @property
    def facts(self) -> ObjectiveFacts:
        return objective_facts(self.params["objective"])

    def take(self, rows: np.ndarray) -> Scored:
        return Scored(self.params, self.truth.take(rows), self.margins[rows])

    def with_classes_swapped(self) -> Scored:
        """Of two classes, with the other as the positive one."""
        truth = replace(self.truth, labels={"label": 1 - self.truth.labels["label"]})
        margins = -self.margins if self.margins.shape[1] == 1 else self.margins[:, ::-1]
        return Scored(self.params, truth, margins)

    def baseline(self, learnt: Truth | None = None) -> Scored:
        """What needs no features: a random order, or the best constant for the labels `learnt`.

        These default to the scored rows' own. Offsets are added to the constant.
        """
        if self.facts.uses_queries:
            params = {**self.params, "metric_ties": "expected"}
            return Scored(params, self.truth, np.zeros_like(self.margins))
        learnt = learnt or self.truth
        exact = learnt.offsets is None and self.params["objective"] not in _INEXACT_INTERCEPTS
        if exact and self.facts.task == "multiclass":  # a row for each class spares their margins
            totals = np.bincount(learnt.label[:, 0].astype(np.intp), learnt.weights)
            learnt = Truth({"label": np.arange(len(totals))}, totals)
        rate, rounds = (0, 1) if exact else (1, _ROUNDS_TO_CONVERGE)
        params = {**self.params, "eta": rate, "lambda": 0, "min_child_weight": 0}
        with config_context(verbosity=0):
            constant = training.train(params, learnt.matrix(learnt.offsets), rounds)
        return replace(
            self, margins=Scored.of(constant, self.truth.matrix(self.truth.offsets)).margins
        )

    def predictions(self) -> np.ndarray:
        """A column for each output. Classifiers give probabilities wherever their loss has any."""
        linked = {"binary:logitraw": "binary:logistic", "multi:softmax": "multi:softprob"}
        objective = linked.get(self.params["objective"], self.params["objective"])
        return self._treeless(objective=objective).predict(self._matrix(), strict_shape=True)

    def scores(self, names: Sequence[str]) -> dict[str, float]:
        return dict(self._treeless(eval_metric=list(names))._scores(self._matrix(), None, False))

    def per_query(self, names: Sequence[str]) -> np.ndarray:
        """A row for each metric and a column for each query."""
        options = {
            new: self.params[old] for old, new in METRIC_OPTIONS.items() if old in self.params
        }
        truth = self.truth
        found = metrics.evaluate(
            names, truth.label, self.margins, qid=truth.qid, per_query=True, **options
        )
        return np.array(list(found.values()))

    def scorer(self, names: Sequence[str]) -> Scorer:
        if self.truth.qid is not None and all(map(is_mean_over_queries, names)):
            return mean_scorer(self.per_query(names), self.truth.unit_weights)
        booster, matrix = self._treeless(eval_metric=list(names)), self._matrix()

        def score(counts: np.ndarray) -> list[float]:
            matrix.set_weight(counts * self.truth.unit_weights)
            return [value for _, value in booster._scores(matrix, None, False)]

        return score

    def compare(self, other: Scored, names: Sequence[str], **options: Any) -> list[Comparison]:
        """`other` has the same rows. `options` are those of `paired_bootstrap`."""
        names = list(dict.fromkeys(names))
        check_queries(names, self.truth.qid is not None)
        scorers = self.scorer(names), other.scorer(names)
        return paired_bootstrap(names, *scorers, self.truth.units, **options)

    def _matrix(self) -> DMatrix:
        return self.truth.matrix(self.margins)

    def _treeless(self, **params: Any) -> Booster:
        """A model that adds nothing to a matrix's base margins."""
        with config_context(verbosity=0):  # the parameters gave their warnings when they were set
            return training.train({**self.params, **params}, self._matrix(), 0)


def is_mean_over_queries(metric: str) -> bool:
    """Whether it is one when the rows have queries."""
    return ranks(metric) or metric in ("auc", "aucpr")


def check_queries(names: Sequence[str], has_queries: bool) -> None:
    if not has_queries and (ranking := next(filter(ranks, names), None)):
        raise XGBoostError(
            f"{ranking} is a mean over queries, so its interval needs each row's qid."
        )


def ranks(metric: str) -> bool:
    facts = metric_facts(metric)
    return facts is not None and facts.task == "ranking"


def objective_params(booster: Booster) -> dict[str, Any]:
    """The objective, and what else defines a model's predictions and metrics."""
    given = given_params(booster)
    params = {name: given[name] for name in (*_LOSS_PARAMS, *METRIC_OPTIONS) if name in given}
    return {**params, "objective": _learner(booster)["objective"]["name"]}


def metrics_of(booster: Booster) -> list[str]:
    """Those of `eval_metric`, or else the objective's own."""
    return [metric["name"] for metric in _learner(booster)["metrics"]]


def _learner(booster: Booster) -> Any:
    return json.loads(booster.save_config())["learner"]
