"""Ranking metrics, areas under curves and metrics of predictions, for scores from any model.

Arrays may be NumPy, CuPy or PyTorch. The work runs where `score` lives unless `device` says
otherwise, and gives the same bits everywhere. Scores of any type are compared exactly.

All functions take the options of `evaluate`. docs/metrics.md has the formulas.
"""

from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_double, c_int64, pointer
from numbers import Real
from typing import Any

import numpy as np

from ._base.arguments import as_list, c_text, integer
from ._base.errors import XGBoostError
from ._base.library import Scores, call
from ._core.params import param_pairs
from ._input.frame_views import view_field
from ._input.query_ids import view_queries
from ._scoring.bootstrap import Comparison

__all__ = [
    "Comparison",
    "accuracy",
    "auc",
    "aucpr",
    "brier",
    "compare",
    "evaluate",
    "f1",
    "mean_average_precision",
    "mrr",
    "ndcg",
    "precision",
    "r2",
    "recall",
]


def evaluate(
    metrics: Iterable[str],
    label: Any,
    score: Any,
    *,
    weight: Any = None,
    qid: Any = None,
    group: Any = None,
    ties: str = "expected",
    exp_gain: bool = True,
    relevance_threshold: float | None = None,
    skip_without_positives: bool = False,
    per_query: bool = False,
    device: str | None = None,
    nthread: int | None = None,
) -> dict[str, Any]:
    """Several metrics from one sort, by their `eval_metric` names, such as "ndcg@10" or "map-".

    `qid` (a number or text for each row, in any order) or `group` (the sizes of consecutive
    queries) defines the queries. `weight` has a value for each query, or for each row if there are
    no queries.

    `ties` is "expected" for the mean over all orders of tied scores, or "input" for their input
    order. `exp_gain` makes NDCG's gain 2**label - 1 rather than the label. With
    `relevance_threshold`, the other ranking metrics and the areas count a row as positive if its
    label is at least that. `skip_without_positives` leaves out the queries that have no such row.

    Each name maps to a float or, with `per_query`, to a NumPy array with a value for each query,
    by rising `qid`. A query that the mean leaves out has NaN there.
    """
    wanted = as_list("metrics", metrics, "a list of names")
    names = list(dict.fromkeys(c_text("a metric", name) for name in wanted))
    settings = {
        "metric_ties": ties,
        "ndcg_exp_gain": exp_gain,
        "relevance_threshold": relevance_threshold,
        "skip_without_positives": skip_without_positives,
        "device": device,
        "nthread": nthread,
    }
    pairs = [(b"eval_metric", name) for name in names]
    pairs += [(key.encode(), c_text(key, text)) for key, text in param_pairs(settings)]
    keys, texts = ((c_char_p * len(pairs))(*side) for side in zip(*pairs, strict=True))

    rows = Scores(pointer(view_field("label", label)), pointer(view_field("score", score)))
    if weight is not None:
        rows.weight = pointer(view_field("weight", weight))
    for field, array in (("group", group), ("qid", qid)):
        if array is not None:
            setattr(rows, field, pointer(view_queries(field, array)))

    means, each, queries = POINTER(c_double)(), POINTER(c_double)(), c_int64()
    call(
        "evaluate_scores",
        rows,
        keys,
        texts,
        len(pairs),
        means,
        each if per_query else None,
        queries,
    )
    if not per_query:
        return {name.decode(): means[index] for index, name in enumerate(names)}
    shape = (len(names), queries.value)
    table = np.ctypeslib.as_array(each, shape).copy() if queries.value else np.empty(shape)
    return {name.decode(): values for name, values in zip(names, table, strict=True)}


