"""A model and the rows that it is judged on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .._base.errors import XGBoostError
from .._core.booster import Booster
from .._core.matrix import DMatrix
from .._scoring.scored import Scored
from .._scoring.tasks import Kind, classes_of, fitting_metrics, is_first_of_two, kind_of
from .._scoring.truth import Truth
from .._scoring.words import plain


@dataclass
class Subject:
    booster: Booster
    matrix: DMatrix
    feature_names: list[str]
    targets: list[str] = field(default_factory=list)
    classes: list[Any] | None = None  # in the model's order
    positive: Any = None  # one of two classes, if not the model's own
    role: Literal["held-out", "training"] | None = None  # of the rows, if that is known
    source: str | None = None
    learnt: Truth | None = None  # the training rows' labels
    history: Mapping[str, Mapping[str, Sequence[Any]]] = field(default_factory=dict)
    dates: Sequence[str] = ()  # the features that count days since 1970
    query_names: Sequence[Any] | None = None

    @cached_property
    def _as_trained(self) -> Scored:
        scored = Scored.of(self.booster, self.matrix)
        if scored.facts.uses_queries and scored.truth.qid is None:
            raise XGBoostError("The model ranks, so its report needs each row's query, as qid.")
        if not scored.truth.row_weights.any():
            raise XGBoostError("Every row has a weight of 0, so nothing can be scored.")
        if scored.facts.uses_queries and not np.isin(scored.truth.label, np.arange(32)).all():
            scored.params["ndcg_exp_gain"] = False  # 2**label - 1 is only for whole grades
        return scored

    @cached_property
    def swapped(self) -> bool:
        """Whether the positive class is the model's first."""
        return is_first_of_two(classes_of(self._as_trained, self.classes), self.positive)

    @cached_property
    def scored(self) -> Scored:
        return self._as_trained.with_classes_swapped() if self.swapped else self._as_trained

    @cached_property
    def baseline(self) -> Scored:
        return self.scored.baseline(self.learnt)

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.scored.predictions().astype(np.float64)

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.scored)

    @cached_property
    def metric(self) -> str:
        """The one that the page opens with."""
        return fitting_metrics(self.scored)[0]

    @cached_property
    def loss(self) -> str:
        """Unlike accuracy, it sees every change in a classifier's probabilities."""
        suited = fitting_metrics(self.scored)
        return next((name for name in suited if name.endswith("logloss")), suited[0])

    @cached_property
    def class_names(self) -> list[str]:
        """The positive one of two comes last."""
        count = max(self.scored.margins.shape[1], 2)
        names = [plain(label) for label in self.classes or range(count)]
        if len(names) != count:
            raise XGBoostError(f"The model names {len(names)} classes, but predicts {count}.")
        return names[::-1] if self.swapped else names

    @cached_property
    def target_names(self) -> list[str]:
        count = self.scored.truth.label.shape[1]
        if len(self.targets) == count:
            return [plain(name) for name in self.targets]
        return ["target"] if count == 1 else [f"target {index}" for index in range(count)]

    def shuffled_rows(self, most: int) -> np.ndarray:
        """A sample of about `most` rows that have weight, in whole queries."""
        truth = self.scored.truth
        keys = np.random.Philox(key=0).random_raw(truth.units)[truth.unit_of_row]
        order = np.argsort(keys, kind="stable")
        order = order[truth.row_weights[order] > 0]
        return np.asarray(order[keys[order] <= keys[order[:most][-1]]])

    def rows_for(self, tree_visits: int, fewest: int, most: int) -> int:
        """How many rows can pass through all the trees within a budget."""
        trees = self.booster.num_boosted_rounds() * self.scored.margins.shape[1]
        return int(np.clip(tree_visits // max(trees, 1), fewest, most))
