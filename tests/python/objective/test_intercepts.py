"""The prediction before any tree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from samples import TASKS, intercept_of, sample, trees_of


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("task", ["regression", "binary"])
def test_intercept_is_the_mean_label(device, task, weighted):
    data = sample(task, weighted=weighted)

    model = data.train(1, eta=0, device=device)

    mean = np.average(data.y.astype(np.float64), weights=data.weight)
    assert_allclose(intercept_of(model), [mean], rtol=1e-6)
    assert_allclose(model.inplace_predict(data.x[:3]), mean, rtol=1e-6)


def test_a_reweighted_intercept_is_the_reweighted_share(device):
    matrix = isoboost.DMatrix(np.zeros((4, 1)), [1, 0, 0, 0], weight=[1, 2, 3, 4])
    params = {"scale_pos_weight": 3, "device": device}

    for objective, expected in (("binary:logistic", 0.25), ("binary:logitraw", -np.log(3))):
        model = isoboost.train({**params, "objective": objective}, matrix, 1)

        assert_allclose(intercept_of(model), [expected], rtol=1e-6)


@pytest.mark.parametrize(("weight", "margin"), [(1, -1), (2, 0), (3, 1)])
def test_hinge_starts_from_the_heavier_class(device, weight, margin):
    matrix = isoboost.DMatrix(np.zeros((3, 1)), [1, 0, 0], weight=[weight, 1, 1])

    model = isoboost.train({"objective": "binary:hinge", "device": device}, matrix, 1)

    assert_array_equal(intercept_of(model), [margin])


def test_aft_starts_from_the_geometric_mean_of_known_times(device):
    bounds = {"label_lower_bound": [2, 1, 5, 0, 0], "label_upper_bound": [2, 9, np.inf, 7, np.inf]}
    matrix = isoboost.DMatrix(np.zeros((5, 1)), weight=[2, 1, 1, 1, 9], **bounds)

    model = isoboost.train({"objective": "survival:aft", "device": device}, matrix, 1)

    assert_allclose(intercept_of(model), [(2 * 2 * 3 * 5 * 7) ** (1 / 5)], rtol=1e-6)


def test_multiclass_intercept_is_the_centred_log_share(device):
    data = sample("multiclass")

    model = data.train(1, eta=0, num_class=4, device=device)  # the last class never occurs

    totals = np.bincount(data.y.astype(int), data.weight, minlength=4)
    logs = np.log(totals / totals.sum() + 1e-6)
    assert_allclose(intercept_of(model), logs - logs.mean(), atol=1e-5)


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_alone_gives_finite_margins(device, label):
    x = np.arange(20.0)[:, None]
    params = {"objective": "binary:logistic", "device": device}

    model = isoboost.train(params, isoboost.DMatrix(x, np.full(20, label)), 2)

    assert np.isfinite(model.inplace_predict(x, predict_type="margin")).all()
    assert_allclose(model.inplace_predict(x), label, atol=1e-3)


@pytest.mark.parametrize(
    ("task", "params", "margins"),
    [
        ("regression", {"base_score": -3}, [-3]),
        ("regression", {"boost_from_average": False}, [0.5]),
        ("binary", {"base_score": np.float32(0.2)}, [np.log(0.25)]),
        ("multiclass", {"base_score": np.array([1, 2, 4])}, [1, 2, 4]),
    ],
)
def test_a_given_intercept_is_used(task, params, margins):
    data = sample(task, 100)

    model = data.train(1, eta=0, **params)

    actual = model.inplace_predict(data.x[:1], predict_type="margin", strict_shape=True)
    assert_allclose(actual, [margins], rtol=1e-6)


def test_no_rounds_predict_one_half_as_in_xgboost():
    data = sample(rows=3)

    assert_array_equal(data.train(0).inplace_predict(data.x), [0.5] * 3)


@pytest.mark.parametrize("task", TASKS)
def test_base_margin_continues_from_another_model(device, task):
    data = sample(task, 500)
    whole = data.train(3, device=device)
    margins = whole.inplace_predict(data.x, predict_type="margin", iteration_range=(0, 2))

    last = isoboost.train({**data.params, "device": device}, data.matrix(base_margin=margins), 1)

    assert trees_of(last) == trees_of(whole[2])
    expected = whole.inplace_predict(data.x)
    assert_array_equal(last.inplace_predict(data.x, base_margin=margins), expected)
    assert_array_equal(last.predict(data.matrix(base_margin=margins.ravel())), expected)
