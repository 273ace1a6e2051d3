"""`isoboost eval`."""

from argparse import Namespace
from typing import Any

import numpy as np

from .. import metrics, training
from .._base.errors import XGBoostError
from .._core.facts import metric_facts, objective_facts
from .._core.matrix import DMatrix
from .._io.column_types import read_values
from .._io.matrix_fields import read_numbers
from .._io.recipe import Recipe
from .._io.sheet import CATEGORY, Sheet, listed
from .._io.value_formats import NO_LABEL
from .arguments import UsageError
from .inputs import open_data, open_model, read_matrix
from .output import check_outputs, print_fields, tell, to_json
from .targets import Labels, Roles, find_roles, read_labels, usual_metrics

_RANKING_OPTIONS = {
    "metric_ties": "ties",
    "ndcg_exp_gain": "exp_gain",
    "relevance_threshold": "relevance_threshold",
    "skip_without_positives": "skip_without_positives",
    "device": "device",
    "nthread": "nthread",
}


def evaluate(arguments: Namespace) -> None:
    labels, scores = (_of_scores if arguments.model is None else _of_model)(arguments)
    counts = {"rows": len(labels.rows)}
    if labels.qid is not None:
        counts["queries"] = len(np.unique(labels.qid[labels.rows]))
    if arguments.json:
        print(to_json({**counts, "scores": scores}))
    else:
        print_fields([*counts.items(), *((name, f"{v:.6g}") for name, v in scores.items())])


def _of_model(arguments: Namespace) -> tuple[Labels, dict[str, float]]:
    if arguments.score:
        raise UsageError("--score is for a file without a model, which would give its own scores.")
    check_outputs([], [arguments.model, arguments.data])
    model = open_model(arguments.model, arguments.params)
    if "eval_metric" not in arguments.params:
        model.booster.set_param("eval_metric", usual_metrics(model.objective))
    data = open_data(arguments.data, model.recipe.extend(arguments.reading))
    roles = find_roles(data, arguments, model.recipe)
    if roles.qid is None and objective_facts(model.objective).uses_queries:
        raise UsageError(
            "The model ranks, so it needs each row's query: name its column with --qid."
        )
    labels = read_labels(data.sheet, roles, model.recipe.classes, model.objective)
    matrix = read_matrix(data, model.recipe, model.booster, [c.name for c in roles.columns()])
    return labels, dict(model.booster._scores(labels.attach(matrix, model.objective), None, False))


def _of_scores(arguments: Namespace) -> tuple[Labels, dict[str, float]]:
    if arguments.data.lower().endswith((".json", ".ubj")):
        raise UsageError(f"{arguments.data!r} seems to be a model. Give a data file after it.")
    data = open_data(arguments.data, arguments.reading)
    sheet = data.sheet
    if data.sparse is not None:
        raise XGBoostError(
            f"{sheet.source} is LIBSVM, which has no scores. Give a model before it."
        )
    qid = next(filter(sheet.find, ("qid", "query_id", "query")), None)
    roles = find_roles(data, arguments, Recipe(targets=["label"], qid=qid))
    names = arguments.score or ["score"]
    classes = _scored_classes(sheet, roles, len(names), arguments.params)
    labels = read_labels(sheet, roles, classes, None)
    needed = np.isin(np.arange(sheet.rows), labels.rows)
    columns = [read_numbers(sheet, sheet.require(name, "--score"), needed) for name in names]
    scores = np.stack(columns, axis=1)[labels.rows]

    params = dict(arguments.params)
    wanted = params.pop("eval_metric", None) or _fitting_metrics(labels, scores, params)
    found: dict[str, float] = {}
    if direct := [n for n in wanted if (facts := metric_facts(n)) and not facts.needs_model]:
        values, queries, weights = labels.select(labels.rows)
        options = {
            option: params[name] for name, option in _RANKING_OPTIONS.items() if name in params
        }
        found |= metrics.evaluate(direct, values, scores, weight=weights, qid=queries, **options)
    if others := [name for name in wanted if name not in direct]:
        found |= _row_metrics(others, labels, scores, params)
    return labels, {name: found[name] for name in wanted if name in found} | found


def _scored_classes(
    sheet: Sheet, roles: Roles, scores: int, params: dict[str, Any]
) -> list[Any] | None:
    """In sorted order. None if the labels are to be taken as the numbers that they are."""
    first = read_values(sheet, roles.targets[0], missing=NO_LABEL)
    classes: list[Any]
    if first.kind == CATEGORY:
        classes = list(first.column.categories or ())
    elif "relevance_threshold" in params:
        return None
    else:
        numbers = first.column.values
        classes = np.unique(numbers[~np.isnan(numbers)]).tolist()
        if not all(number % 1 == 0 for number in classes) or classes == list(range(len(classes))):
            return None
        classes = list(map(int, classes))
        wanted = params.get("eval_metric", ())
        tasks = {facts.task if (facts := metric_facts(name)) else None for name in wanted}
        if classes == [-1, 1] and tasks <= {"binary", "ranking"}:
            return classes
        # Otherwise two numbers may be grades, or a regression's targets.
        of_classes = scores > 1 or tasks == {"binary"}
        if not of_classes or roles.qid is not None or len(roles.targets) > 1:
            return None
    if len(classes) != max(scores, 2):
        return None
    tell(f"The scores are taken to be for {listed(list(map(str, classes[-scores:])))}.")
    return classes


def _fitting_metrics(labels: Labels, scores: np.ndarray, params: dict[str, Any]) -> list[str]:
    binary = "relevance_threshold" in params or np.isin(labels.values[labels.rows], (0, 1)).all()
    if labels.qid is not None:
        return ["ndcg@10", "ndcg", *(["map", "mrr"] if binary else [])]
    if binary or scores.shape[1] > labels.values.shape[1]:
        return ["auc", "aucpr"]
    return ["rmse", "mae"]


def _row_metrics(
    names: list[str], labels: Labels, scores: np.ndarray, params: dict[str, Any]
) -> dict[str, float]:
    """As those of a model that adds nothing to its base margins."""
    values, _, _ = labels.select(labels.rows)
    weights = None if labels.weights is None else labels.weights[labels.rows]
    params = {**params, "objective": "reg:squarederror", "eval_metric": names, "eta": 0}
    of_classes = scores.shape[1] > values.shape[1]
    if (of_classes or "logloss" in names) and not ((scores >= 0) & (scores <= 1)).all():
        raise XGBoostError(f"{labels.source}: the scores must be probabilities, from 0 to 1.")
    if of_classes:
        params |= {"objective": "multi:softprob", "num_class": scores.shape[1]}
        scores = np.log(np.maximum(scores, np.finfo(np.float32).tiny))
    matrix = DMatrix(np.zeros((len(values), 1)), values, weight=weights, base_margin=scores)
    return dict(training.train(params, matrix, 1)._scores(matrix, None, False))
