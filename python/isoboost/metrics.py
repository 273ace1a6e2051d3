"""Ranking metrics and areas under curves, for scores from any model.

Arrays may be NumPy, CuPy or PyTorch. The work runs where `score` lives unless `device` says
otherwise, and gives the same bits everywhere. Scores are compared as float32.

All functions take the options of `evaluate`. docs/metrics.md has the formulas.
"""

from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_double, c_int64, pointer
from typing import Any

import numpy as np

from ._base.arguments import as_list, c_text, integer
from ._base.errors import XGBoostError
from ._base.library import Scores, call
from ._core.params import param_pairs
from ._input.frame_views import view_field, view_integers

__all__ = [
    "auc",
    "aucpr",
    "evaluate",
    "mean_average_precision",
    "mrr",
    "ndcg",
    "precision",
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
    per_query: bool = False,
    device: str | None = None,
    nthread: int | None = None,
) -> dict[str, Any]:
    """Several metrics from one sort, by their `eval_metric` names, such as "ndcg@10" or "map-".

    `qid` (an id for each row, in any order) or `group` (the sizes of consecutive queries) defines
    the queries. `weight` has a value for each query, or for each row if there are no queries.
    `ties` is "expected" for the mean over all orders of tied scores, or "input" for their input
    order. `exp_gain` makes NDCG's gain 2**label - 1 rather than the label.

    Each name maps to a float or, with `per_query`, to a NumPy array with a value for each query,
    by rising `qid`. A query that the mean leaves out has NaN there.
    """
    wanted = as_list("metrics", metrics, "a list of names")
    names = list(dict.fromkeys(c_text("a metric", name) for name in wanted))
    settings = {
        "metric_ties": ties,
        "ndcg_exp_gain": exp_gain,
        "device": device,
        "nthread": nthread,
    }
    pairs = [(b"eval_metric", name) for name in names]
    pairs += [(key.encode(), c_text(key, text)) for key, text in param_pairs(settings)]
    keys, texts = ((c_char_p * len(pairs))(*side) for side in zip(*pairs, strict=True))

    scores = view_field("score", score)
    rows = Scores(pointer(view_field("label", label)), pointer(scores))
    if weight is not None:
        rows.weight = pointer(view_field("weight", weight))
    for field, array in (("group", group), ("qid", qid)):
        if array is not None:
            setattr(rows, field, pointer(view_integers(field, array)))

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


def precision(label: Any, score: Any, *, k: int | None = None, **options: Any) -> Any:
    """The share of positives in the first `k` ranks, or in the whole of a shorter query."""
    return _one(_name("pre", k), label, score, options)


def recall(
    label: Any, score: Any, *, k: int | None = None, no_positives: int = 1, **options: Any
) -> Any:
    """The share of a query's positives that are in its first `k` ranks.

    A query without positives scores `no_positives`, which is 1 or 0.
    """
    return _one(_name("recall", k, no_positives), label, score, options)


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


def _name(metric: str, k: int | None, no_positives: int = 1) -> str:
    if no_positives not in (0, 1):
        raise XGBoostError(f"no_positives is {no_positives!r}, but must be 0 or 1.")
    cutoff = "" if k is None else f"@{integer('k', k, 1)}"
    return metric + cutoff + ("" if no_positives else "-")


def _one(name: str, label: Any, score: Any, options: dict[str, Any]) -> Any:
    return evaluate([name], label, score, **options)[name]
