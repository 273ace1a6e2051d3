"""`isoboost.report`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.errors import XGBoostError, wrong_type
from .._core.booster import Booster, booster_of
from .._core.facts import objective_facts
from .._core.matrix import DMatrix
from .._input.array_operations import to_host
from .._input.row_order import require_same_order, row_index
from .._scoring.scored import objective_params
from ..sklearn._labels import class_numbers, distinct_labels, saved_classes
from ..sklearn._ranker import _without_qid
from .page import Report, make_report, require_extra
from .subject import Subject


def report(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    weight: Any = None,
    qid: Any = None,
    group: Any = None,
    base_margin: Any = None,
    positive: Any = None,
    evals_result: Mapping[str, Any] | None = None,
) -> Report:
    """A page that says whether a Booster or fitted estimator beats a trivial baseline, and why.

    Give rows that the model was not trained on. `X` is whatever DMatrix takes, with the other
    arguments as there, or a DMatrix that has its own labels. `y` may hold a classifier's own class
    labels, of which `positive` names the one to look for if there are two. `evals_result` is that
    of `train`, for learning curves; an estimator supplies its own.
    """
    require_extra("report")
    booster, options = booster_of("model", model), {}
    if not booster.num_features():
        raise XGBoostError("The model is not trained, so there is nothing to report.")
    if not (evals_result is None or isinstance(evals_result, Mapping)):
        raise wrong_type("evals_result", evals_result, "the dict that train has filled")
    if booster is not model:
        booster = booster[: model._rounds(None)[1] or None]
        booster.set_attr(best_iteration=model.get_booster().attr("best_iteration"))
        options, evals_result = (
            model._matrix_options(),
            evals_result or vars(model).get("evals_result_"),
        )
        if model._kind == "ranker" and qid is None and group is None:
            qid = _without_qid(X)[1]

    classes = _classes(booster)
    fields = {"weight": weight, "qid": qid, "group": group, "base_margin": base_margin}
    if isinstance(X, DMatrix):
        if given := [name for name, value in {"y": y, **fields}.items() if value is not None]:
            raise XGBoostError(f"X is a DMatrix, so {given[0]} must be set on it, not given here.")
        matrix = X
    else:
        data = X if booster is model else model._features(X)
        require_same_order(row_index(X), "y", y)
        label = (
            y
            if classes is None or y is None
            else class_numbers("y", y, distinct_labels("y", y), classes)
        )
        matrix = DMatrix(data, label, **fields, **options)
    if not matrix.num_row():
        raise XGBoostError("X has no rows, so there is nothing to report.")

    subject = Subject(
        booster,
        matrix,
        booster.feature_names or matrix.feature_names or booster._score_keys(),
        targets=[
            str(name)
            for name in getattr(y, "columns", [getattr(y, "name", None)])
            if name is not None
        ],
        classes=None if classes is None else classes.tolist(),
        positive=positive,
        history=evals_result or {},
        query_names=None if qid is None else np.unique(to_host(qid)).tolist(),
    )
    return make_report(subject)


def _classes(booster: Booster) -> np.ndarray | None:
    """The labels that a classifier has recorded, if they are not the numbers from 0."""
    params = objective_params(booster)
    if objective_facts(params["objective"]).task not in ("binary", "multiclass"):
        return None
    return saved_classes(booster, max(int(params.get("num_class", 0)), 2))
