"""What kind of problem some scored rows pose, and which metrics suit it."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from .._base.errors import XGBoostError
from .scored import Scored

Kind: TypeAlias = Literal[
    "binary", "multiclass", "multilabel", "ranking", "regression", "quantiles", "other"
]

_OWN_METRICS = {
    "reg:absoluteerror": "mae",
    "reg:pseudohubererror": "mae",
    "reg:squaredlogerror": "rmsle",
    "reg:squaredlog1perror": "rmsle",
    "reg:quantileerror": "quantile",
    "reg:expectileerror": "expectile",
    "reg:normal": "normal-nloglik",
    "survival:aft": "aft-nloglik",
    "survival:cox": "cox-nloglik",
}


def kind_of(scored: Scored) -> Kind:
    task, objective, label = scored.facts.task, scored.params["objective"], scored.truth.label
    if task == "ranking" or task == "multiclass":
        return task
    if task == "binary" and np.isin(label, (0, 1)).all():
        return "binary" if label.shape[1] == 1 else "multilabel"
    if objective == "reg:quantileerror":
        return "quantiles"
    if task == "survival" or objective in ("reg:expectileerror", "reg:normal"):
        return "other"
    return "regression"


def fitting_metrics(scored: Scored) -> list[str]:
    """The one that a newcomer should read comes first."""
    kind, own = kind_of(scored), _OWN_METRICS.get(scored.params["objective"])
    graded = ["logloss", "auc"] if scored.facts.predicts != "class" else []
    if kind == "binary":
        return ["accuracy", *graded, "precision", "recall"]
    if kind == "multilabel":
        return ["error", *graded[:1], "f1"]
    if kind == "multiclass":
        return ["accuracy", "mlogloss", "f1"]
    if kind == "ranking":
        binary = "relevance_threshold" in scored.params or np.isin(scored.truth.label, (0, 1)).all()
        return ["ndcg@10", "ndcg@3", *(["map", "mrr"] if binary else [])]
    if kind == "regression":
        return list(dict.fromkeys([own or "rmse", "rmse", "mae", "r2"]))
    return [str(own)]


def levels_of(params: dict[str, str]) -> list[str]:
    """The quantiles or expectiles that a model predicts, in the order of its outputs."""
    names = {"reg:quantileerror": "quantile_alpha", "reg:expectileerror": "expectile_alpha"}
    if (name := names.get(params.get("objective", ""))) is None:
        return []
    levels = params[name].strip("[]()").replace(",", " ").split()
    return [np.format_float_positional(np.float32(level), trim="-") for level in levels]


def classes_of(scored: Scored, recorded: Sequence[Any] | None) -> list[Any] | None:
    """A classifier's labels, which are the numbers from 0 unless it has recorded others."""
    if kind_of(scored) not in ("binary", "multiclass"):
        return None
    return list(recorded or range(max(scored.margins.shape[1], 2)))


def is_first_of_two(classes: Sequence[Any] | None, positive: Any) -> bool:
    """Whether a user names the first class as the positive one, which is otherwise the second."""
    if positive is None:
        return False
    wrong = f"The positive class is given as {positive!r}, but"
    if classes is None or len(classes) != 2:
        raise XGBoostError(f"{wrong} the target does not have two classes.")
    exact = [label == positive or str(label) == str(positive) for label in classes]
    loose = [str(label).casefold() == str(positive).strip().casefold() for label in classes]
    for first, second in (exact, loose):
        if first != second:
            return bool(first)
    raise XGBoostError(f"{wrong} must be {classes[0]!r} or {classes[1]!r}.")
