"""XGBClassifier."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arguments import integer, keywords_by_position
from .._base.errors import XGBoostError
from .._core.booster import Booster
from .._core.facts import objective_facts
from .._core.model_attributes import CLASSES_ATTRIBUTE
from .._input.array_operations import device_of, library_of, shape_of, to_host
from ._bases import ClassifierMixin
from ._class_weights import balanced_factors, class_totals, given_factors, weighted_rows
from ._labels import (
    are_numbers_below,
    class_numbers,
    classes_text,
    distinct_labels,
    labels_of,
    saved_classes,
)
from ._model import Plan, XGBModel, task_of
from ._parameters import default_objective, shows_all_parameters
from ._rows import Rows


@shows_all_parameters
class XGBClassifier(ClassifierMixin, XGBModel):  # type: ignore[misc]
    """Boosted trees for classes with any labels, or for several columns of 0 and 1.

    `class_weight` is "balanced", a dict by label or, for several columns, a list of such dicts.
    """

    __module__ = "isoboost.sklearn"
    _kind = "classifier"
    _default_objective = default_objective("binary:logistic")
    class_weight: Any = None  # an estimator that XGBoost pickled lacks it

    @keywords_by_position
    def __init__(
        self, *, objective: Any = _default_objective, class_weight: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(objective=objective, **kwargs)
        self.class_weight = class_weight

    # Fitting

    def _prepare(self, plan: Plan) -> None:
        labels = self._distinct_labels("y", plan.train.label)
        if self._label_columns(plan.train.label) > 1:
            if not are_numbers_below(labels, 2):
                raise XGBoostError(f"y has several columns, so it must hold 0 and 1, not {labels}.")
            classes = np.arange(2)
        else:
            classes = _choose_classes(labels, plan)
        facts = objective_facts(plan.params["objective"])
        if facts.predicts == "value" and plan.objective is None:
            raise XGBoostError(
                f"xgb_model has the objective {plan.params['objective']!r}, which predicts no "
                "classes. Give the classifier the objective to go on with."
            )
        if len(classes) > 2 or facts.task == "multiclass":
            plan.params["num_class"] = len(classes)
            if plan.params["objective"] != "multi:softmax":
                plan.params["objective"] = "multi:softprob"
        plan.attributes[CLASSES_ATTRIBUTE] = classes_text(classes)

        y = plan.train.label
        plan.train = replace(plan.train, label=self._class_numbers("y", y, labels, classes))
        for index, rows in enumerate(plan.evals):
            name, numbers = f"eval_set[{index}][1]", plan.train.label
            if rows.label is not y:
                found = self._distinct_labels(name, rows.label)
                numbers = self._class_numbers(name, rows.label, found, classes)
            plan.evals[index] = replace(rows, label=numbers)
        if self.class_weight is not None:
            plan.train = replace(plan.train, weight=self._class_weighted(plan.train, classes))

    def _class_weighted(self, rows: Rows, classes: np.ndarray) -> Any:
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            factors = balanced_factors(self._class_totals(rows, len(classes)))
        else:
            factors = given_factors(self.class_weight, classes, self._label_columns(rows.label))
        return self._weighted_rows(rows, factors)

    def _class_totals(self, rows: Rows, classes: int) -> np.ndarray:
        return class_totals(rows.label, rows.weight, classes)

    def _weighted_rows(self, rows: Rows, factors: np.ndarray) -> Any:
        return weighted_rows(rows.label, rows.weight, factors)

    def _label_columns(self, y: Any) -> int:
        return (*shape_of(y), 1, 1)[1]

    def _distinct_labels(self, name: str, y: Any) -> np.ndarray:
        return distinct_labels(name, y)

    def _class_numbers(self, name: str, y: Any, labels: np.ndarray, classes: np.ndarray) -> Any:
        return class_numbers(name, y, labels, classes)

    def _strata(self, rows: Rows) -> np.ndarray:
        if self._label_columns(rows.label) > 1:
            return super()._strata(rows)
        return to_host(rows.label).ravel()

    def get_xgb_params(self) -> dict[str, Any]:
        """The parameters for `train`, with the multiclass objective that a fit has chosen."""
        params = super().get_xgb_params()
        params.pop("class_weight", None)
        if self.__sklearn_is_fitted__():
            objective, classes = task_of(self.get_booster())
            params["objective"] = objective if classes else params["objective"]
        return params

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags

    # The fitted model

    @property
    def classes_(self) -> np.ndarray:
        """The label of each column of `predict_proba`; if y has several, their numbers."""
        booster = self.get_booster()
        targets = int(self._model_param("num_target"))
        return np.arange(targets) if targets > 1 else _classes_of(booster)

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    @n_classes_.setter
    def n_classes_(self, count: int) -> None:
        """XGBoost needs this set to wrap a booster in a classifier. Here it is only checked."""
        if self.__sklearn_is_fitted__() and count != self.n_classes_:
            raise XGBoostError(
                f"n_classes_ is set to {count}, but the model has {self.n_classes_}."
            )

    def _check_loaded(self, booster: Booster) -> None:
        super()._check_loaded(booster)
        _classes_of(booster)

    # Prediction

    @keywords_by_position
    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """The likeliest label of each row, or 0 or 1 for each column of y.

        For an array on a GPU, labels that are numbers stay on that GPU.
        """
        booster = self.get_booster()
        objective, count = task_of(booster)
        raw = output_margin or objective in ("multi:softmax", "binary:logitraw")
        scores = self._predict(booster, X, raw, validate_features, base_margin, iteration_range)
        if output_margin:
            return scores
        with device_of(scores):
            numbers = scores.argmax(1) if count > 1 else (scores > (0 if raw else 0.5)) * 1
            classes = saved_classes(booster, max(count, 2))
            return numbers if classes is None else labels_of(numbers, classes)

    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """A column for each of `classes_`, on the GPU if X is a CuPy or PyTorch array there."""
        booster = self.get_booster()
        objective = task_of(booster)[0]
        # These two do not predict probabilities, so a copy with the usual objective does.
        if objective == "multi:softmax":
            booster = Booster({"objective": "multi:softprob"}, model_file=booster)
        elif objective == "binary:logitraw":
            if base_margin is None:  # the intercept, which the copy would take for a probability
                base_margin = np.tile(self.intercept_, (shape_of(X)[0], 1))
            usual = {"objective": "binary:logistic", "base_score": 0.5}
            booster = Booster(usual, model_file=booster)
        probabilities = self._predict(
            booster, X, False, validate_features, base_margin, iteration_range
        )
        if probabilities.ndim == 2:
            return probabilities
        with device_of(probabilities):
            return library_of(probabilities).stack([1 - probabilities, probabilities], 1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose labels are predicted rightly."""
        return self._score_by("accuracy_score", X, y, sample_weight)


def _classes_of(booster: Booster) -> np.ndarray:
    count = max(task_of(booster)[1], 2)
    classes = saved_classes(booster, count)
    return np.arange(count) if classes is None else classes


def _choose_classes(labels: np.ndarray, plan: Plan) -> np.ndarray:
    """The labels of y, unless a model to continue or `num_class` tells of more."""
    if plan.earlier is not None and plan.earlier.num_features() > 0:
        return _classes_of(plan.earlier)
    given = integer("num_class", plan.params.get("num_class") or 0)
    count = max(given, 2)
    if are_numbers_below(labels, count):
        return np.array([False, True]) if labels.dtype == bool and count == 2 else np.arange(count)
    if len(labels) < 2:
        raise XGBoostError(f"y has only one class, {labels}, but a classifier needs two or more.")
    if given and count != len(labels):
        raise XGBoostError(f"num_class is {given}, but y has the {len(labels)} classes {labels}.")
    return labels
