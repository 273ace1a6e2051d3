"""The paired bootstrap."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics as reference

from isoboost import metrics
from isoboost._scoring.bootstrap import share_interval
from isoboost.core import XGBoostError


def two_classifiers(rows, seed=0):
    rng = np.random.default_rng(seed)
    margin = rng.normal(size=rows) * 2
    label = rng.random(rows) < 1 / (1 + np.exp(-margin))
    noisy = margin + rng.normal(size=rows)
    return label.astype(int), 1 / (1 + np.exp(-margin)), 1 / (1 + np.exp(-noisy))


@pytest.mark.parametrize(
    ("metric", "function"),
    [
        ("auc", reference.roc_auc_score),
        ("logloss", reference.log_loss),
        ("rmse", reference.root_mean_squared_error),
        ("f1", lambda y, p, **more: reference.f1_score(y, p > 0.5, **more)),
    ],
)
def test_weighted_values_are_scikit_learns(metric, function):
    label, first, second = two_classifiers(300)
    weight = np.arange(300) % 4

    found = metrics.compare(metric, label, first, second, weight=weight, resamples=100)

    expected = [function(label, score, sample_weight=weight) for score in (first, second)]
    assert_allclose([found.first, found.second], expected, 1e-5)
    assert found.low < found.difference == found.first - found.second < found.high
    assert found.first_interval[0] < found.first < found.first_interval[1]


def test_the_intervals_are_scipys():
    label, first, second = two_classifiers(300)
    errors = np.abs(first - label), np.abs(second - label)

    found = metrics.compare("mae", label, first, second, resamples=2000, confidence=0.9)

    for interval, terms, method in (
        (found.first_interval, errors[0], "BCa"),
        ((found.low, found.high), errors[0] - errors[1], "percentile"),
    ):
        theirs = stats.bootstrap(
            [terms], np.mean, confidence_level=0.9, method=method, random_state=0
        )
        assert_allclose(interval, theirs.confidence_interval, atol=0.15 * theirs.standard_error)


def test_intervals_cover_the_true_difference_when_queries_differ():
    """Each query has an error of its own, so an interval from rows would be far too narrow."""
    rng, qid, covered = np.random.default_rng(0), np.arange(400) // 10, 0
    for seed in range(200):
        first = 5 + rng.normal(size=40)[qid] + rng.normal(size=400) / 10
        found = metrics.compare(
            "mae", np.zeros(400), first, np.full(400, 4.0), qid=qid, resamples=60, seed=seed
        )
        covered += found.low <= 1 <= found.high

    assert 180 <= covered <= 198


def test_rankers_are_compared_by_query():
    rng = np.random.default_rng(1)
    grade = np.column_stack([np.ones(200, int), rng.integers(0, 3, (200, 5))])
    scores = [grade + noise * rng.normal(size=grade.shape) for noise in (0.5, 2)]
    order, qid = rng.permutation(1200), np.repeat([f"q{n}" for n in range(200)], 6)

    found = metrics.compare("ndcg@3", *(a.ravel()[order] for a in (grade, *scores)), qid=qid[order])

    gains = (2**grade - 1)[:, None]
    each = [
        [reference.ndcg_score(g, [s], k=3) for g, s in zip(gains, side, strict=True)]
        for side in scores
    ]
    expected = stats.ttest_rel(*each).confidence_interval()
    assert_allclose([found.low, found.high], expected, atol=0.1 * (found.high - found.low))
    assert found.better == "first"


def test_pairing_finds_a_small_steady_gain_and_no_gain_in_a_copy():
    label = np.random.default_rng(0).normal(size=50)

    found = metrics.compare("rmse", label, label * 0.01, label * 0.02, resamples=100)
    same = metrics.compare("rmse", label, label / 2, label / 2, resamples=100)

    assert found.second_interval[0] < found.first < found.second_interval[1]
    assert (found.better, same.better, same.low, same.high) == ("second", None, 0, 0)


def test_the_seed_alone_sets_the_interval():
    found = [metrics.compare("auc", *two_classifiers(60), resamples=50, seed=s) for s in (1, 1, 2)]

    assert found[0] == found[1] != found[2]


def test_resamples_that_lack_a_class_are_left_out_in_silence():
    label, score = np.arange(30) < 2, np.linspace(1, 0, 30)

    found = metrics.compare("auc", label, score, -score, resamples=100)

    assert (found.low, found.high) == (1, 1)


def test_classes_and_quantiles_have_a_column_each():
    label, even = np.arange(30) % 3, np.full((30, 3), 1 / 3)
    sure = 0.1 + 0.7 * np.eye(3)[label]

    classes = metrics.compare("mlogloss", label, sure, even, resamples=20)
    quantile = metrics.compare("quantile", label, label + 1, label - 1, quantile_alpha=0.9)

    assert_allclose([classes.first, classes.second], -np.log([0.8, 1 / 3]), 1e-6)
    assert_allclose([quantile.first, quantile.second], [0.1, 0.9], 1e-6)


@pytest.mark.parametrize("right", [0, 7, 30])
def test_a_share_has_wilsons_interval(right):
    expected = stats.binomtest(right, 30).proportion_ci(method="wilson")

    assert_allclose(share_interval(right / 30, 30), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metric": "acu"}, "acu"),
        ({"metric": "ndcg@3"}, "needs each row's qid"),
        ({"metric": "logloss", "first": [0, 2, 0]}, "must be probabilities"),
        ({"second": [0, 1]}, "second has 2 rows, but label has 3"),
        ({"second": np.zeros((3, 2))}, r"second has \(3, 2\)"),
        ({"first": ["a", "b", "c"]}, "first has dtype"),
        ({"first": [0, np.nan, 1]}, "NaN|nan"),
        ({"label": []}, "must have some rows"),
        ({"weight": [1, 2]}, "weight"),
        ({"group": [1, 1]}, "2 rows|add up"),
        ({"qid": [1, 1, 2], "weight": [1, 2, 3]}, "one weight for each query"),
        ({"confidence": 95}, "confidence is 95"),
        ({"resamples": 1}, "resamples is 1"),
        (
            {"label": pd.Series([0, 1, 1]), "first": pd.Series([0, 1, 1], [2, 1, 0])},
            "another order",
        ),
    ],
)
def test_bad_input_is_refused(change, message):
    arguments = {"metric": "auc", "label": [0, 1, 1], "first": [0, 1, 1], "second": [1, 0, 1]}

    with pytest.raises(XGBoostError, match=message):
        metrics.compare(**{**arguments, **change})
