"""auc and aucpr agree with scikit-learn, with XGBoost and with their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import isoboost
from isoboost import metrics
from rank_reference import draw, each_query, evaluate_margins, ordered_pairs


def draw_weights(size):
    return np.random.default_rng(1).lognormal(0, 2, size).astype(np.float32)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("distinct", [None, 1, 7])
@pytest.mark.parametrize("rows", [9, 1024, 70_001])
def test_binary_auc_equals_scikit_learns(device, rows, distinct, weighted):
    label, score = draw(rows, distinct=distinct)
    weight = draw_weights(rows) if weighted else None

    got = metrics.auc(label, score, weight=weight, device=device)

    assert got == pytest.approx(roc_auc_score(label, score, sample_weight=weight), abs=1e-9)


def test_a_fractional_label_is_part_positive_and_part_negative(device):
    _, score = draw(500, distinct=40)
    label = np.random.default_rng(0).random(500).astype(np.float32)
    split = np.repeat([1, 0], 500), np.tile(score, 2)
    weight = np.concatenate([label, 1 - label])

    got = metrics.evaluate(["auc", "aucpr"], label, score, device=device)

    assert got == pytest.approx(metrics.evaluate(got, *split, weight=weight), abs=1e-7)


def test_one_heavy_row_does_not_drown_the_others(device):
    label, score = draw(20_000)
    weight = draw_weights(20_000).astype(np.float64)
    weight[np.argmax(label)] = 1e12

    got = metrics.auc(label, score, weight=weight, device=device)

    assert got == pytest.approx(roc_auc_score(label, score, sample_weight=weight), abs=1e-7)


@pytest.mark.parametrize("distinct", [None, 1, 5])
def test_aucpr_is_the_integral_of_interpolated_precision(device, distinct):
    label, score = draw(60, distinct=distinct)
    weight = draw_weights(60).astype(np.float64) ** 0.25
    part = (np.arange(20_000) + 0.5) / 20_000
    area = 0
    for value in np.unique(score):
        above, tie = weight * (score > value), weight * (score == value)
        precision = (above @ label + part * (tie @ label)) / (above.sum() + part * tie.sum())
        area += precision.mean() * (tie @ label) / (weight @ label)

    assert metrics.aucpr(label, score, weight=weight, device=device) == pytest.approx(
        area, abs=1e-6
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [1, 4])
def test_a_boosters_areas_equal_xgboosts(device, classes, weighted):
    xgboost = pytest.importorskip("xgboost")
    label, _ = draw(3000, grades=max(classes, 2))
    noise = np.random.default_rng(2).normal(size=(3000, classes))
    margin = noise + (label[:, None] == np.arange(classes))
    params = {"objective": "multi:softmax", "num_class": classes}
    if classes == 1:
        margin, params = -margin.round(1), {"objective": "binary:logistic"}
    params["eval_metric"] = ["auc", "aucpr"]
    weight = draw_weights(3000) ** 0.5 if weighted else None

    got = evaluate_margins(isoboost, {**params, "device": device}, label, margin, weight=weight)

    expected = evaluate_margins(xgboost, params, label, margin, weight=weight)
    assert got == pytest.approx(expected, abs=1e-6)


def test_saturated_probabilities_keep_their_order(device):
    params = {"objective": "binary:logistic", "eval_metric": "auc", "device": device}

    assert evaluate_margins(isoboost, params, [0, 0, 1, 1], [50, 60, 70, 80]) == {"auc": 1}


@pytest.mark.parametrize("weighted", [False, True])
def test_classes_and_label_columns_equal_scikit_learns(device, weighted):
    rng = np.random.default_rng(0)
    label, _ = draw(2000, grades=3)
    score = (rng.dirichlet([1, 1, 1], 2000) + np.eye(3)[label.astype(int)] / 4).astype(np.float32)
    score /= score.sum(axis=1, keepdims=True)
    columns = rng.random((2000, 3)) < score
    weight = draw_weights(2000) if weighted else None
    options = {"weight": weight, "device": device}

    by_class = roc_auc_score(
        label, score, multi_class="ovr", average="weighted", sample_weight=weight
    )
    assert metrics.auc(label, score, **options) == pytest.approx(by_class, abs=1e-6)
    by_column = roc_auc_score(columns, score, average="macro", sample_weight=weight)
    assert metrics.auc(columns, score, **options) == pytest.approx(by_column, abs=1e-6)
    each = [metrics.aucpr(columns[:, i], score[:, i], **options) for i in range(3)]
    assert metrics.aucpr(columns, score, **options) == pytest.approx(np.mean(each), abs=1e-12)


@pytest.mark.parametrize("distinct", [None, 1, 9])
@pytest.mark.parametrize("labels", ["binary", "graded", "sparse", "real"])
def test_grouped_auc_is_the_share_of_rightly_ordered_pairs(device, labels, distinct):
    group = [1, 2, 2, 2, 3, 33, 1, 600, 1100, 5]
    grades = {"binary": 2, "graded": 5, "sparse": 5, "real": 400}[labels]
    label, score = draw(sum(group), grades=grades, distinct=distinct)
    label = {"sparse": label * 1001, "real": label / 7 - 9}.get(labels, label)
    weight = draw_weights(len(group))
    expected = each_query(ordered_pairs, group, label, score)
    defined = ~np.isnan(expected)
    options = {"group": group, "weight": weight, "device": device}

    assert_allclose(metrics.auc(label, score, per_query=True, **options), expected, atol=1e-12)
    mean = np.average(expected[defined], weights=weight[defined].astype(np.float64))
    assert metrics.auc(label, score, **options) == pytest.approx(mean, abs=1e-12)


def test_grouped_aucpr_is_each_querys_own(device):
    group = [40, 1, 2000, 70]
    label, score = draw(sum(group), distinct=100)
    alone = each_query(
        lambda y, s: metrics.aucpr(y, s) if len(y) > 1 else np.nan, group, label, score
    )

    got = metrics.aucpr(label, score, group=group, per_query=True, device=device)

    assert_allclose(got, alone, atol=1e-12)