def compare(
    metric: str,
    label: Any,
    first: Any,
    second: Any,
    *,
    weight: Any = None,
    qid: Any = None,
    group: Any = None,
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """A metric of the scores `first` less that of `second`, with a paired bootstrap interval.

    `metric` is any `eval_metric` name that needs only labels and predictions, such as "auc",
    "rmse" or "ndcg@10". Rows are resampled or, with `qid` or `group`, whole queries. `options` are
    those of `evaluate`, or a metric's parameters, such as `quantile_alpha`.
    """
    from ._scoring.columns import compare_columns  # here, since it imports this module

    c_text("metric", metric)
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise XGBoostError(f"confidence is {confidence!r}, but must be above 0 and below 1.")
    resampling = {
        "confidence": float(confidence),
        "resamples": integer("resamples", resamples, 20, 10**6),
        "seed": integer("seed", seed, -(2**63), 2**64 - 1),
    }
    sides, fields = (
        {"first": first, "second": second},
        {"weight": weight, "qid": qid, "group": group},
    )
    return compare_columns(metric, label, sides, fields, options, resampling)


def ndcg(
    label: Any, score: Any, *, k: int | None = None, no_positives: int = 1, **options: Any
) -> Any:
    """Normalised discounted cumulative gain over the first `k` ranks, or all.

    A query without positives scores `no_positives`, which is 1 or 0.
    """
    return _one(_name("ndcg", k, no_positives), label, score, options)


def mean_average_precision(
    label: Any, score: Any, *, k: int | None = None, no_positives: int = 1, **options: Any
) -> Any:
    """The precisions at the hits in the first `k` ranks, over the lesser of `k` and the positives.

    A query without positives scores `no_positives`, which is 1 or 0.
    """
    return _one(_name("map", k, no_positives), label, score, options)


def precision(
    label: Any, score: Any, *, k: int | None = None, threshold: float | None = None, **options: Any
) -> Any:
    """The share of positives among the rows that are predicted to be positive, as for `f1`.

    With `k`, or with queries and no `threshold`, it is their share in each query's first `k` ranks,
    or in the whole of a shorter query.
    """
    return _one(_name("precision", k, threshold=threshold), label, score, options)


def recall(
    label: Any,
    score: Any,
    *,
    k: int | None = None,
    threshold: float | None = None,
    no_positives: int = 1,
    **options: Any,
) -> Any:
    """The share of the positives that are predicted to be positive, as for `f1`.

    With `k`, or with queries and no `threshold`, it is the share of each query's positives that are
    in its first `k` ranks. A query without positives then scores `no_positives`, which is 1 or 0.
    """
    return _one(_name("recall", k, no_positives, threshold), label, score, options)


def mrr(label: Any, score: Any, *, k: int | None = None, **options: Any) -> Any:
    """One over the rank of the first positive, or 0 if the first `k` ranks hold none."""
    return _one(_name("mrr", k), label, score, options)


def auc(label: Any, score: Any, **options: Any) -> Any:
    """The area under the ROC curve.

    `score` may have a column for each class, or for each column of `label`. With queries, labels
    may be graded, and the value is the share of rightly ordered pairs of unequal labels.
    """
    return _one("auc", label, score, options)


def aucpr(label: Any, score: Any, **options: Any) -> Any:
    """The area under the interpolated precision-recall curve.

    `score` may have a column for each class, or for each column of `label`.
    """
    return _one("aucpr", label, score, options)


def f1(label: Any, score: Any, *, threshold: float | None = None, **options: Any) -> Any:
    """The harmonic mean of precision and recall.

    A row is predicted to be positive if its score is above `threshold`, which defaults to 0.5. With
    more than two classes, `score` is the predicted class or has a column for each. The value is
    then the plain mean over classes, as it is over several columns of `label`.
    """
    return _one(_name("f1", threshold=threshold), label, score, options)


def accuracy(label: Any, score: Any, *, threshold: float | None = None, **options: Any) -> Any:
    """The share of rows whose labels are all predicted rightly. `score` is as for `f1`."""
    return _one(_name("accuracy", threshold=threshold), label, score, options)


def brier(label: Any, score: Any, **options: Any) -> Any:
    """The mean squared error of probabilities, which is summed over more than two classes."""
    return _one("brier", label, score, options)


def r2(label: Any, score: Any, **options: Any) -> Any:
    """The share of the labels' variance that is explained, as a plain mean over columns."""
    return _one("r2", label, score, options)


def _name(
    metric: str, k: int | None = None, no_positives: int = 1, threshold: float | None = None
) -> str:
    if no_positives not in (0, 1):
        raise XGBoostError(f"no_positives is {no_positives!r}, but must be 0 or 1.")
    if threshold is None:
        cutoff = "" if k is None else f"@{integer('k', k, 1)}"
        return metric + cutoff + ("" if no_positives else "-")
    if k is not None:
        raise XGBoostError("k and threshold are both given, but only one can choose the rows.")
    if not (isinstance(threshold, Real) and 0 < threshold < 1):
        raise XGBoostError(f"threshold is {threshold!r}, but must be above 0 and below 1.")
    return f"{metric}@{float(threshold)!r}"


def _one(name: str, label: Any, score: Any, options: dict[str, Any]) -> Any:
    return evaluate([name], label, score, **options)[name]
