"""What the ranking metrics and areas accept, refuse, and call undefined."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import isoboost
from isoboost import metrics
from isoboost.core import XGBoostError
from rank_reference import draw, evaluate_margins
from samples import assert_still_usable

LABEL, SCORE = [0, 1, 1, 0], [0.1, 0.4, 0.3, 0.35]
WIDE = np.arange(12).reshape(4, 3)
ALL = ["ndcg@3", "map", "pre@2", "recall@2", "mrr", "auc", "aucpr"]


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("ndcg@0", {}, "whole number from 1"),
        ("map@2.5", {}, "whole number from 1"),
        ("map@-", {}, "whole number from 1"),
        ("pre@99999999999", {}, "whole number from 1"),
        ("auc@3", {}, "takes nothing"),
        ("auc-", {}, "unknown"),
        ("rmse", {}, "ndcg, map"),
        ("map", {"label": [0, 2, 1, 0]}, r"label\[1\] is 2, but 'map' needs labels 0 or 1"),
        ("mrr", {"label": [0, 0.5, 1, 0]}, "labels 0 or 1"),
        ("ndcg", {"label": [0, 32, 1, 0]}, "ndcg_exp_gain"),
        ("ndcg", {"label": [0, 1.5, 1, 0]}, "ndcg_exp_gain"),
        ("ndcg", {"label": [0, np.inf, 1, 0], "exp_gain": False}, "finite"),
        ("auc", {"label": [-1, 1, 1, -1]}, "labels from 0 to 1"),
        ("auc", {"label": [0, 1, np.nan, 0], "group": [4]}, r"label\[2\] is nan"),
        ("auc", {"label": [0, 1, 3, 2], "score": WIDE}, "3 classes"),
        ("auc", {"label": [0, 1, 1]}, r"label has shape \(3, 1\)"),
        ("auc", {"label": WIDE % 2}, r"label has shape \(4, 3\)"),
        ("auc", {"score": np.zeros((4, 0))}, "no columns"),
        ("auc", {"score": WIDE, "group": [2, 2]}, "queries and several classes"),
        ("auc", {"score": WIDE, "per_query": True}, "3 columns"),
        ("ndcg", {"score": WIDE}, "one score for each row"),
        ("ndcg", {"group": [2, 1]}, "add up to 3"),
        ("ndcg", {"qid": [1, 2]}, "qid has 2 values"),
        ("ndcg", {"qid": [1, 1, 2, 2], "group": [2, 2]}, "both"),
        ("ndcg", {"weight": [1, 2, 3, 4]}, "one for each query"),
        ("ndcg", {"weight": [1, 2, 3, 4], "group": [2, 2]}, "2 queries"),
        ("ndcg", {"weight": [], "group": [2, 2]}, "empty"),
        ("auc", {"weight": [1, 2]}, "for each row"),
        ("auc", {"weight": [1, -2, 1, 1]}, r"weight\[1\] is -2"),
        ("ndcg", {"ties": "random"}, "metric_ties"),
    ],
)
def test_bad_input_is_refused_with_its_cause(device, name, changes, cause):
    with pytest.raises(XGBoostError, match=cause):
        metrics.evaluate([name], **{"label": LABEL, "score": SCORE, **changes}, device=device)

    assert_still_usable(device)


def test_bad_arguments_are_refused_by_name():
    with pytest.raises(XGBoostError, match="k is 0"):
        metrics.ndcg(LABEL, SCORE, k=0)
    with pytest.raises(XGBoostError, match="no_positives is 2"):
        metrics.recall(LABEL, SCORE, no_positives=2)
    with pytest.raises(XGBoostError, match="no metric"):
        metrics.evaluate([], LABEL, SCORE)
    with pytest.raises(TypeError, match="list of names"):
        metrics.evaluate("auc", LABEL, SCORE)


@pytest.mark.parametrize("group", [None, [10] * 3000, [15_000] * 2])
def test_a_nan_score_is_found_wherever_it_is(device, group):
    label, score = draw(30_000)
    score[20_017] = -np.nan
    cases = [(name, label) for name in ALL] + ([("auc", label * 3)] if group else [])

    for name, labels in cases:
        with pytest.raises(XGBoostError, match="score of row 20017 is NaN"):
            metrics.evaluate([name], labels, score, group=group, device=device)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("auc", {"label": [1, 1, 1, 1]}, "one class"),
        ("aucpr", {"label": [1, 1, 1, 1]}, "one class"),
        ("aucpr", {"weight": [1, 0, 0, 1]}, "one class"),
        ("auc", {"weight": [0, 0, 0, 0]}, "one class"),
        ("auc", {"weight": [1e20, 1, 1, 1e20]}, "3e-19 of the total counts as 0"),
        ("auc", {"score": WIDE}, "a class has no rows"),
        ("auc", {"label": WIDE > 0, "score": WIDE}, "a column of labels"),
        ("auc", {"label": [2, 2, 3, 3], "group": [2, 2]}, "every query"),
        ("ndcg", {"group": [2, 2], "weight": [0, 0]}, "every query"),
        ("ndcg", {"label": [], "score": [], "group": [0]}, "no rows"),
        ("auc", {"label": [], "score": []}, "no rows"),
    ],
)
def test_an_undefined_value_is_nan_with_a_warning(device, name, arguments, cause):
    with pytest.warns(UserWarning, match=f"'{name}' is NaN.*{cause}"):
        got = metrics.evaluate(
            [name], **{"label": LABEL, "score": SCORE, **arguments}, device=device
        )

    assert math.isnan(got[name])
    assert_still_usable(device)


@pytest.mark.parametrize("heavy", [1, 1e17, 1e20, 3e38])
def test_the_weight_of_a_query_that_is_left_out_does_not_matter(device, heavy):
    options = {"group": [2, 2, 2], "weight": [heavy, 1, 3], "device": device}

    assert metrics.auc([0, 0, 1, 0, 0, 1], [1, 2, 3, 2, 2, 1], **options) == 0.25


def test_infinite_scores_have_their_place_and_the_zeros_tie(device):
    got = metrics.evaluate(ALL, LABEL, [np.inf, 0.0, -np.inf, -0.0], device=device)

    assert got == metrics.evaluate(ALL, LABEL, [3, 2, 1, 2])


def test_queries_come_by_rising_id_and_empty_groups_are_none(device):
    options = {"per_query": True, "device": device}

    assert_array_equal(metrics.mrr(LABEL, SCORE, qid=[7, 7, -3, -3], **options), [0.5, 1])
    assert_array_equal(metrics.mrr(LABEL, SCORE, group=[2, 0, 2], **options), [1, 0.5])
    assert metrics.mrr(LABEL, SCORE, group=[2, 0, 2], weight=[3, 9, 1], device=device) == 0.875


@pytest.mark.parametrize("container", [np.array, pd.Series])
@pytest.mark.parametrize("first", [2**25, 2**60])
def test_ids_among_python_objects_keep_all_their_bits(container, first):
    qid = container([first, first, first + 1, first + 1], dtype=object)

    assert_array_equal(metrics.mrr(LABEL, SCORE, qid=qid, per_query=True), [1, 0.5])


def test_a_booster_refuses_what_the_functions_do(device):
    def evaluate(name, label, **info):
        evaluate_margins(isoboost, {"eval_metric": name, "device": device}, label, SCORE, **info)

    with pytest.raises(XGBoostError, match="whole number from 1"):
        evaluate("ndcg@0", LABEL)
    with pytest.raises(XGBoostError, match="labels 0 or 1"):
        evaluate("map", [0, 1, 2, 3])
    with pytest.raises(XGBoostError, match="one for each query"):
        evaluate("map", LABEL, weight=[1, 2, 3, 4])
    model = isoboost.train({"eval_metric": "auc"}, isoboost.DMatrix(WIDE, LABEL), 1)
    with pytest.raises(XGBoostError, match="label is not set"):
        model.eval(isoboost.DMatrix(WIDE))


@pytest.mark.parametrize(
    "library",
    [
        "numpy",
        "torch",
        *(pytest.param(gpu, marks=pytest.mark.gpu) for gpu in ("cupy", "torch-cuda")),
    ],
)
def test_any_array_library_type_and_stride_gives_the_same_bits(library):
    module = pytest.importorskip(library.removesuffix("-cuda"))
    place = {"device": "cuda"} if library == "torch-cuda" else {}
    label, score = draw(3000, distinct=500)
    qid, weight = np.arange(3000) % 7, np.arange(7.0)
    expected = metrics.evaluate(ALL, label, score, qid=qid, weight=weight)

    def strided(values, dtype):
        return module.asarray(np.repeat(values, 2).astype(dtype), **place)[::2]

    arrays = strided(label, bool), strided(score, np.float16)
    info = {"qid": strided(qid, np.int64), "weight": strided(weight, np.float64)}

    assert metrics.evaluate(ALL, *arrays, **info) == expected
    assert metrics.evaluate(ALL, *arrays, **info, device="cpu") == expected
    assert metrics.evaluate(ALL, label, arrays[1], qid=qid, weight=weight) == expected
