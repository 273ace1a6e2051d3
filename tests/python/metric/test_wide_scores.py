"""Scores that float32 would merge are compared as they are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import metrics as reference

from isoboost import metrics
from isoboost.core import XGBoostError
from packages import on
from rank_reference import draw

RANKED = ["ndcg", "ndcg@3", "map", "pre@2", "recall@2", "mrr", "auc", "aucpr"]

# Each keeps the order and the ties of whole numbers below 2^20 in magnitude.
WIDENINGS = {
    "near 1": lambda ranks: 1 + ranks * 2.0**-52,
    "partly merged": lambda ranks: -1000 + ranks * 2.0**-17,
    "tiny": lambda ranks: ranks * 1e-300,
    "huge": lambda ranks: ranks * 1e300,
    "int32": lambda ranks: (ranks + 2**30).astype(np.int32),
    "uint32": lambda ranks: (ranks + 2**31).astype(np.uint32),
    "int64": lambda ranks: ranks - 2**62,
    "uint64": lambda ranks: (ranks + 2**20).astype(np.uint64) + np.uint64(2**63 - 2**20),
}


@pytest.mark.parametrize("ties", ["expected", "input"])
@pytest.mark.parametrize("queries", [1, 90])
@pytest.mark.parametrize("widen", WIDENINGS.values(), ids=WIDENINGS)
def test_wide_scores_rank_as_their_ranks_do(device, widen, queries, ties):
    label, ranks = draw(3001, distinct=700)
    options = {"qid": np.arange(3001) % queries, "ties": ties}

    got = metrics.evaluate(RANKED, label, on(device, widen(ranks.astype(np.int64))), **options)

    assert got == metrics.evaluate(RANKED, label, ranks, **options)


@pytest.mark.parametrize("threads", [1, 3])
def test_saturated_probabilities_keep_their_area(device, threads):
    rng = np.random.default_rng(0)
    label, weight = rng.integers(0, 2, 70_000), rng.integers(1, 4, 70_000)
    score = 1 / (1 + np.exp(-14 - 2 * label - rng.normal(size=70_000)))

    got = metrics.auc(label, score, weight=weight, device=device, nthread=threads)

    assert got == pytest.approx(reference.roc_auc_score(label, score, sample_weight=weight), 1e-12)


def test_auc_orders_wide_grades(device):
    grades, score = draw(500, grades=40, distinct=100)
    options = {"qid": np.arange(500) % 7, "per_query": True, "exp_gain": False, "device": device}
    times = 1_790_000_000 + grades.astype(np.int64)

    got = metrics.evaluate(["ndcg", "auc"], times, score, **options)

    assert_array_equal(got["auc"], metrics.auc(grades, score, **options))
    assert_array_equal(got["ndcg"], metrics.ndcg(times, score, **options))


def test_each_column_of_a_strided_array_is_ranked(device):
    rng = np.random.default_rng(0)
    label = rng.integers(0, 3, 500)
    ranks = rng.integers(0, 50, (500, 6)) + 20 * np.eye(3, dtype=int).repeat(2, axis=1)[label]
    names = ["auc", "aucpr", "f1", "accuracy"]

    got = metrics.evaluate(names, label, on(device, 1 + ranks * 1e-12)[:, ::2])

    assert got == metrics.evaluate(names, label, np.float32(ranks[:, ::2]))


@pytest.mark.parametrize(
    "container",
    [
        list,
        pd.Series,
        lambda values: np.array(values, object),
        lambda values: pd.Series(values, dtype=object),
        lambda values: pd.Series(pd.array(values)),
        lambda values: pytest.importorskip("polars").Series(values),
        lambda values: pytest.importorskip("pyarrow").array(values),
    ],
)
@pytest.mark.parametrize("values", [[2**60, 2**60 + 1], [0.5, 0.5 + 1e-15]])
def test_no_container_rounds_its_scores(container, values):
    assert metrics.auc([0, 1], container(values)) == 1


def test_infinities_zeros_and_nan_among_wide_scores(device):
    label, score = [1, 0, 1, 0, 1, 0], np.array([np.inf, 1e300, 0.0, -0.0, -1e300, -np.inf])
    options = {"per_query": True, "group": [2, 2, 2]}

    assert_array_equal(metrics.auc(label, on(device, score), **options), [1, 0.5, 1])
    score[3] = np.nan
    with pytest.raises(XGBoostError, match="score of row 3 is NaN"):
        metrics.auc(label, on(device, score), **options)


@pytest.mark.parametrize("threshold", [None, 0.7, 0.123456789012])
def test_a_threshold_parts_neighbouring_scores(device, threshold):
    at = threshold or 0.5
    score = on(device, np.array([np.nextafter(at, 0), at, np.nextafter(at, 1)]))

    assert metrics.accuracy([0, 0, 1], score, threshold=threshold) == 1


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_r2_of_timestamps(device, dtype):
    rng = np.random.default_rng(0)
    label = (1_790_000_000 + rng.integers(0, 60, (300, 2)) * [1, 7]).astype(dtype)
    score = label + rng.normal(0, 9, label.shape)

    got = metrics.r2(label, on(device, score))

    assert got == pytest.approx(reference.r2_score(label, score), rel=1e-6)
    assert got == metrics.r2(label, score)
