"""What the core's tables say about each objective and metric."""

import functools
from dataclasses import dataclass
from typing import Literal, TypeAlias

from .._base.errors import XGBoostError
from .._base.library import call_for_json

TaskName: TypeAlias = Literal["regression", "binary", "multiclass", "ranking", "survival"]


@dataclass(frozen=True)
class ObjectiveFacts:
    task: TaskName
    predicts: Literal["value", "probability", "log_odds", "class", "class_probabilities"]
    link: str  # the function from margins to predictions
    uses_queries: bool
    uses_label_bounds: bool


@dataclass(frozen=True)
class MetricFacts:
    task: TaskName
    higher_is_better: bool
    needs_model: bool


@functools.lru_cache
def objective_facts(name: str) -> ObjectiveFacts:
    """Raises XGBoostError, which lists the objectives, if the name is none of them."""
    return ObjectiveFacts(**call_for_json("objective_info", name.encode(errors="replace")))


@functools.lru_cache
def metric_facts(name: str) -> MetricFacts | None:
    """None unless the whole name, with any "@k" and trailing minus, is a built-in metric's."""
    try:
        return MetricFacts(**call_for_json("metric_info", name.encode(errors="replace")))
    except XGBoostError:
        return None
